"""What `doctor` says of the page that Googlebot is given."""

import pytest
from support.rig import router_for
from support.site import FOREVER, Reply, page

from truepage.doctor import crawlers_copy
from truepage.doctor.client import fetch
from truepage.doctor.diagnosis import quoted
from truepage.doctor.examination import examine_page
from truepage.doctor.surroundings import surroundings_of
from truepage.extract.style_sheets import imports_of
from truepage.model import urls
from truepage.origin import style_sheets

OURS = {"Cache-Status": "truepage; hit; detail=fresh"}
LINKS = "".join(f"<a href=/c/{number}>Department number {number}</a>" for number in range(30))
SMALL_PRINT = "<p>We deliver on weekdays, and take back whatever you do not like within thirty days.</p>"
LAYOUTS = {
    "marked": f"<header><h1>Shop</h1><nav>{LINKS}</nav></header><main>{{}}</main><footer>{SMALL_PRINT * 5}</footer>",
    "unmarked": f"<div>{LINKS}</div><div>{{}}</div><div>{SMALL_PRINT}</div>",
    "none": "{}",
}
ARTICLE = "<h1>Kettles</h1>" + "".join(
    f"<p>Kettle {name} boils a litre of water in two minutes.</p>" for name in "ABCD"
)
HOME = "<h1>All for the kitchen</h1><p>We have sold pots, pans and knives in the old market hall since 1921.</p>"
CSS = Reply("p {}", type="text/css")


def stored(middle, layout="marked", head="", status=200):
    return Reply(f"<title>Test</title>{head}<body>{LAYOUTS[layout].format(middle)}", status, headers=OURS)


def shop(host, copy, layout="marked"):
    app = host()
    pages = {"/": stored(HOME, layout), "/page": copy}
    app.find = lambda path: pages.get(path) or stored("<h2>We can't find that</h2>", layout, status=404)
    return app


async def judged_alone(app, path="/page"):
    router = router_for(sites=[app.url])
    address, reply = router.locate(app.url + path), await fetch(app.url + path)
    [diagnosis] = crawlers_copy.judged(reply, address, await surroundings_of(router, address, reply), None)
    return diagnosis


async def examined(host, copy, live, layout="marked"):
    """Googlebot is given `copy`, and a render draws `live`."""
    app = shop(host, lambda request: live if "X-Prerender" in request.headers else copy, layout)
    url, router = urls.parse(f"{app.url}/page"), router_for(sites=[app.url])
    return {diagnosis.check: diagnosis for diagnosis in await examine_page(url, await fetch(str(url)), router)}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("middle", "level", "says"),
    [
        ("Loading…", "fault", "placeholder, with “Loading…”"),
        ("<div class=spinner></div>", "fault", "placeholder, with no text of its own"),
        ("<h1>Something went wrong</h1><button>Try again</button>", "fault", "Something went wrong"),
        ("<h2>We can't find that</h2>", "fault", "placeholder"),
        ("<h1>Contact</h1><p>555 0100</p>", "ok", "a page"),
        ("<h2>Contact</h2><p>Call us on 555 0100, from nine to five on weekdays.</p>", "ok", "a page"),
        ("<h1>Loading dock</h1><p>It opens at nine.</p>", "warning", "little text"),
        (f"{ARTICLE * 2}<p>Loading more…</p>", "ok", "a page"),
    ],
)
async def test_a_placeholder_is_told_from_a_short_page(host, layout, middle, level, says):
    diagnosis = await judged_alone(shop(host, stored(middle, layout), layout))
    if "spinner" in middle and layout != "none":
        level, says = "warning", "little text"  # What is left, a heading or some links, might be a whole page.
    assert (diagnosis.level, says in diagnosis.found) == (level, True), diagnosis


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("middle", "path", "level"), [("Loading…", "/", "fault"), ("Loading…", "/page", "fault"), (HOME, "/", "ok")]
)
async def test_a_site_that_shows_the_same_at_every_url(host, layout, middle, path, level):
    app = host()
    app.find = lambda _: stored(middle, layout)
    assert (await judged_alone(app, path)).level == level


@pytest.mark.parametrize(
    ("middle", "found"), [("Loading…", "placeholder"), ("<h1>Welcome</h1>", "lacks over half of its text")]
)
async def test_a_bad_copy_of_a_page_that_renders_well(host, middle, found):
    results = await examined(host, stored(middle), stored(ARTICLE))
    copy = results["copy"]
    assert (results["render"].level, copy.level, found in copy.found) == ("ok", "fault", True)
    assert "truepage revalidate" in copy.fix
    assert "text: “Kettle A boils a litre of water in two minutes.”" in copy.details


async def test_a_copy_with_an_old_fact_and_a_404_for_a_page_that_is_back(host):
    old, new = (stored(ARTICLE, head=f"<meta name=description content={word}>") for word in ("Old", "New"))
    copy = (await examined(host, old, new))["copy"]
    assert (copy.level, copy.details) == ("warning", ("metaDescription: “New”, but the copy has “Old”",))
    assert "gets 404" in (await examined(host, stored("", status=404), new))["copy"].found


def test_crumbs_and_offers_are_quoted_in_words():
    offers = ({"sku": "7-a", "price": "24.5", "currency": "USD"}, {"sku": None, "price": "9", "currency": "USD"})
    assert (quoted(("Home", "Tea")), quoted(offers)) == ("“Home, Tea”", "“7-a 24.5 USD, 9 USD”")


@pytest.mark.parametrize(("menu", "detail"), [("", "fresh"), (LINKS, "origin")], ids=["bare", "menu"])
async def test_a_placeholder_names_the_blocked_request_behind_it(host, menu, detail):
    private = host()
    stuck = stored(f"{menu}<p>Connecting…</p><script>fetch('{private.url}/stock').catch(() => {{}})</script>", "none")
    stuck.headers = {"Cache-Status": f"truepage; detail={detail}"}
    copy = (await examined(host, stuck, stuck, "unmarked"))["copy"]
    assert (copy.level, "placeholder" in copy.found, "render.allowPrivate" in copy.fix) == ("fault", True, True)
    assert f"{private.url}/stock: a private address" in copy.details[0]
    assert not private.requests


async def styles(app, head, **render):
    app.files["/shop/page"] = stored(ARTICLE, head=head)
    url, settings = f"{app.url}/shop/page", router_for(sites=[app.url], render=render).settings
    results = await crawlers_copy.style_sheets(await fetch(url), url, settings)
    return {one.level: {line.removeprefix(app.url) for line in one.details} for one in results}


def linked(*addresses):
    return "".join(f"<link rel=stylesheet href='{address}'>" for address in addresses)


async def test_dead_style_sheets_are_named(host):
    app = host(
        {
            "/v1/good.css": CSS,
            "/v1/shell.css": page(),
            "/v1/busy.css": Reply("", 503),
            "/v1/moved.css": Reply("", 302, headers={"Location": "/v2/outer.css"}),
            "/v2/outer.css": Reply("@import 'outer.css'; @import url(inner.css);", type="text/css"),
        }
    )
    head = (
        f"<base href=/v1/>{linked('good.css', 'old.css', 'shell.css', 'busy.css', 'moved.css', 'ads.css', '')}"
        "<style>@import 'imported.css';</style><link rel='alternate stylesheet' href=unused.css>"
        f"<noscript>{linked('unused.css')}</noscript>"
    )
    gone = {f"{path} (it answers 404)" for path in ("/v1/old.css", "/v1/imported.css", "/v2/inner.css")}
    assert await styles(app, head, block=["*/ads.css"]) == {
        "fault": {*gone, "/v1/shell.css (it answers with HTML)"},
        "warning": {"/v1/busy.css (it answers 503)"},
    }


async def test_a_style_sheet_is_asked_for_only_where_a_render_may(host):
    private = host({"/a.css": CSS})
    app = host({"/away.css": Reply("", 302, headers={"Location": f"{private.url}/a.css"})})
    head = linked(f"{private.url}/a.css", f"http://localhost:{private.port}/a.css", "/away.css")
    assert (len((await styles(app, head))["warning"]), private.requests) == (3, [])
    assert await styles(app, linked("/away.css"), allowPrivate=[private.url]) == {"ok": set()}


async def test_the_count_and_the_time_of_style_sheets_are_bounded(host, monkeypatch):
    app = host({f"/{number}.css": CSS for number in range(50)} | {"/slow.css": Reply(delay=FOREVER)})
    assert set(await styles(app, linked(*(f"/{number}.css" for number in range(50))))) == {"warning"}
    assert sum(request.path.endswith(".css") for request in app.requests) == style_sheets.MOST_SHEETS
    monkeypatch.setattr(style_sheets, "SECONDS", 0.05)
    assert await styles(app, linked("/slow.css")) == {"warning": {"/slow.css (it did not answer in time)"}}


@pytest.mark.parametrize(
    ("css", "names"),
    [
        ('\ufeff@charset "utf-8";\r\n@layer a, b;\n@IMPORT"a.css"layer(a);@import url( b.css ) print', "a.css b.css"),
        ("/* @import 'no.css'; */ @import url(f?w=1;2); @import url('g?w=1;2');", "f?w=1;2 g?w=1;2"),
        ("p { content: '@import \"no.css\";' } @import 'late.css';", ""),
        ("@import 'data:text/css,p{}'; @import ''; /* unclosed", ""),
    ],
)
def test_imports_are_read_as_a_browser_reads_them(css, names):
    assert imports_of(css, "https://shop.test/") == [f"https://shop.test/{name}" for name in names.split()]
