import pytest
from support.rig import SITE, router_for

from truepage.extract.reader import parse
from truepage.links import traps
from truepage.links.extraction import links_in

ROUTES = [
    {"label": "api", "pathPattern": "^/api/", "mode": "passthrough"},
    {"label": "raw", "pathPattern": "^/raw/", "onMiss": "origin", "rawCache": True},
    {"label": "named", "pathPattern": "^/index.php", "queryParams": ["page", "id"]},
]
ROUTER = router_for(ingress={"routes": ROUTES})


@pytest.mark.parametrize(
    ("html", "header", "paths"),
    [
        ("<a href=b></a><a href=/c#x></a><a href=' /c?utm_source=a '></a><map><area href=/d>", "", "/a/b /c /d"),
        ("<base href=/other/><a href=b></a><a href=//shop.test/c></a>", "", "/other/b /c"),
        ("<a href></a><a href=#top></a><a></a><a href=mailto:a@b.c></a><a href=javascript:go()></a>", "", ""),
        ("<a href=http://shop.test/b></a><a href=https://other.test/></a><a href=/api/1></a><a href=/raw/1>", "", ""),
        (
            "<a href=/a.PDF?v=1></a><a href=/b download></a><a href=/cdn-cgi/l/email></a><a href=/node.js>",
            "",
            "/node.js",
        ),
        ("<a href=/b rel='noopener NoFollow'></a><a href=/c rel=ugc></a><a href=/d rel=noopener></a>", "", "/d"),
        ("<link rel=alternate hreflang=de href=/de><link rel=next href=/2><link rel=icon href=/i>", "", "/de /2"),
        ("<a href='/#!/b'></a>", "", "/#!/b"),
        ("<meta name=ROBOTS content='index, nofollow'><a href=/b></a>", "", ""),
        ("<meta name=robots content=none><a href=/b></a>", "", ""),
        ("<meta name=robots content='noindex, max-image-preview: none'><a href=/b></a>", "", "/b"),
        ("<a href=/b></a>", "nofollow", ""),
        ("<a href=/b></a>", "otherbot: nofollow", "/b"),
    ],
)
def test_the_links_of_a_page(html, header, paths):
    found = links_in(parse(html), ROUTER.locate(f"{SITE}/a/page"), ROUTER, [header])
    assert found == [SITE + path for path in paths.split()]


@pytest.mark.parametrize(
    ("source", "link", "steps"),
    [
        ("/", "/about", 0),
        ("/items", "/items/1", 0),
        ("/shop/shoes?page=2", "/shop/shoes/boot", 0),
        ("/blog/page/2", "/blog/2020/01/a-post", 0),
        ("/list", "/product?id=5&lang=en", 0),
        ("/items/1", "/items/2", 1),
        ("/list?page=2", "/list?page=3", 1),
        ("/#!/page/2", "/#!/page/3", 1),
        ("/a?session=1", "/b?session=2", 1),
        ("/list/red", "/list/red/large", 1),
        ("/index.php?page=list", "/index.php?page=product&id=5", 1),
        ("/list?colour=red", "/list?colour=red&size=9", traps.DEEP),
        ("/list?f=red", "/list?f=red,large", traps.DEEP),
        ("/calendar?month=2031-05", "/events/2031/05/17", 4),
        ("/calendar", "/calendar?year=2031&month=5", 4),
        ("/", "/a" * 21, traps.MOST_STEPS + 1),
    ],
)
def test_the_steps_that_a_link_takes(source, link, steps):
    assert traps.steps_between(SITE + source, ROUTER.locate(SITE + link)) == steps
