"""What a crawler reads first in a copy: the page's own metadata, and its content before long style text."""

import json
import threading

import pytest
from selectolax.lexbor import LexborHTMLParser
from support.libraries import bundle
from support.site import Reply, page

from truepage.extract.reader import read_page

CRAWLED = 2_000_000


def tags(*pairs):
    return "".join(f'<meta property="{name}" content="{value}">' for name, value in pairs)


def add(html, where="beforeend", to="head"):
    return f"document.{to}.insertAdjacentHTML('{where}', {json.dumps(html)});"


def described(text):
    return f'<title>{text}</title><meta name="description" content="{text}"/>' + tags(
        ("og:title", text), ("twitter:title", text)
    ).replace(">", "/>")


def shell(body, head="", **options):
    start = f"<!doctype html><meta charset=utf-8>{described('Café')}<link rel=canonical href=/>{head}"
    return Reply(f"{start}<body><div id=app></div>{body}", **options)


def values(html, selector):
    return [tag.attrs.get("content") or tag.text() for tag in LexborHTMLParser(html).css(selector)]


OWN = described("Kettle") + '<link rel="canonical" href="/page"/>'
APPENDS = f"<script>{add(OWN)}</script>"
REACT = "import {createRoot} from 'react-dom/client'; import {Helmet} from 'react-helmet'; createRoot(app).render(%s)"
BUNDLES = {"React": REACT % f"<>{OWN}</>", "react-helmet": REACT % f"<Helmet>{OWN}</Helmet>"}
TRUSTED = "const html = trustedTypes.createPolicy('default', {createHTML: text => text});"
INTO_THE_APP = f"app.innerHTML = {json.dumps(described('Kettle'))}; document.querySelector('link').href = '/page'"
WAITS = "<script src=/waits.js></script>"
ADDED = {
    "appended": shell(APPENDS),
    "prepended": shell(f"<script>{add(OWN, 'afterbegin')}</script>"),
    "in the body": shell(f"<script>{INTO_THE_APP}</script>"),
    "by a script in the head": shell("", APPENDS),
    "by document.write": shell("", f"<script>document.write({json.dumps(OWN)})</script>"),
    "by a module": shell(f"<script type=module>{add(OWN)}</script>"),
    "while the parser waits": shell(f"<script>setTimeout(() => {{ {add(OWN)} fetch('/go') }})</script>{WAITS}"),
    "in the body while the parser waits": shell(
        f"<script>setTimeout(() => {{ {INTO_THE_APP}; fetch('/go') }})</script>{WAITS}"
    ),
    "under Trusted Types": shell(
        f"<script>{TRUSTED} {add(OWN)}</script>",
        headers={"Content-Security-Policy": "require-trusted-types-for 'script'"},
    ),
} | dict.fromkeys(BUNDLES, shell("<script src=/app.js></script>"))


@pytest.mark.parametrize("name", ADDED)
async def test_the_pages_own_tags_come_first(name, rehost, render):
    gate = threading.Event()
    scripts = {"/waits.js": Reply(type="text/javascript", gate=gate), "/go": lambda _: gate.set() or Reply()}
    site = rehost(scripts | {"/page": ADDED[name], "/app.js": name in BUNDLES and bundle(BUNDLES[name])})
    html = (await render(site)).html
    for selector in ("title", "[name=description]", "[property='og:title']", "[property='twitter:title']"):
        assert values(html, f"head > {selector}")[0] == "Kettle", html[:1000]
    record = read_page(html, f"{site.url}/page").record
    assert (record.title, record.meta_description, record.canonical) == ("Kettle", "Kettle", f"{site.url}/page")


def images(*names):
    return "".join(tags(("og:image", name), ("og:image:width", f"{name}-wide")) for name in names)


# The shell's tags, the script, and the values in the order that the copy must have.
ORDERS = {
    "no script": (images("b", "a"), "", "b b-wide a a-wide"),
    "several images": (images("s"), add(images("b", "a")), "b b-wide a a-wide s s-wide"),
    "an image with no width": (images("s"), add(tags(("og:image", "a"))), "a s s-wide"),
    "another name for an image": (images("s"), add(tags(("og:image:url", "a"))), "a s s-wide"),
    "both names for an image": (
        images("s"),
        add(tags(("og:image", "a"), ("og:image:url", "a"), ("og:image:width", "9"))),
        "a a 9 s s-wide",
    ),
    "the shell's image again": (images("s"), add(images("a", "s")), "a a-wide s s-wide s s-wide"),
    "the shell's image again, prepended": (
        images("s"),
        add(images("s", "a"), "afterbegin"),
        "s s-wide a a-wide s s-wide",
    ),
    "a tag changed in place": (
        images("s", "t"),
        "document.querySelector('[content=t]').content = 'a'",
        "a t-wide s s-wide",
    ),
    "other tags in between": (
        tags(("og:title", "s")) + images("s"),
        add(images("a") + tags(("og:title", "t"))),
        "t s a a-wide s s-wide",
    ),
    "an empty tag": (tags(("og:title", "s")), add(tags(("og:title", " ")), "afterbegin"), "s  "),
}


@pytest.mark.parametrize("name", ORDERS)
async def test_repeated_tags_keep_their_meaning(name, rehost, render):
    head, script, expected = ORDERS[name]
    html = (await render(rehost({"/page": page(script, head=head)}))).html
    assert " ".join(values(html, "head > [property]")) == expected


async def test_tags_that_the_origin_sent_in_the_body_overrule_nothing(rehost, render):
    html = (await render(rehost({"/page": shell(f"<script>0</script><div>{described('Untitled')}</div>")}))).html
    assert values(html, "title") == values(html, "[name=description]") == ["Café", "Untitled"]


async def test_what_is_not_the_pages_metadata_stays_in_the_body(rehost, render):
    body = "<svg><title>Icon</title></svg><meta itemprop=a name=description content=b><link rel=canonical href=/other>"
    site = rehost({"/page": shell(f"<script>{add(body, to='body')}</script>")})
    html = (await render(site)).html
    assert len(LexborHTMLParser(html).css("svg > title, body > [itemprop], body > link")) == 3
    record = read_page(html, f"{site.url}/page").record
    assert (record.title, record.meta_description, record.canonical) == ("Café", "Café", f"{site.url}/")


def padding(size, letter="x"):
    return f"document.getElementById('long').append('/*' + '{letter}'.repeat({size}) + '*/');"


async def test_metadata_comes_before_style_text_and_data(rehost, render):
    head = f"<style id=long></style><script type=application/json>[{'0,' * 9000}0]</script>"
    html = (await render(rehost({"/page": page(padding(50_000) + add(tags(("og:title", "a"))), head=head)}))).html
    assert html.index("og:title") < 200
    assert html.index("xxx") < html.index("</head>")


async def test_a_sheet_that_came_before_the_base_keeps_its_address(rehost, render):
    reply = page(head="<link rel=stylesheet href=a.css><script>0</script><base href=/other/>")
    site = rehost({"/page": reply, "/a.css": Reply("", type="text/css")})
    assert f'href="{site.url}/a.css"' in (await render(site)).html


# Each sheet overrules the one before it for one more paragraph, so any other order gives other numbers.
def sheet(number):
    return f"p:nth-of-type(n + {number}) {{ order: {number} }}"


@pytest.mark.parametrize(("size", "letter"), [(2_100_000, "x"), (700_000, "語")])
async def test_long_style_text_follows_the_content_in_the_same_cascade(size, letter, rehost, render):
    head = f"<style>{sheet(1)}</style><style id=long>{sheet(2)}</style><link rel=stylesheet href=/3.css>"
    body = f"<div><style>{sheet(4)}</style><h1>Kettle</h1></div><svg><style>body > {sheet(5)}</style></svg>"
    adopt = f"s = new CSSStyleSheet; s.replaceSync('body > {sheet(6)}'); document.adoptedStyleSheets = [s]"
    reply = page(padding(size, letter) + adopt, f"{body}{'<p>text</p>' * 6}<b>The end</b>", head)
    site = rehost({"/page": reply, "/3.css": Reply(sheet(3), type="text/css")})
    html = (await render(site)).html
    assert html.index(sheet(1)) < html.index("</head>") < html.encode().index(b"The end") < 2000
    assert LexborHTMLParser(html).css_first("h1:nth-child(2)")
    read = "document.title = [...document.querySelectorAll('p')].map(p => getComputedStyle(p).order)"
    site.files["/copy"] = Reply(f"{html}<script>{read}</script>")
    assert values((await render(site, "/copy")).html, "title") == ["1,2,3,4,5,6"]


@pytest.mark.parametrize(
    ("script", "body"),
    [
        (padding(CRAWLED - 5000), ""),
        (padding(5000) + f"app.hidden = true; app.append('y'.repeat({CRAWLED}))", ""),
        (padding(CRAWLED), "<div><style>@scope { b { color: red } }</style></div>"),
    ],
    ids=["the page fits", "the content is what is long", "a later sheet can't move"],
)
async def test_styles_stay_in_the_head(script, body, rehost, render):
    html = (await render(rehost({"/page": page(script, body, "<style id=long></style>")}))).html
    assert html.index("xxx") < html.index("</head>")


async def test_a_reference_into_the_page_names_no_address(rehost, render):
    script = """app.innerHTML = `<style>a { mask: url("${location}#a") } b { mask: URL( page?q=1#b ) }</style>
      <svg><path fill="url(/page?q=1#c)" style="filter: url('${location}#d')"/><use href="/page?q=1#e"/>
      <use href="/icons.svg#f" stroke="url(/page#g)"/><a href="/page?q=1#h"/></svg>`;
      s.sheet.insertRule(`i { clip-path: url(${location}#i) }`)"""
    html = (await render(rehost({"/page": page(script, head="<base href=/><style id=s></style>")}), "/page?q=1")).html
    bare = ['url("#a")', "URL( #b )", '"url(#c)"', "url('#d')", 'href="#e"', 'url("#i")']
    others = ['"/icons.svg#f"', "url(/page#g)", '"/page?q=1#h"']
    assert [text for text in bare + others if text not in html] == [], html
