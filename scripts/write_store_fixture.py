"""Writes a small store of the present format, with every kind of row, to tests/fixtures/stores/."""

import asyncio
import contextlib
import gzip
import json
import re
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import apsw
from support import old_stores
from support.postgres import PostgresServer
from support.rig import GONE, NOINDEX, SITE, Clock, html, redirect
from support.watched import Watched

from truepage.admin import analytics
from truepage.audit.auditor import Auditor
from truepage.checking.hook import names
from truepage.checking.hook import queue as hook_queue
from truepage.db.json_values import as_json
from truepage.db.session import Session
from truepage.db.sqlite import FILE_NAME
from truepage.db.store import Store
from truepage.invalidation import scopes
from truepage.links import state as link_state
from truepage.links.frontier import Frontier
from truepage.links.reports import LinkReport
from truepage.metrics.declared import SERVES
from truepage.model import urls
from truepage.model.routes import Router
from truepage.retention import discovery
from truepage.retention.collector import Collector
from truepage.serving.access_counts import AccessCounter
from truepage.serving.origin_cache import storage as origin_cache_storage
from truepage.sitemaps import storage as sitemap_storage

# What one version of pg_dump writes and another's psql can't read, and the comments, which name the version.
_NOT_PORTABLE = re.compile(r"^(--|\\(un)?restrict |SET transaction_timeout).*\n|^\n", re.MULTILINE)
ANY_SITE = {
    "discovery": {"followLinks": True},
    "indexNow": {"key": "a-fixtures-key", "endpoint": "https://engine.test/"},
    "probe": {"hook": {"secret": "a-fixtures-hook-secret"}},
}


async def fill(location: str) -> float:
    """Returns the store's time at the end."""
    clock = Clock()
    async with Store.open(location, clock) as store:
        rig = Watched(store, clock, 3)
        rig.configure(**old_stores.SETTINGS)
        await rig.write(Session.set_meta, "admin token", old_stores.TOKEN)
        await rig.write(sitemap_storage.add, f"{SITE}/sitemap.xml", configured=False)
        await rig.stock(ask_first=True)
        await rig.sweep()
        for path, snapshot in (("/gone", GONE), ("/hidden", NOINDEX), ("/moved", redirect("/p/1/kettle"))):
            await rig.write(discovery.admit_discovery, rig.router.settings.discovery)
            await rig.crawler_waits(path)
            await rig.render(snapshot)
        for path, status in (("/raw", 200), ("/negative", 404)):
            headers, address = "content-type: text/html\n", rig.address(path)
            kept = origin_cache_storage.prepare(
                rig.router, address, status, headers, f"<h1>{path}</h1>".encode(), None, clock.now
            )
            await rig.write(origin_cache_storage.keep, rig.router, address, "desktop", *kept)
        for product in rig.products.values():
            await rig.served(product.path)
        rig.products[2].price = old_stores.NEW_PRICE
        await rig.sweep()
        await rig.write(scopes.add, rig.router, "elsewhere", "a deploy")
        await rig.write(analytics.add, [(SERVES.name, ("fresh", "googlebot", SITE, "product"), 3)])
        await begin_an_incident(rig)
        await check_by_inputs(rig)
        flood = as_json([(rig.address(rig.products[3].path).id, "desktop", 5, clock.now)])
        await rig.write(lambda session: session.sql.rows("set_serves_aside", serves=flood))
        # A job is left leased, and a sweep half done.
        await rig.claim()
        await rig.start()
        await rig.take()
        return clock.now


async def begin_an_incident(rig: Watched) -> None:
    """On another site, so that the shop's pages are left as they are."""
    pages = [f"{old_stores.OTHER_SITE}/{number}" for number in range(5)]
    rig.configure(**old_stores.SETTINGS | {"sites": [old_stores.OTHER_SITE]})
    for snapshot in (html(), GONE):
        await rig.revalidate(*pages)
        rig.tick()
        await rig.drain(snapshot)
    rig.configure(**old_stores.SETTINGS)


async def check_by_inputs(rig: Watched) -> None:
    """The first check learns that the request id is volatile, and the second leaves a copy outdated."""
    blog = old_stores.Blog(rig)
    rig.configure(**old_stores.SETTINGS | {"sites": [old_stores.BLOG]} | ANY_SITE)
    await leave_a_past_and_an_audit(rig, blog.url(1))
    for number in blog.posts:
        await blog.render(number)
    await rig.write(leave_links_and_a_webhook, rig.router)
    blog.posts[2]["pinned"] = True
    if (outcomes := [await blog.check(number) for number in blog.posts]) != ["unchanged", "changed"]:
        sys.exit(f"the blog's checks gave {outcomes}")
    rig.configure(**old_stores.SETTINGS)


async def leave_a_past_and_an_audit(rig: Watched, url: str) -> None:
    """A draft is crawled and audited, before the real page replaces it."""
    await Collector(rig.store, lambda: rig.router).collect()
    await rig.revalidate(url)
    rig.tick()
    await rig.render(html("<h1>Post 1</h1>A draft", "<link rel=stylesheet href=/draft.css>"))
    counter, crawler = AccessCounter(rig.store, lambda: rig.router), SimpleNamespace(device="desktop", bot="googlebot")
    counter.add(crawler, rig.address(url).id, (await rig.page(url)).copies["desktop"], "fresh")
    await counter.flush()
    await Auditor(rig.store).finish_round()


async def leave_links_and_a_webhook(session: Session, router: Router) -> None:
    """One link waits for a target, and another to be read."""
    async with link_state.locked(session) as crawl:
        await Frontier(session, router, crawl, {}).record(LinkReport("", [f"{old_stores.BLOG}/"]), {})
    report = as_json(LinkReport(f"{old_stores.BLOG}/", [f"{old_stores.BLOG}/about"]))
    await session.sql.rows("add_link_report", id="a report", at=session.now, report=report)
    await hook_queue.add(session, [name := next(iter(names.in_event(b'{"id": 7}')))])
    [page] = await session.existing([urls.digest(f"{old_stores.BLOG}/posts/1")])
    await session.sql.rows("add_input_name", id=page.copies["desktop"].inputs.uses[0].id, name=name)


async def main() -> None:
    hashes = old_stores.migration_hashes()
    folder = old_stores.FOLDER / f"{len(hashes):03}"
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        now = await fill(scratch)
        with contextlib.closing(apsw.Connection(f"{scratch}/{FILE_NAME}")) as connection:
            tables = connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
            if empty := [name for (name,) in tables if not connection.execute(f"SELECT count(*) FROM {name}").get]:
                sys.exit(f"`fill` must write a row to {', '.join(empty)}")
        (folder / "sqlite.db.gz").write_bytes(gzip.compress(Path(scratch, FILE_NAME).read_bytes(), mtime=0))
    with contextlib.closing(PostgresServer()) as server:
        await fill(url := server.new_database())
        (folder / "postgres.sql").write_text(_NOT_PORTABLE.sub("", server.dump(url)))
    (folder / "about.json").write_text(json.dumps({"now": now, "migrations": hashes}, indent=2) + "\n")
    print(f"Wrote {folder}")


if __name__ == "__main__":
    asyncio.run(main())
