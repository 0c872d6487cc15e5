"""The real decisions and the real store, with a clock and render results that the test supplies."""

from truepage.config.reading import merged
from truepage.config.settings import Settings
from truepage.core import misses
from truepage.core.rendered import Snapshot
from truepage.core.routes import Router
from truepage.core.standing import standing
from truepage.observe import filings, renders
from truepage.store import cluster, demand, queue, sitemaps, timeline

SITE = "https://shop.test"
MINUTE, HOUR, DAY = 60, 3600, 86400


def router_for(**settings):
    defaults = {"sites": [SITE], "devices": ["desktop"], "render": {"maxPerSecond": 1e6}}
    return Router(Settings.model_validate(merged(defaults, settings)))


def html(body="<h1>Kettle</h1>", head="", status=200, **snapshot):
    return Snapshot(status, f"<!doctype html><html><head>{head}</head><body>{body}</body></html>", **snapshot)


def canonical(path):
    return html(head=f'<link rel="canonical" href="{path}">')


def redirect(path, status=301):
    return Snapshot(status, "", (("location", path if "://" in path else SITE + path),))


NOINDEX = html(head='<meta name="robots" content="noindex">')
GONE = html("<h1>Not found</h1>", status=404)
DOWN = Snapshot(500, None)


class Clock:
    def __init__(self):
        self.now = 1_800_000_000.0

    def __call__(self):
        return self.now


class Rig:
    def __init__(self, store, clock):
        self.store, self.clock, self.router = store, clock, router_for()

    def configure(self, **settings):
        self.router = router_for(**settings)

    def wait(self, seconds):
        self.clock.now += seconds

    def address(self, path):
        return self.router.locate(path if "://" in path else SITE + path)

    async def write(self, work, *arguments, **options):
        return await self.store.write(lambda session: work(session, *arguments, **options))

    async def page(self, path):
        return await self.store.read(lambda session: session.page(self.address(path)))

    async def counts(self):
        return await self.store.read(queue.counts)

    async def list(self, *paths, lastmod=None, sitemap="/sitemap.xml"):
        entries = [(self.address(path), lastmod) for path in paths]
        return await self.write(sitemaps.list_urls, SITE + sitemap, entries, self.router)

    async def revalidate(self, *paths):
        await self.write(filings.revalidate, self.router, [self.address(path) for path in paths])

    async def changed(self, *paths):
        await self.write(filings.changed, self.router, [self.address(path) for path in paths])

    async def crawler_waits(self, path, device="desktop"):
        """Returns why it would not wait, if so."""

        async def ask(session):
            await cluster.heartbeat(session, "node", ["render"], 4)
            address = self.address(path)
            page = await session.page(address)
            if not page.target:
                page = misses.discovered(page, address, self.router.settings.devices, session.now, at_once=True)
            fleet = await queue.fleet(session, self.router, address.site)
            page, obstacle = misses.wait_for_render(page, device, fleet, session.now, session.now + 10)
            session.put(page)
            return obstacle

        obstacle = await self.store.write(ask)
        self.wait(0.001)
        return obstacle

    async def served(self, path, detail="fresh", times=1, right_at=None):
        """Returns the serves that turned out to be wrong."""
        copy = (await self.page(path)).copies.get("desktop")
        answer = (
            self.address(path).id,
            "desktop",
            copy.read_at if copy and not right_at else 0,
            right_at or (copy.confirmed_at if copy else 0),
            detail,
            "googlebot",
        )
        answers = {answer: demand.Seen(times, self.clock.now, self.clock.now)}
        await self.write(timeline.note_serves, answers)
        return await self.write(demand.note, answers, probing=True)

    async def claim(self, node="node", **options):
        claimed = await self.write(queue.claim, self.router, node, **options)
        return claimed if isinstance(claimed, queue.Job) else None

    async def land(self, job, snapshot):
        return (await self.write(renders.land, self.router, job, renders.prepare(snapshot, job, self.router))).outcome

    async def render(self, snapshot=None):
        """Renders the next job, which must be due."""
        job = await self.claim()
        assert job, "nothing is due"
        return await self.land(job, snapshot or html())

    async def drain(self, snapshot=None):
        """Renders all that is due, and returns the paths in their order."""
        paths = []
        while job := await self.claim():
            await self.land(job, snapshot or html())
            paths.append(job.address.key.removeprefix(SITE))
        return paths

    async def standing(self, path, device="desktop"):
        address = self.address(path)
        hit = await self.store.hit(address, device)
        return hit and standing(hit[0], self.store.now(), address.route, self.router.settings, hit[1])

    async def due_in(self, path, device="desktop"):
        return (await self.page(path)).turn(device).due_at - self.clock.now
