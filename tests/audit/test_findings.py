"""The audit of a real store, with renders that the tests supply."""

import json

import pytest
from support.rig import DOWN, GONE, SITE, html, redirect
from support.site import Reply

from truepage.audit import batch, report, sheets
from truepage.audit.auditor import Auditor, state_of
from truepage.checking.inputs.requests import DataRequest, Fetched
from truepage.db.json_values import as_json
from truepage.origin.client import OriginClient
from truepage.rendering.snapshot import Snapshot

NOINDEX = '<meta name="robots" content="noindex">'


def good(path, body="", head="", shell="<html>", lang="en", **stated):
    """A page with no fault, but for what `stated` replaces or leaves out."""
    stated = {"title": f"Title {path}", "description": f"About {path}", "canonical": path, "h1": f"H {path}"} | stated
    tags = {
        "title": "<title>{}</title>",
        "description": '<meta name="description" content="{}">',
        "canonical": '<link rel="canonical" href="{}">',
    }
    head += "".join(tag.format(stated[name]) for name, tag in tags.items() if stated[name])
    body += f"<h1>{stated['h1']}</h1><p>{f'The words of {path} itself. ' * 20}</p>"
    document = (Fetched("document", DataRequest("GET", SITE + path, {}), 200, shell),) if shell else ()
    return Snapshot(200, f"<html lang={lang}><head>{head}</head><body>{body}</body></html>", fetched=document)


def links(*paths):
    return "".join(f'<a href="{path}">more</a>' for path in paths)


def product(path, **markup):
    stated = json.dumps({"@type": "Product", "name": f"H {path}", **markup})
    return good(path, head=f'<script type="application/ld+json">{stated}</script>')


async def store(rig, pages, listed=None):
    """Renders each page for every device. All are listed, unless `listed` names some."""
    await rig.list(*(pages if listed is None else listed))
    await rig.revalidate(*pages)
    while rig.wait(0.01) or (job := await rig.claim()):
        drawn = pages[job.address.key.removeprefix(SITE)]
        await rig.land(job, drawn[job.lease.device] if isinstance(drawn, dict) else drawn)


async def audit(rig):
    await Auditor(rig.store).finish_round()
    return await rig.store.read(lambda session: report.read(session, 1000))


async def found(rig):
    findings = (await audit(rig)).findings
    return {one.name: {page.url.removeprefix(SITE): page.detail for page in one.pages} for one in findings}


async def run_sql(rig, sql):
    await rig.store.write(lambda session: session.sql.script(sql))


async def test_a_healthy_site_has_no_findings(rig):
    rig.configure(devices=["desktop", "mobile"])
    same = {"title": "Kettles", "description": "All kettles"}
    offer = {"@type": "Offer", "price": "9", "availability": "InStock"}
    pages = {
        "/": good("/", links("/moved", "/account", "/unknown", "https://other.test/gone", "mailto:a@b.c", "#top")),
        "/index.html": good("/", shell=f'<link rel=canonical href="{SITE}/">'),
        "/list": good("/list", **same),
        "/list?sort=price": good("/list", **same),
        "/list?page=2": good("/list?page=2", **same),
        "/uk/list": good("/uk/list", lang="en-GB", **same),
        "/preview": good("/preview", canonical="https://published.test/preview"),
        "/basket": good("/basket", head=NOINDEX, shell=NOINDEX, title="Kettles", description=None, h1=""),
        "/for-bing": good("/for-bing", head=(tag := NOINDEX.replace("robots", "googlebot")), shell=tag),
        "/short": html("<h1>Contact</h1><p>Call us.</p>", good("/short").html.partition("</head>")[0]),
        "/moved": redirect("/list"),
        "/account": Snapshot(401, None),
        "/kettle": product("/kettle", offers=offer),
        "/screws": product("/screws", offers=[offer | {"sku": str(n)} for n in range(201)]),
    }
    await store(rig, pages, listed=["/", "/list", "/kettle"])
    assert await found(rig) == {}
    assert (await audit(rig)).tally.pages["audited"] == len(pages)


async def test_each_fault_is_found_and_goes_when_it_is_mended(rig):
    pages = {
        "/bare": good("/bare", title=None, description=None, canonical=None, h1=""),
        "/one": good("/one", title="Same", description="Alike"),
        "/two": good("/two", title=" SAME", description="Alike"),
        "/hidden": good("/hidden", shell=f"<head>{NOINDEX}</head>"),
        "/swapped": good("/swapped", shell='<link rel=canonical href="/">'),
        "/doubled": good("/doubled", head=(tag := '<link rel=canonical href="/">'), shell=tag),
        "/homely": good("/homely", canonical="/"),
        "/free": product("/free", offers={"availability": "InStock"}),
        "/vague": product("/vague"),
        "/huge": good("/huge", f"<p>{'word ' * 420_000}</p>"),
        "/stuck": html("Loading…"),
        "/down": DOWN,
        "/gone": GONE,
        "/moved": redirect("/one"),
        "/private": good("/private", head=NOINDEX),
    }
    await store(rig, pages)
    assert await found(rig) == {
        **{f"missing-{name}": {"/bare": ""} for name in ("title", "description", "canonical", "h1")},
        "duplicate-title": {"/one": f"“Same” is also on {SITE}/two", "/two": f"“SAME” is also on {SITE}/one"},
        "duplicate-description": {"/one": f"“Alike” is also on {SITE}/two", "/two": f"“Alike” is also on {SITE}/one"},
        "noindex-before-scripts": {"/hidden": ""},
        "canonical-changed-by-scripts": {
            "/swapped": f"from {SITE}/ to {SITE}/swapped",
            "/doubled": f"{SITE}/ is removed, or a second tag is added",
        },
        "canonical-to-home": {"/homely": ""},
        "listed-not-canonical": {"/homely": f"it names {SITE}/"},
        "incomplete-product": {"/free": "no price", "/vague": "no price and no stock"},
        "too-large": {"/huge": "2.1 MB"},
        "placeholder": {"/stuck": "it shows “Loading…”"},
        "render-failed": {"/down": "The site answered 500."},
        "listed-gone": {"/gone": ""},
        "listed-redirect": {"/moved": f"to {SITE}/one"},
        "listed-noindex": {"/private": ""},
    }

    # A page that has shrunk is believed only at its second render.
    for _ in range(2):
        await store(rig, {path: good(path) for path in pages})
        rig.wait(3600)
    assert await found(rig) == {}
    await store(rig, dict.fromkeys(pages, DOWN))
    assert await found(rig) == {}, "crawlers still get the good copies"


async def test_a_link_is_broken_whenever_the_store_learns_that_its_page_is_gone(rig):
    menu = f"<nav>{links(*(f'/menu/{n}' for n in range(10)))}</nav>"
    pages = {"/a": good("/a", menu + links("/old#part", "/fine", "/ping")), "/b": good("/b", menu)}
    await store(rig, pages)
    assert await found(rig) == {}
    others = {"/old": redirect("/older"), "/older": GONE, "/fine": redirect("/b"), "/menu/3": GONE}
    await store(rig, others | {"/ping": redirect("/pong"), "/pong": redirect("/ping")}, listed=[])
    assert (await found(rig))["broken-link"] == {
        "/a": f"links to {SITE}/menu/3, {SITE}/old, {SITE}/ping",
        "/b": f"links to {SITE}/menu/3",
    }
    await store(rig, {"/menu/3": good("/menu/3")}, listed=[])
    assert list((await found(rig))["broken-link"]) == ["/a"]


async def test_facts_are_those_of_the_phone_and_go_with_their_page(rig):
    rig.configure(devices=["mobile", "desktop"])
    styled = {"head": '<link rel=stylesheet href="/a.css">', "title": "Same"}
    await store(
        rig, {"/a": {"mobile": good("/a", h1="", **styled), "desktop": good("/a")}, "/b": good("/b", title="Same")}
    )
    assert set(await found(rig)) == {"missing-h1", "duplicate-title"}

    async def delete(session):
        session.delete(await session.page(rig.address("/a")))

    await rig.write(delete)
    assert [one.name for one in (await rig.store.read(lambda s: report.read(s, 9))).findings] == ["duplicate-title"]
    assert await found(rig) == await found(rig) == {}
    assert await rig.store.read(lambda s: s.sql.rows("due_sheets", now=2e9, limit=9)) == []


async def test_rounds_span_batches_and_rank_by_crawls(rig, monkeypatch):
    monkeypatch.setattr(batch, "SIZE", 3)
    await store(rig, {f"/{n}": good(f"/{n}", h1="", description=None if n < 2 else "Same") for n in range(9)})
    await audit(rig)
    crawls = as_json([(rig.address(f"/{n}").id, 10 * n, 0) for n in range(9)])
    await rig.store.write(lambda session: session.sql.rows("note_crawls", now=session.now, crawls=crawls))
    await audit(rig)
    findings = (await rig.store.read(lambda session: report.read(session, 2))).findings
    assert [(one.name, one.total, one.crawls) for one in findings] == [
        ("missing-h1", 9, 360),
        ("missing-description", 2, 10),
        ("duplicate-description", 7, 350),
    ]
    rest = await rig.store.read(lambda s: report.pages_failing(s, "missing-h1", findings[0].pages[-1].cursor, 99))
    assert [page.url for page in findings[0].pages + rest] == [f"{SITE}/{n}" for n in reversed(range(9))]
    await Auditor(rig.store).tend()
    assert (await rig.store.read(state_of)).round == 2, "the next round is not due yet"


async def test_what_was_not_checked_is_said(rig):
    await store(rig, {"/old": good("/old", h1=""), "/gone": GONE})
    await run_sql(rig, "DELETE FROM audit_facts")
    await store(rig, {"/unseen": good("/unseen", shell=None, head='<link rel=stylesheet href="/a.css">')})
    await rig.list("/new")
    result = await audit(rig)
    assert [one.name for one in result.findings] == ["listed-gone"]
    assert result.tally.pages == {"audited": 1, "earlier": 2, "waiting": 1, "shell-unseen": 1, "sheets-unknown": 1}
    assert "2 pages are stored by a release of truepage that had no audit" in " ".join(report.blind_spots(result.tally))


@pytest.mark.parametrize("dead", [Reply("<div id=app>"), Reply("", 404)])
async def test_a_sheet_that_dies_after_the_render_is_found(rig, host, dead):
    site = host({"/app.css": Reply("p {}", type="text/css")})
    rig.configure(sites=[site.url])
    await rig.list(f"{site.url}/a")
    await rig.render(good("/a", head='<link rel=stylesheet href="/app.css">'))

    async def after_asking(reply):
        site.files["/app.css"] = reply
        await audit(rig)
        rig.wait(900)
        async with OriginClient() as client:
            assert [await sheets.ask_due(rig.store, lambda: rig.router, client) for _ in range(2)] == [1, 0]
        return await found(rig)

    assert await after_asking(sound := site.files["/app.css"]) == {}
    assert f"{site.url}/app.css (it answers" in (await after_asking(dead))["dead-style-sheet"][f"{site.url}/a"]
    assert "dead-style-sheet" in await after_asking(Reply("", 503)), "an outage says nothing"
    assert await after_asking(sound) == {}
