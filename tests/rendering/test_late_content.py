"""A finished page's slow timers are run ahead. The copy gains the content that they draw, and nothing else."""

import asyncio
import json

import pytest
from aiohttp import web
from support.libraries import bundle
from support.site import FOREVER, Reply, data, page

from truepage.rendering.browser import page_load

PROSE = "Boils two litres in three minutes. " * 9
BODY = (
    f"<main><h1>Kettle</h1><p id=about>{PROSE}</p><img id=photo src=/one.png><b id=clock>1</b>"
    "<div id=track><p>First slide</p><p hidden>Second slide</p></div><div id=place></div><div id=other></div></main>"
    "<div id=offer hidden style='position: fixed'>Ten off</div><div id=corner style='position: fixed; top: 0'></div>"
)
REVIEWS = "<h2>Reviews</h2><p>Quick and quiet</p>"
DRAW = f"place.innerHTML = '{REVIEWS}'"
ASK = "fetch('/reviews').then(reply => reply.json()).then(html => place.innerHTML = html)"
POP_UP = "document.body.insertAdjacentHTML('beforeend', `<div><p style='position: fixed'>Unwanted ${about.innerText}`)"
FILES = {
    "/reviews": data(REVIEWS),
    "/stock": data(3),
    "/broken": data({}, status=500),
    "/never": data({}, delay=FOREVER),
    "/reviews.js": Reply(DRAW, type="text/javascript"),
}


@pytest.fixture(autouse=True)
def time_to_look(monkeypatch):
    """A busy machine must not end a look ahead."""
    monkeypatch.setattr(page_load, "LOOK_LIMIT", 50)


def after(delay, script):
    return f"setTimeout(() => {{ {script} }}, {delay});"


def late(script):
    """The delay is one that a busy machine won't reach in real time."""
    return after(9000, script)


async def copies_of(render, site, scripts):
    site.files |= FILES | {f"/{n}": page(f"app.remove(); {script}", BODY) for n, script in enumerate(scripts.values())}
    turns = asyncio.Semaphore(2)

    async def copy(number):
        async with turns:
            return await render(site, f"/{number}")

    copies = dict(zip(scripts, await asyncio.gather(*map(copy, range(len(scripts)))), strict=True))
    assert [name for name, copy in copies.items() if copy.status != 200 or copy.load_errors or copy.missed] == []
    return copies


def inputs_of(copy):
    return [one.request.url.rpartition("/")[2] for one in copy.fetched if one.kind != "document"]


REACT = """
import {lazy, Suspense, useEffect, useState} from 'react';
import {createPortal} from 'react-dom';
import {createRoot} from 'react-dom/client';
function After({delay, children}) {
  const [isDue, setDue] = useState(false);
  useEffect(() => { const id = setTimeout(() => setDue(true), delay); return () => clearTimeout(id) }, []);
  return isDue && children;
}
const Reviews = lazy(async () => {
  const __html = await (await fetch('/reviews')).json();
  return {default: () => <section dangerouslySetInnerHTML={{__html}}/>};
});
createRoot(place).render(<>
  <After delay={8000}>{createPortal(<div role="dialog">Unwanted</div>, document.body)}</After>
  <After delay={9000}><Suspense fallback="Loading…"><Reviews/></Suspense></After>
</>);
"""
SEEN = f"new IntersectionObserver(([one]) => one.isIntersecting && {ASK}).observe(place)"
SHADOW = f"place.attachShadow({{mode: 'closed'}}).innerHTML = '{REVIEWS}'"
LOAD = "document.head.append(Object.assign(document.createElement('script'), {src: '%s'}))"
GAINS = {
    "drawn": late(DRAW),
    "fetched": late(ASK),
    "a script": late(LOAD % "/reviews.js"),
    "a module": late("import('/reviews.js')"),
    "React": LOAD % "/react.js",
    "one line in its place": late("place.className = 'reviews'; place.textContent = 'Quick and quiet'"),
    "in a shadow tree": late(SHADOW),
    "once in view": "place.style.marginTop = '3000px';" + late(SEEN),
    "after a loading sign": after(7000, f"place.textContent = 'Loading…'; {after(2500, DRAW)}"),
    "after a short timer": late(after(1900, DRAW)),
    "an interval that ends at once, as RxJS's does": (
        f"function flush() {{ clearInterval(id); {DRAW} }} id = setInterval(flush.bind(), 9000)"
    ),
    "after an endless animation": (
        after(8000, "(function move(at) { track.style.marginLeft = `${at}px`; requestAnimationFrame(move) })()")
        + late(DRAW)
    ),
    "beside a clock": f"setInterval(() => clock.textContent = `0:${{Date.now()}}`, 20); {late(DRAW)}",
    "with a pop-up": late(f"{DRAW}; {POP_UP}"),
    "after a pop-up": after(8000, f"{POP_UP}; document.body.style.fontFamily = 'Unwanted'") + late(DRAW),
    "after a sign-out": after(8000, "about.textContent = 'Unwanted'") + late(DRAW),
    "after a write": after(8000, "fetch('/write', {method: 'POST'})") + late(DRAW),
    "before a redirect": after(8000, DRAW) + late("other.innerHTML = '<h2>Unwanted</h2>page'; location = '/write'"),
    "before a failure": after(8000, ASK) + late("fetch('/broken')"),
}


async def test_late_content_is_in_the_copy_with_its_inputs(render, host):
    site = host({"/react.js": bundle(REACT)})
    copies = await copies_of(render, site, GAINS)
    assert [name for name, copy in copies.items() if "Quick and quiet" not in copy.html] == []
    assert [name for name, copy in copies.items() if "Unwanted" in copy.html or PROSE not in copy.html] == []
    assert inputs_of(copies["fetched"]) == inputs_of(copies["before a failure"]) == ["reviews"]
    assert inputs_of(copies["a script"]) == ["reviews.js"]
    assert not site.asked("/write")


def append(html, to="document.querySelector('main')"):
    return f"{to}.insertAdjacentHTML('beforeend', {json.dumps(html)})"


NO_GAINS = {
    "nothing": "",
    "a timer that draws nothing": late("fetch('/stock')"),
    "too late": after(10_001, DRAW),
    "too late in all": after(8000, after(2500, DRAW)),
    "cleared by an earlier one": f"id = {late(DRAW)} {after(8000, 'clearTimeout(id)')}",
    "a page that said it was ready": f"prerenderReady = true; {late(DRAW)}",
    "a pop-up": late(POP_UP),
    "a pop-up that was hidden": late(f"offer.hidden = false; {DRAW}"),
    "a toast": late(append(REVIEWS, "corner")),
    "an alert": late(append(f"<div role=alert>{REVIEWS}</div>")),
    "a banner": late(append(f"<div class=promo-banner>{REVIEWS}</div>")),
    "a lone line": late(append("<p>Three people are looking at this</p>")),
    "a notice in words": late(append("<h2>Goodbye</h2>You have been signed out")),
    "a time-out": late(append("<h2>Map</h2>It could not be shown")),
    "a long notice": late(append(f"<p>Your session has ended. {PROSE}")),
    "a line in an empty place": late("place.textContent = 'Istuntosi on vanhentunut'"),
    "above the heading": late(f"document.body.insertAdjacentHTML('afterbegin', '{REVIEWS}')"),
    "a live region": late(append(f"<div aria-live=polite>{REVIEWS}</div>")),
    "a paywall": late(f"place.parentNode.className = 'locked'; {DRAW}"),
    "a paywall by a rule": late(f"{append('<style>#about { filter: blur(6px) }</style>')}; {DRAW}"),
    "a pop-up that leaves a rule": (
        "sheet = new CSSStyleSheet;"
        + after(8000, f"{POP_UP}; sheet.insertRule('b {{ color: red }}'); document.adoptedStyleSheets = [sheet]")
        + late(DRAW)
    ),
    "a feed at any pace": (
        f"(function next(delay) {{ setTimeout(() => {{ {append(REVIEWS)}; next(delay + 1) }}, delay) }})(9000)"
    ),
    "a write by JSONP": late(f"{LOAD % '/write/cart/add?callback=done'}; {DRAW}"),
    "a sign-in form": late(append(f"<p>{PROSE}</p><input type=password>")),
    "invisible": late(append(f"<div style='opacity: 0'>{REVIEWS}</div>")),
    "text replaced": late(f"about.remove(); {DRAW}"),
    "text hidden by a sheet": late(f"{append('<style>#about { display: none }</style>')}; {DRAW}"),
    "a picture replaced": late(f"photo.outerHTML = '<img src=/two.png>'; {DRAW}"),
    "a slide": late(f"track.style.transform = 'translateX(-100%)'; {append(REVIEWS, 'track')}"),
    "a feed": f"function more() {{ {append(REVIEWS)}; setTimeout(more, 9000) }} setTimeout(more, 9000)",
    "an interval": f"Zone = {{}}; setInterval(() => {DRAW}, 9000)",
    "a refresh": f"fetch('/once'); {late(f'fetch(`/once`).finally(() => {DRAW})')}",
    "another title": late(f"document.title = 'Other'; {DRAW}"),
    "another status": late(f"{append('<meta name=prerender-status-code content=404>')}; {DRAW}"),
    "another address": late(f"history.pushState(0, '', '/other'); {DRAW}"),
    "a redirect": late(f"{DRAW}; location = '/write'"),
    "a reload": late(f"{DRAW}; location.reload()"),
    "a blank page": late("location = 'about:blank'"),
    "a new document": late(f"document.write('{REVIEWS}')"),
    "a write": late(f"fetch('/write', {{method: 'POST'}}).catch(() => {DRAW})"),
    "a write by GET": late(f"fetch('/write/logout').catch(() => {DRAW})"),
    "a form in a frame": late(
        append("<iframe name=f></iframe><form id=form target=f method=post action=/write>") + "; form.submit()"
    ),
    "a failed request": late(f"fetch('/broken').then(() => {DRAW})"),
    "an exception": late(f"{DRAW}; missing()"),
}


async def test_any_other_late_change_leaves_the_copy_and_its_inputs_as_they_were(render, host):
    site = host({"/once": data(1)})
    copies = await copies_of(render, site, NO_GAINS)
    assert [name for name, copy in copies.items() if copy.html != copies["nothing"].html] == []
    assert {name: inputs_of(copy) for name, copy in copies.items() if inputs_of(copy)} == {"a refresh": ["once"]}
    assert (len(site.asked("/stock")), len(site.asked("/once")), site.asked("/write")) == (1, 1, [])


async def test_nothing_is_sent_on_a_socket(render, host):
    async def listen(request):
        await (socket := web.WebSocketResponse()).prepare(request)
        await socket.send_str("hello")
        await socket.send_str("again")
        heard.extend([message.data async for message in socket])
        return socket

    heard = []
    script = "s = new WebSocket(`ws://${location.host}/socket`);" + after(8000, "s.send('bye')") + late(DRAW)
    copies = await copies_of(render, host({"/socket": listen}), {"page": script})
    assert (REVIEWS in copies["page"].html, heard) == (True, [])


async def test_a_timer_that_hangs_does_not_fail_the_render(render, host, monkeypatch):
    monkeypatch.setattr(page_load, "LOOK_LIMIT", 0.5)
    scripts = {"a script": late("for (;;);"), "a request": late(f"{DRAW}; fetch('/never')"), "the next page": ""}
    assert len({copy.html for copy in (await copies_of(render, host(), scripts)).values()}) == 1
