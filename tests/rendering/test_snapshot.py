"""The HTML says what the page showed, and still does once it is parsed again with no scripts."""

import json
import re

import pytest
from selectolax.lexbor import LexborHTMLParser
from support.site import Reply, page

MAKE = (
    "const make = (name, ...inside) => { const made = document.createElement(name); "
    "made.append(...inside); return made };"
)


def shadowed(inner, light="", mode="open", head=""):
    return page(
        f"host.attachShadow({{mode: '{mode}'}}).innerHTML = {json.dumps(inner)}", f"<x-a id=host>{light}</x-a>", head
    )


def declared(inner, light="", mode="open", tag="x-a", attributes=""):
    return f"<{tag} {attributes}><template shadowrootmode={mode}>{inner}</template>{light}</{tag}>"


PICTURES = (
    "<img srcset='a.png 1x, b,c.png 2x, /d.png 3x'><p style='background: url(e.png)'>e</p>"
    "<style>h2 { background: url(f.png) }</style><h2>f</h2><img data-src=g.png>"
)

# The page, what the snapshot must hold, and what it must not.
MARKUP = {
    "scripts and handlers": (
        page(
            body="<a onclick=go() href=' java&#9;script:go()' one=1>a</a><svg onload=go><script>go</script></svg>"
            "<form action=javascript:go()></form><script type=module>go</script>",
            head="<link rel=modulepreload href=/go.js><link rel=preload as=script href=/go>"
            "<script type=importmap>{}</script>"
            "<script type=speculationrules>{}</script><link rel=preload as=image href=/a.png>",
        ),
        ['<a href="#" one="1">', "/a.png"],
        ["go", "<script"],
    ),
    "what a person never sees": (
        page(body="<noscript>Please enable JavaScript</noscript><template><p>{{ name }}</p></template>"),
        [],
        ["enable", "{{"],
    ),
    "pragmas": (
        page(head="<meta http-equiv=Content-Security-Policy content='img-src *'><meta http-equiv=refresh content=600>"),
        [],
        ["http-equiv"],
    ),
    "another encoding": (
        Reply(
            "<meta http-equiv=content-type content='text/html; charset=koi8-r'><a href='/?q=да'>чайник</a>".encode(
                "koi8-r"
            ),
            type="text/html",
        ),
        ['<meta charset="utf-8">', "чайник", "?q=%C4%C1"],
        ["koi8"],
    ),
    "a lone surrogate": (page("app.textContent = 'a\\ud83db'"), ["a\ufffdb"], []),
    "no doctype": (Reply("<p>old</p>"), ["old"], ["DOCTYPE"]),
    "an old doctype": (
        Reply('<!DOCTYPE html PUBLIC "-//W3C//DTD HTML 4.01 Transitional//EN"><p>old'),
        ['<!DOCTYPE html PUBLIC "-//W3C//DTD HTML 4.01 Transitional//EN"><html>'],
        [],
    ),
    "form state": (
        page(
            "text.value = 'typed'; box.checked = true; list.value = 'b'; area.value = '\\n<x>'; pass.value = 'hush'",
            "<form><input name=firstChild><input name=localName><input id=text><input id=box type=checkbox>"
            "<input id=pass type=password>"
            "<select id=list><option selected>a<option>b</select><textarea id=area></textarea></form>",
        ),
        ['value="typed"', 'checked=""', '<option>a</option><option selected="">b', ">\n\n&lt;x&gt;</textarea>"],
        ["hush"],
    ),
    "SVG": (
        page(
            body="<svg viewBox='0 0 1 1'><style>a>b{fill:url(#g)}</style><linearGradient id=g /><use xlink:href=#g />"
            "<foreignObject><p>inside</p></foreignObject></svg>"
        ),
        ['viewBox="0 0 1 1"', "<linearGradient", 'xlink:href="#g"', "url(#g)", "<p>inside</p>"],
        [],
    ),
    "a srcdoc frame": (
        page(body="<iframe srcdoc=\"<body><script>document.write('fr' + 'amed')</script>\"></iframe>"),
        ["framed"],
        ["script"],
    ),
    "relative links": (page(body="<a href=b>b</a><img src=c.png>"), ['href="b"', 'src="c.png"'], ["<base"]),
    "relative links after tidying": (
        page("history.replaceState(0, '', '/page/')", "<a href=b>b</a><a href=#c>c</a>"),
        ['/page/b"', '"#c"'],
        [],
    ),
    "pictures that came after tidying": (
        page(f"history.replaceState(0, '', '/page/'); app.innerHTML = `{PICTURES}`"),
        [f"/page/{name}" for name in ("a.png 1x, http", "b,c.png 2x, /d.png 3x", "e.png&quot;)", 'f.png")', "g.png")],
        [],
    ),
    "pictures that came before tidying": (
        page("onload = () => history.replaceState(0, '', '/page/')", PICTURES),
        ['"a.png 1x, b,c.png 2x, /d.png 3x"', "url(e.png)", "url(f.png)"],
        [],
    ),
    "an untouched style": (
        page(head="<style>p { -moz-x: 1; color: RED }</style>"),
        ["p { -moz-x: 1; color: RED }"],
        [],
    ),
    "a closed root": (
        shadowed("<b>inner</b><slot></slot>", "<i>light</i>", "closed"),
        ["inner</b><i>light</i>"],
        ["<slot"],
    ),
    "a declared closed root": (
        page(body=declared(declared("deep", mode="closed"), mode="closed")),
        ["deep"],
        ["<template"],
    ),
    "slots": (
        page(
            body=declared(
                "1" + declared("2<slot></slot>4", "<slot name=a>unused</slot>") + "<slot name=b>5</slot>",
                "<i slot=a>3</i><i slot=c>unslotted</i>",
            )
        ),
        ['2<i slot="a">3</i>4</x-a>5'],
        ["unused", "unslotted"],
    ),
}

# A script that builds a tree, and a selector that must match once the snapshot is parsed.
TREES = {
    "a block in a paragraph": ("app.append(make('p', make('div', 'x'), make('b')))", "p div, p > b"),
    "a link in a link": ("app.append(make('a', make('span', make('a', 'x')), make('b')))", "a span a, a > b"),
    "a button in a button": ("app.append(make('button', make('button'), make('b')))", "button button, button > b"),
    "an item in an item": ("app.append(make('li', make('div', make('li')), make('b')))", "li li, li > b"),
    "a form in a form": ("app.append(make('form', make('form', make('i')), make('b')))", "form i, form > b"),
    "a component in a table": (
        "app.append(make('table', make('tbody', make('x-row', make('td', make('b'))))))",
        "table x-row, x-row td > b",
    ),
    "a block in the head": (
        "document.head.prepend(make('div'), 'text'); document.head.append(make('link'))",
        "head > title, head > link",
    ),
    "a comment that would end early": ("app.append(new Comment('--><textarea>'), make('b'), make('i'))", "b, i"),
    "CSS that would end early": (
        "document.head.append(make('style', 'b::after { content: \"</' + 'style><textarea>\" }')); "
        "app.append(make('b'))",
        "head > style, #app > b",
    ),
}

GREEN = "color: rgb(0, 128, 0)"
RED = "color: red"
DEFINE = "customElements.define('x-a', class extends HTMLElement {})"
ADOPT = "const sheet = new CSSStyleSheet; sheet.replaceSync(%r); %s.adoptedStyleSheets = [sheet]"

# Pages in which the element `.t` is green.
STYLES = {
    "insertRule": page(
        f"s.sheet.insertRule('.t {{ {GREEN} }}', 1)", "<p class=t>", f"<style id=s>.t {{ {RED} }}</style>"
    ),
    "a rule changed in place": page(
        "s.sheet.cssRules[0].style.color = 'green'", "<p class=t>", f"<style id=s>.t {{ {RED} }}</style>"
    ),
    "a rule added to a linked sheet": page(
        f"document.styleSheets[0].insertRule('.t {{ {GREEN} }}')",
        "<p class=t>",
        "<link rel=stylesheet href=/empty.css>",
    ),
    "a disabled sheet": page(
        "s.sheet.disabled = true",
        f"<p class=t style='--a:1'><style>.t {{ {GREEN} }}</style><style id=s>.t {{ {RED} }}</style>",
    ),
    "an adopted sheet": page(ADOPT % (f".t {{ {GREEN} }}", "document"), f"<style>.t {{ {RED} }}</style><p class=t>"),
    "a shorthand with a variable": page(
        "s.sheet.insertRule('.t { --c: green; all: unset; -webkit-text-stroke: 1px var(--c); "
        "-webkit-text-stroke-width: 0 }')",
        "<p class=t data-read=-webkit-text-stroke-color>",
        "<style id=s></style>",
    ),
    "a shadow rule stays in": page(
        body=declared(f"<style>p {{ {RED} }}</style><p>") + f"<div style='{GREEN}'><p class=t></div>"
    ),
    "a document rule stays out": page(
        body=f"<style>#app ~ * p.t {{ {RED} }}</style><div style='{GREEN}'>{declared('<p class=t>')}</div>"
    ),
    "weights in a shadow tree": page(body=declared(f"<style>p.t {{ {GREEN} }} .t {{ {RED} }}</style><p class=t>")),
    "a shadow tree's adopted sheet": page(
        ADOPT % (f"p {{ {GREEN} }}", "h.shadowRoot"), declared("<p class=t>", attributes="id=h")
    ),
    "a shadow tree's linked sheet": page(body=declared("<link rel=stylesheet href=OTHER/green.css><p class=t>")),
    "nesting and media": page(
        body=declared(
            f"<style>:host {{ div {{ @media (width > 1px) {{ & > p {{ {GREEN} }} }} }} }} "
            f"@media print {{ p {{ {RED} !important }} }}</style><div><p class=t></div>"
        )
    ),
    ":host": page(body=declared(f"<style>:host(.t) {{ {GREEN} }} :host(.u) {{ {RED} }}</style>", attributes="class=t")),
    ":host yields to the document": page(
        body=f"<style>x-a {{ {GREEN} }}</style>"
        + declared(f"<style>:host(.t) {{ {RED} }}</style>", attributes="class=t")
    ),
    ":host in another shadow tree": page(
        body=declared(declared(f"<style>:host {{ {GREEN} }}</style>", attributes="class=t"))
    ),
    ":host-context": page(body=declared(f"<style>:host-context(body) p {{ {GREEN} }}</style><p class=t>")),
    "::slotted": page(
        body=declared(
            f"<style>[name=a]::slotted(p) {{ {GREEN} }} [name=b]::slotted(p) {{ {RED} }}</style><slot name=a>"
            f"</slot><slot name=b></slot>",
            "<p class=t slot=a></p><p slot=b></p>",
        )
    ),
    "a styled slot": page(body=declared(f"<style>slot {{ {GREEN} }}</style><slot></slot>", "<p class=t></p>")),
    "::part, exported": page(
        body=f"<style>x-a::part(outer) {{ {GREEN} }}</style>"
        + declared(
            declared(
                f"<style>#p {{ {RED} }}</style><p id=p class=t part=inner>",
                tag="x-b",
                attributes="exportparts=inner:outer",
            )
        )
    ),
    ":not(:defined)": page(
        DEFINE, f"<style>x-a {{ {GREEN} }} :not(:defined) {{ {RED} !important }}</style><x-a class=t></x-a>"
    ),
    ":defined in a linked sheet": page(DEFINE, "<x-a class=t></x-a>", "<link rel=stylesheet href=OTHER/defined.css>"),
}

SHEETS = {
    "/empty.css": Reply("", type="text/css"),
    "/green.css": Reply(f".t {{ {GREEN} }}", type="text/css"),
    "/defined.css": Reply(f".t:defined {{ {GREEN} }}", type="text/css"),
}


@pytest.mark.parametrize("name", MARKUP)
async def test_markup_of(name, rehost, render):
    reply, holds, lacks = MARKUP[name]
    html = (await render(rehost({"/page": reply}))).html
    assert [text for text in holds if text not in html] == [], html
    assert [text for text in lacks if text in html] == [], html


@pytest.mark.parametrize("name", TREES)
async def test_parsing_again_keeps(name, rehost, render):
    build, selectors = TREES[name]
    html = (await render(rehost({"/page": page(MAKE + build)}))).html
    assert all(LexborHTMLParser(html).css_first(selector) for selector in selectors.split(",")), html


@pytest.mark.parametrize("name", STYLES)
async def test_styles_survive(name, host, render):
    other = host(SHEETS)
    settings = {"allowPrivate": [other.url]}
    site = host(SHEETS | {"/page": Reply(STYLES[name].body.replace("OTHER", other.url))})
    html = (await render(site, render=settings)).html
    read = (
        "t = document.querySelector('.t'); document.title = "
        "getComputedStyle(t).getPropertyValue(t.dataset.read ?? 'color')"
    )
    site.files["/copy"] = Reply(f"{html}<script>{read}</script>")
    assert "<title>rgb(0, 128, 0)</title>" in (await render(site, "/copy", render=settings)).html, html


async def test_json_ld_keeps_its_meaning(rehost, render):
    value = {"name": "</script><!--<script> & é \u2028"}
    source = json.dumps(json.dumps(value, ensure_ascii=False)).replace("<", "\\x3c")
    site = rehost(
        {
            "/page": page(
                f"{MAKE} app.append(Object.assign(make('script'), {{type: 'application/ld+json', text: {source}}}))"
            )
        }
    )
    assert json.loads(LexborHTMLParser((await render(site)).html).css_first("script").text()) == value


async def test_written_rules_follow_the_heads_metadata(rehost, render):
    head = "<style id=s></style><style>b{}</style><link rel=canonical href=/page>"
    html = (await render(rehost({"/page": page("s.sheet.insertRule('i { fill: url(#a) }')", head=head)}))).html
    assert re.search(r'canonical.*i \{ fill: url\("#a"\).*b\{\}', html, re.DOTALL)


async def test_the_same_page_gives_the_same_bytes(rehost, render_by_each):
    site = rehost({"/page": shadowed("<style>b { color: red }</style><b>inner</b>", mode="closed")})
    assert (await render_by_each(site)).html == (await render_by_each(site)).html


async def test_a_screenshot_is_a_png_with_the_images_loaded(rehost, render_by_each):
    site = rehost({"/page": page(body="<img src=/a.png>")})
    assert (await render_by_each(site, screenshot=True)).screenshot.startswith(b"\x89PNG")
    assert site.asked("/a.png")
