"""The real decisions and the real store, with a clock and render results that the test supplies."""

from truepage.config.reading import merged
from truepage.config.settings import Settings
from truepage.db import nodes, totals
from truepage.invalidation import commands, webhook
from truepage.metrics.declared import WRONG_SERVES
from truepage.model import schedule
from truepage.model.freshness import freshness
from truepage.model.routes import Router
from truepage.rendering import preparing, queue, results, waiting
from truepage.rendering.snapshot import Snapshot
from truepage.retention import discovery
from truepage.serving import access_counts
from truepage.sitemaps import storage as sitemap_storage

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
        async def run(session):
            return session, await work(session, *arguments, **options)

        self._session, result = await self.store.write(run)
        return result

    def counted(self, count):
        """The labels and amounts that the last write passed to this method of a metric."""
        return [(*call.args, *call.keywords.values()) for call in self._session.on_commit if call.func == count]

    async def page(self, path):
        return await self.store.read(lambda session: session.page(self.address(path)))

    async def counts(self):
        return await self.store.read(totals.counts)

    async def list(self, *paths, lastmod=None, sitemap="/sitemap.xml"):
        entries = [(self.address(path), lastmod) for path in paths]
        return await self.write(sitemap_storage.list_urls, SITE + sitemap, entries, self.router)

    async def revalidate(self, *paths):
        await self.write(commands.revalidate, self.router, [self.address(path) for path in paths])

    async def changed(self, *paths):
        await self.write(webhook.changed, self.router, [self.address(path) for path in paths])

    async def crawler_waits(self, path, device="desktop"):
        """Returns why it would not wait, if so."""

        async def ask(session):
            await nodes.heartbeat(session, "node", ["render"], 4)
            address = self.address(path)
            page = await session.page(address)
            if not page.target:
                page = discovery.discovered(page, address, self.router.settings.devices, session.now, at_once=True)
            fleet = await queue.capacity(session, self.router, address.site)
            page, obstacle = waiting.wait_for_render(page, device, fleet, session.now, session.now + 10)
            session.put(page)
            return obstacle

        obstacle = await self.store.write(ask)
        self.wait(0.001)
        return obstacle

    async def served(self, path, detail="fresh", times=1, copy=None):
        """Returns the serves that turned out to be wrong. By default, they are of the copy that is stored now."""
        copy = copy or (await self.page(path)).copies.get("desktop")
        answer = (
            self.address(path).id,
            "desktop",
            copy.read_at if copy else 0,
            copy.trust.confirmed_at if copy else 0,
            detail,
            "googlebot",
        )
        answers = {answer: access_counts.Seen(times, self.clock.now, self.clock.now)}
        await self.write(access_counts.store_in_timeline, answers)
        await self.write(access_counts.store_counts, answers)
        return self.counted(WRONG_SERVES.add)

    async def claim(self, node="node", **options):
        claimed = await self.write(queue.claim, self.router, node, **options)
        return claimed if isinstance(claimed, schedule.LeasedJob) else None

    async def land(self, job, snapshot):
        return (
            await self.write(results.store_render, self.router, job, preparing.prepare(snapshot, job, self.router))
        ).outcome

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
        return hit and freshness(hit.copy, self.store.now(), address.route, self.router.settings, hit.invalidated)

    async def due_in(self, path, device="desktop"):
        return (await self.page(path)).job(device).due_at - self.clock.now
