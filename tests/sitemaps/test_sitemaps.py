import asyncio
import contextlib
import gzip
import threading

import apsw
import pytest
from support.ports import until
from support.site import Reply

from truepage.db.queries import queries
from truepage.origin.client import OriginClient
from truepage.sitemaps import storage as sitemap_storage
from truepage.sitemaps.watcher import Sitemaps


def urlset(*urls):
    return Reply(f"<urlset>{''.join(f'<url><loc>{url}</loc></url>' for url in urls)}</urlset>", type="text/xml")


def index(*urls):
    return Reply(f"<sitemapindex>{''.join(f'<sitemap><loc>{url}</loc></sitemap>' for url in urls)}</sitemapindex>")


@pytest.fixture
def site(host, rig):
    site = host()
    rig.configure(
        sites=[site.url],
        sitemaps=[f"{site.url}/root"],
        ingress={"routes": [{"label": "api", "pathPattern": "^/api/", "mode": "passthrough"}]},
    )
    return site


@pytest.fixture
async def watcher(rig):
    async with OriginClient() as client:
        yield Sitemaps(rig.store, lambda: rig.router, client)


async def last_walk(rig):
    return (await rig.store.read(sitemap_storage.known))[0].last_walk


async def test_bad_children_and_cycles_lose_no_other(rig, site, watcher, host):
    outsider, at = host(), site.url
    site.files |= {
        "/root": index(
            f"{at}/down", f"{at}/root", f"{at}/shell", f"{outsider.url}/a", f"{at}/away", f"{at}/cut", "/moved"
        ),
        "/down": Reply(status=500),
        "/shell": Reply("<!doctype html><html><div id=app></div></html>"),
        "/away": Reply(status=302, headers={"Location": outsider.url}),
        "/cut": Reply(f"<urlset><url><loc>{at}/before-the-cut</loc></url><url><loc>"),
        "/moved": Reply(status=301, headers={"Location": "/zipped"}),
        "/zipped": Reply(
            gzip.compress(urlset(f"{at}/a", f"{at}/a#x", f"{at}/api/1", "https://other.test/").body.encode())
        ),
    }
    await watcher.tend()
    walk = await last_walk(rig)
    assert [walk[name] for name in ("files", "failedFiles", "new", "skipped")] == [6, 4, 2, 3]
    assert walk["errors"][0] == f"{at}/down: the server answered 500"
    assert (sorted(await rig.drain()), outsider.requests) == ([f"{at}/a", f"{at}/before-the-cut"], [])


async def test_a_broken_sitemap_unlists_nothing_and_a_whole_one_only_unlists(rig, site, watcher):
    site.files["/root"] = urlset(*(f"{site.url}/{n}" for n in range(1200)))
    await watcher.tend()
    most = [f"{site.url}/{n}" for n in range(700)]
    for reply, wait, listed in [(Reply("<urlset><url>"), 86400, 1200), (urlset(*most), 600, 700)]:
        site.files["/root"] = reply
        rig.wait(wait)
        await watcher.tend()
        counts = await rig.counts()
        assert (counts.targets, counts.listed) == (1200, listed)
    await watcher.tend()
    assert len(site.requests) == 3


async def test_a_sitemap_taken_out_of_the_settings_is_forgotten(rig, site, watcher):
    site.files["/root"] = urlset(f"{site.url}/a")
    await watcher.tend()
    rig.configure(sites=[site.url])
    await watcher.tend()
    assert ((await rig.counts())[:2], await rig.store.read(sitemap_storage.known)) == ((1, 0), [])


async def test_endless_indexes_end(rig, site, watcher):
    site.files["/root"] = lambda request: index(f"{site.url}/root?{request.query_string}x")
    await watcher.tend()
    assert "nested indexes" in (await last_walk(rig))["errors"][0]


async def test_a_child_outside_the_sites_does_not_stop_unlisting(rig, site, watcher, host):
    site.files["/root"] = index(f"{host().url}/theirs", "/ours")
    for listed in (["a", "b"], ["a"]):
        site.files["/ours"] = urlset(*(f"{site.url}/{name}" for name in listed))
        await watcher.tend()
        assert ((await rig.counts()).listed, (await last_walk(rig))["skipped"]) == (len(listed), 1)
        rig.wait(86400)


@pytest.mark.parametrize(
    ("first", "later", "queued"), [(["2001", "2002"], ["2001", "2002"], 0), (["2999", "2001"], ["2002"], 1)]
)
async def test_dates_that_disagree_neither_repeat_a_render_nor_hide_a_change(rig, site, watcher, first, later, queued):
    for years in (first, later):
        entries = "".join(f"<url><loc>{site.url}/a</loc><lastmod>{year}</lastmod></url>" for year in years)
        site.files["/root"] = Reply(f"<urlset>{entries}</urlset>")
        await watcher.tend()
        await watcher.walk(f"{site.url}/root")
        rendered = await rig.drain()
        rig.wait(60)
    assert len(rendered) == queued


@pytest.mark.parametrize(("second", "listed"), [(0, 0), (100, 100)])
async def test_a_sitemap_that_comes_up_empty_unlists_only_after_a_second_walk_and_says_so(
    rig, site, watcher, second, listed
):
    for count, wait in ((100, 0), (0, 86400)):
        site.files["/root"] = urlset(*(f"{site.url}/{n}" for n in range(count)))
        rig.wait(wait)
        await watcher.tend()
    assert ((await rig.counts()).listed, "lists 0 URLs, where it listed 100" in (await last_walk(rig))["warning"]) == (
        100,
        True,
    )
    site.files["/root"] = urlset(*(f"{site.url}/{n}" for n in range(second)))
    rig.wait(600)
    await watcher.tend()
    assert ((await rig.counts()).listed, bool((await last_walk(rig))["warning"])) == (listed, not listed)


async def test_a_child_that_comes_up_empty_unlists_only_after_a_second_walk(rig, site, watcher):
    site.files |= {"/root": index("/a", "/b"), "/a": urlset(*(f"{site.url}/a{n}" for n in range(30)))}
    for count, wait, listed, warns in (
        (5, 0, 35, False),
        (0, 86400, 35, True),
        (0, 600, 30, True),
        (0, 86400, 30, False),
    ):
        site.files["/b"] = urlset(*(f"{site.url}/b{n}" for n in range(count)))
        rig.wait(wait)
        await watcher.tend()
        assert ((await rig.counts()).listed, bool((await last_walk(rig))["warning"])) == (listed, warns)


async def test_a_sitemap_that_is_removed_during_its_walk_lists_nothing(rig, site, watcher):
    rig.configure(sites=[site.url])
    await rig.write(sitemap_storage.add_due, f"{site.url}/root")
    gate = threading.Event()
    site.files["/root"] = Reply(urlset(f"{site.url}/a").body, gate=gate)
    tending = asyncio.create_task(watcher.tend())
    await asyncio.to_thread(until, lambda: site.requests)
    assert await watcher.forget(f"{site.url}/root")
    gate.set()
    await tending
    assert (await rig.counts()).listed == 0


async def test_a_sitemap_or_a_child_that_hangs_holds_up_no_other(rig, site, watcher):
    hung = Reply("<urlset/>", gate=(gate := threading.Event()))
    site.files |= {"/a": hung, "/root": index("/child", "/b"), "/child": hung, "/b": urlset(f"{site.url}/page")}
    await rig.write(sitemap_storage.add_due, f"{site.url}/a")
    rig.wait(1)
    tending = asyncio.create_task(watcher.tend())
    async with asyncio.timeout(25):  # Under the 30 s after which a silent server is given up.
        while not (await rig.counts()).listed:
            await asyncio.sleep(0.01)
    gate.set()
    await tending


async def test_a_short_retry_after_is_waited_for_and_a_long_one_ends_the_walk(rig, site, watcher):
    replies = iter([Reply(status=429, headers={"Retry-After": "0"}), index(*(f"/child?{n}" for n in range(30)))])
    site.files |= {"/root": lambda _: next(replies), "/child": Reply(status=503, headers={"Retry-After": "7200"})}
    await watcher.tend()
    [sitemap] = await rig.store.read(sitemap_storage.known)
    assert (len(site.asked("/root")), len(site.asked("/child")) <= 4) == (2, True)
    assert (sitemap.last_walk["failedFiles"], sitemap.due_at - rig.clock.now) == (30, 7200)


async def test_a_listing_is_deleted_by_its_key_and_not_by_walking_those_that_lapsed(rig, location, request):
    statement = queries("postgres" if "://" in location else "sqlite")["delete_listing"]
    statement = statement.replace(":url_id", "'a'").replace(":sitemap_id", "'b'").replace(":before", "1")
    if "://" in location:
        plan = request.getfixturevalue("postgres").sql(location, f"SET enable_seqscan = off; EXPLAIN {statement}")
    else:
        with contextlib.closing(apsw.Connection(f"{location}/truepage.db")) as connection:
            plan = str(connection.execute(f"EXPLAIN QUERY PLAN {statement}").fetchall())
    assert "listings_seen" not in plan and ("listings_pkey" in plan or "autoindex_listings" in plan)
