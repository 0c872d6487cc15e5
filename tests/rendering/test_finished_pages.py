"""Pages that go idle before they are finished. Each table is rendered side by side, since its pages mostly wait."""

import asyncio
import json
import re
import subprocess
from urllib.parse import quote

import pytest
from aiohttp import web
from support.libraries import FOLDER, bundle, library
from support.side_by_side import side_by_side
from support.site import FOREVER, Reply, data

from truepage.rendering.browser import patience
from truepage.rendering.browser.patience import Outlook, is_worth_waiting
from truepage.rendering.browser.round_trip import may_come_back

PROSE = "Boils two litres in three minutes. " * 10
FULL = f"<h1>Kettle</h1><p>{PROSE}</p>"
DONE = "all done"
SHOW = f"app.innerHTML = '<h1>all ' + 'done</h1>{PROSE}'"
THEN_SHOW = f"() => {{ {SHOW} }}"
SOCKET = "new WebSocket(`ws://${location.host}/socket`)"
GAP = "<div style='height:2500px'></div>"
MENU = "<a href=/>Home</a> <a href=/help>Help</a>"
SMALL_PRINT = "Delivery is free, and anything may come back within thirty days. " * 4


def shell(script="", app="Loading", *, body="", head="", uses=()):
    """A menu, a place for the app, and a footer."""
    tags = "".join(
        f"<link rel=stylesheet href=/lib/{path}>" if path.endswith(".css") else f"<script src=/lib/{path}></script>"
        for path in uses
    )
    return Reply(
        f"<!doctype html><meta charset=utf-8><title>Shop</title>{head}<body><header><nav>{MENU}</nav></header>"
        f"<main id=app>{app}</main>{body}<footer>{SMALL_PRINT}</footer>{tags}<script>{script}</script>"
    )


async def socket(request):
    """Greets, acknowledges each message at once if it is `ping`, and else answers after the seconds that it names."""
    connection = web.WebSocketResponse()
    await connection.prepare(request)
    await connection.send_str("hello")
    async for message in connection:
        await asyncio.sleep(0 if message.data == "ping" else float(message.data))
        await connection.send_str("pong" if message.data == "ping" else "answer")
    return connection


async def feed(request):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    await asyncio.sleep(float(request.query.get("after", 0)))
    while True:
        await response.write(b"data: tick\n\n")
        await asyncio.sleep(0.05)


def fails_at_first(times):
    asked = []
    return lambda request: asked.append(1) or data({}, status=200 if len(asked) > times else 500)


def new_site(host):
    site = host(
        {
            "/socket": socket,
            "/feed": feed,
            "/slow": data({}, delay=5.2),
            "/never": Reply(delay=FOREVER),
            "/flaky": fails_at_first(3),
            "/show.js": Reply(SHOW, type="text/javascript"),
            "/house.css": Reply("@font-face { font-family: House; src: url(/house.woff2) }", type="text/css"),
        }
    )
    find = site.find
    site.find = lambda path: library(path.removeprefix("/lib/")) if path.startswith("/lib/") else find(path)
    return site


@pytest.fixture
def site(host):
    return new_site(host)


async def rendered(render, site, pages, /, at_once=8, **settings):
    room = asyncio.Semaphore(at_once)

    async def one(number, reply):
        site.files[f"/page{number}"] = reply
        async with room:
            return await render(site, f"/page{number}", **settings)

    return dict(zip(pages, await asyncio.gather(*map(one, range(len(pages)), pages.values())), strict=True))


def text_of(snapshot):
    return re.sub("<[^>]*>", "", snapshot.html.partition("<body")[2])


async def evaluated(render, site, snapshots, expression):
    """The value of the expression in each copy, once its animations have run."""
    probe = f"<script>onload = () => setTimeout(() => document.title = JSON.stringify({expression}), 50)</script>"
    again = await rendered(render, site, {name: Reply(copy.html + probe) for name, copy in snapshots.items()})
    return {name: json.loads(re.search("<title>(.*?)</title>", copy.html)[1]) for name, copy in again.items()}


def on_answer(seconds, then):
    return f"s = {SOCKET}; s.onopen = () => s.send({seconds}); s.onmessage = e => {{ if (e.data == 'answer') {then} }}"


FILL_PRICE = "price.textContent = 'all ' + 'done'"
LATE = {
    "a slow API": shell(f"fetch('/slow').then({THEN_SHOW})"),
    "a slow API, in French": shell(f"fetch('/slow').then({THEN_SHOW})", "<h1>Bouilloires</h1>Chargement…"),
    "a slow API, with a spinner among plain divs": Reply(
        f"<div>{MENU}</div><div id=app><i class=spinner style='display:block;height:9px'></i></div>"
        f"<div>{SMALL_PRINT}</div><script>fetch('/slow').then({THEN_SHOW})</script>"
    ),
    "a slow API under a heading": shell(f"fetch('/slow').then({THEN_SHOW})", "<h1>Kettles</h1>"),
    "retries at 1, 2 and 4 s": shell(
        f"(function ask(wait) {{ fetch('/flaky').then(r => r.ok ? ({THEN_SHOW})() : "
        "setTimeout(ask, wait, 2 * wait)) })(1000)",
        "<h1>Kettles</h1>",
    ),
    "a splash": shell(f"setTimeout({THEN_SHOW}, 2600)", "Welcome"),
    "a splash with a heading": shell(
        f"setTimeout({THEN_SHOW}, 2600)", "<h1>Alder Stores</h1>Handmade things for the kitchen, since 1921 or so"
    ),
    "a splash with a progress bar": shell(
        f"n = 0; i = setInterval(() => {{ if (++n > 28) {{ clearInterval(i); {SHOW} }} }}, 100)", ""
    ),
    "a splash over the page": shell(
        f"setTimeout(() => {{ cover.remove(); {SHOW} }}, 2600)",
        FULL,
        body="<div id=cover style='position:fixed;inset:0;background:linear-gradient(red,blue)'>Alder</div>",
    ),
    "an anti-flicker timer": shell(
        f"({{style}} = document.documentElement).style.opacity = 0; setTimeout(() => {{ style.opacity = 1; {SHOW} }}"
        ", 3000)",
        FULL,
    ),
    "a slow answer on a socket": shell(on_answer(3, SHOW), "Connecting…"),
    "a part that waits on a socket": shell(on_answer(2, FILL_PRICE), f"{FULL}<p id=price>Loading</p>"),
    "a part that comes unannounced on a socket": shell(on_answer(0.2, FILL_PRICE), f"{FULL}<p id=price></p>"),
    "an answer after other messages": shell(
        f"{on_answer(0.2, FILL_PRICE)}; s.onopen = () => ['ping', 'ping', '0.2'].forEach(text => s.send(text))",
        f"{FULL}<p id=price></p>",
    ),
    "an event stream": shell(f"new EventSource('/feed?after=2').onmessage = {THEN_SHOW}"),
    "a part from an event stream": shell(
        f"new EventSource('/feed?after=0.1').onmessage = () => {FILL_PRICE}", f"{FULL}<p id=price></p>"
    ),
    **{
        f"a script that waits for {event}": shell(
            f"addEventListener('{event}', () => document.body.append(Object.assign(document.createElement('script'), "
            "{src: '/show.js'})), {once: true})"
        )
        for event in ("mousemove", "keydown", "touchstart", "wheel", "scroll")
    },
}


async def test_a_page_with_no_content_yet_is_waited_for(render, site, monkeypatch):
    # These limits are in real time, which a busy machine would use up. The table of `is_worth_waiting` tests them.
    monkeypatch.setattr(patience, "OPEN_ENDED_LIMIT", 50)
    monkeypatch.setitem(patience._REQUEST_LIMITS, "text", 50)
    snapshots = await rendered(render, site, LATE)
    assert {name: copy for name, copy in snapshots.items() if DONE not in text_of(copy) or not copy.settled} == {}
    assert [name for name, copy in snapshots.items() if copy.load_errors] == ["retries at 1, 2 and 4 s"]


SPOIL = "() => app.textContent = 'waited'"
SPOILED_LATER = f"setTimeout({SPOIL}, 12000);"
COMPLETE = {
    "a slow timer": shell(SPOILED_LATER, FULL),
    "a short page": shell(SPOILED_LATER, "<h1>Contact</h1><p>Write to us, or call on any weekday before six.</p>"),
    "a sentence": shell(SPOILED_LATER, "Thank you for subscribing. We have sent you an email."),
    "all in a header": Reply(f"<header id=app>{FULL}</header><script>{SPOILED_LATER}</script>"),
    "words and names like a sign's": shell(
        f"setTimeout({SPOIL}, 7500)",
        f"<h1>Loading ramps</h1><p>Select...</p><p class=qty-spinner><input></p><p>Read more…</p>{PROSE}",
    ),
    "a not-found screen": shell(SPOILED_LATER, "Page not found"),
    "a gallery": shell(SPOILED_LATER, "<img src=/a.png width=90 height=90>" * 3),
    "a canvas": shell(SPOILED_LATER, "<canvas width=1300 height=800></canvas>"),
    "text in a shadow tree": shell(
        f"{SPOILED_LATER} box.attachShadow({{mode: 'closed'}}).innerHTML = '{FULL}'", "<p id=box>"
    ),
    "a declared status": shell(SPOILED_LATER, head="<meta name=prerender-status-code content=404>"),
    "the ready flag": shell(f"{SPOILED_LATER} prerenderReady = false; setTimeout(() => prerenderReady = true, 100)"),
    "a visitor's first move": shell(f"addEventListener('mousemove', {SPOIL})", FULL),
    "a click": shell(f"for (const name of ['click', 'mousedown', 'touchend']) addEventListener(name, {SPOIL})"),
    "heartbeats": shell(f"{SPOILED_LATER} s = {SOCKET}; s.onopen = () => setInterval(() => s.send('ping'), 200)", FULL),
    "a socket that never answers": shell(f"{SPOILED_LATER} {on_answer(FOREVER, '0')}", FULL),
    "a socket that keeps failing": shell(
        f"{SPOILED_LATER} (function open() {{ new WebSocket(`ws://${{location.host}}/no`).onclose = open }})()", FULL
    ),
    "a feed": shell(f"{SPOILED_LATER} new EventSource('/feed').onmessage = () => document.title = Date.now()", FULL),
}


async def test_a_complete_page_is_not_waited_for_or_disturbed(render, site):
    snapshots = await rendered(render, site, COMPLETE)
    assert [name for name, copy in snapshots.items() if "waited" in copy.html or copy.load_errors] == []


async def a_page_that_stays_empty_says_what_it_waited_for(render, site):
    pages = {"request": shell("fetch('/never')"), "socket": shell(on_answer(FOREVER, "0"), "Connecting…")}
    snapshots = await rendered(render, site, pages, render={"timeout": "7s"})
    assert f"data request {site.url}/never: never answered" in [
        error.text for error in snapshots["request"].load_errors
    ]
    assert f"socket ws://127.0.0.1:{site.port}/socket: brought no content" in [
        error.text for error in snapshots["socket"].load_errors
    ]


SOCKET_IO = """
const server = require('http').createServer();
require('socket.io')(server, {cors: {origin: '*'}}).on('connection', client =>
  client.on('product', answer => setTimeout(answer, 400, 'all done')));
server.listen(0, '127.0.0.1', () => console.log(server.address().port))
"""


@pytest.fixture
def socket_io():
    with subprocess.Popen(["node", "-e", SOCKET_IO], stdout=subprocess.PIPE, cwd=FOLDER) as server:
        yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        server.kill()


async def libraries_that_start_the_page(render, site, socket_io):
    ask = f"io('{socket_io}', %s).emit('product', name => app.innerHTML = `<h1>${{name}}</h1>{PROSE}`)"
    client, fonts = ["socket.io-client/dist/socket.io.min.js"], "<link rel=stylesheet href=/house.css>"
    pages = {
        "socket.io": shell(ask % "{}", "Connecting…", uses=client),
        "socket.io with no polling": shell(ask % "{transports: ['websocket']}", "Connecting…", uses=client),
        "Font Face Observer": shell(
            f"new FontFaceObserver('House').load().then({THEN_SHOW})",
            head=fonts,
            uses=["fontfaceobserver/fontfaceobserver.standalone.js"],
        ),
        "Web Font Loader": shell(
            f"WebFont.load({{custom: {{families: ['House'], urls: ['/house.css']}}, active: {THEN_SHOW}}})",
            uses=["webfontloader/webfontloader.js"],
        ),
    }
    snapshots = await rendered(render, site, pages, render={"allowPrivate": [socket_io]})
    assert {name: copy for name, copy in snapshots.items() if DONE not in text_of(copy)} == {}
    assert not site.asked("/house.woff2")


def counter(options, above=""):
    start = f"c = new countUp.CountUp('price', 12990, {options}); c.options.enableScrollSpy || c.start()"
    return shell(start, f"{FULL}{above}<b id=price>0</b>{above}", uses=["countup.js/dist/countUp.umd.js"])


def typed(options):
    return shell(
        f"new Typed('#price', {options})", f"{FULL}<span id=price></span>", uses=["typed.js/dist/typed.umd.js"]
    )


def in_steps(text):
    step = f"price.textContent = ++n < 9 ? {text} : '$49'"
    return shell(f"n = 0; setInterval(() => n < 9 && ({step}), 50)", f"{FULL}<b id=price></b>")


COUNT_IN_VIEW = """
let frame; const show = n => price.textContent = Math.round(n).toLocaleString('en');
addEventListener('scroll', () => {
  const {top} = price.getBoundingClientRect(), began = performance.now();
  const step = () => { const part = Math.min(1, (performance.now() - began) / 900); show(12990 * part);
    if (part < 1) frame = requestAnimationFrame(step) };
  if (top > -500 && top < 1400) frame ??= requestAnimationFrame(step);
  else if (frame) { cancelAnimationFrame(frame); frame = null; show(0) }
})"""
MOVING = {
    "CountUp": (counter("{duration: 3}"), "12,990"),
    "CountUp, far down": (counter("{duration: 3, enableScrollSpy: true}", GAP), "12,990"),
    "GSAP, downwards": (
        shell(
            "gsap.to({n: 20000}, {n: 12990, duration: 3, onUpdate() { price.textContent = "
            "'$' + this.targets()[0].n.toFixed(2) }})",
            f"{FULL}<b id=price></b>",
            uses=["gsap/dist/gsap.min.js"],
        ),
        "$12990.00",
    ),
    "decimals that come and go": (
        shell(
            "gsap.to({n: 0}, {n: 49.95, duration: 3, onUpdate() { price.textContent = "
            "+this.targets()[0].n.toFixed(2) }})",
            f"{FULL}<b id=price></b>",
            uses=["gsap/dist/gsap.min.js"],
        ),
        "49.95",
    ),
    "CountUp, steady and long": (counter("{duration: 25, useEasing: false}"), "12,990"),
    "GSAP, steady and long": (
        shell(
            "gsap.to({n: 0}, {n: 12990, duration: 15, ease: 'none', onUpdate() { price.textContent = "
            "Math.round(this.targets()[0].n) }})",
            f"{FULL}<b id=price></b>",
            uses=["gsap/dist/gsap.min.js"],
        ),
        "12990",
    ),
    "a step for each frame": (
        shell(
            "n = 0; (function step() { price.textContent = ++n; n < 900 && requestAnimationFrame(step) })()",
            f"{FULL}<b id=price></b>",
        ),
        "900",
    ),
    "React's effects": (shell(app=FULL, body="<div id=root></div><script src=/count.js></script>"), "150"),
    "an interval": (
        shell(
            "n = 0; i = setInterval(() => { price.textContent = `${++n}%`; n == 99 && clearInterval(i) }, 100)",
            f"{FULL}<b id=price></b>",
        ),
        "99%",
    ),
    "a counter that is reset out of view": (shell(COUNT_IN_VIEW, f"{FULL}{GAP}<b id=price>0</b>{GAP}"), "12,990"),
    "Typed": (
        typed("{strings: ['Kettles for every kitchen and camp'], typeSpeed: 60}"),
        "Kettles for every kitchen and camp",
    ),
    "typed, and then replaced": (in_steps("'Calculating'.slice(0, n)"), "$49"),
    "built in parts, and then replaced": (in_steps("'Copper kettle. '.repeat(n)"), "$49"),
    "Typed, in turn": (typed("{strings: ['Copper kettles', 'Steel teapots'], typeSpeed: 50}"), "Steel teapots"),
    "Typed, for ever": (
        typed("{strings: ['Copper kettles', 'Steel teapots'], typeSpeed: 30, loop: true}"),
        "Copper kettles",
    ),
}


async def test_text_on_its_way_is_saved_as_it_ends(render, site):
    site.files["/count.js"] = bundle(
        "import {useEffect, useState} from 'react'; import {createRoot} from 'react-dom/client';"
        "function Count() { const [n, set] = useState(0); useEffect(() => { if (n == 150) return;"
        "  const timer = setTimeout(set, 100, n + 1); return () => clearTimeout(timer) }, [n]);"
        "  return <b id='price'>{n}</b> }"
        "createRoot(root).render(<Count/>)"
    )
    snapshots = await rendered(render, site, {name: reply for name, (reply, _) in MOVING.items()}, at_once=5)
    found = {name: re.search('id="price">(.*?)<', copy.html)[1] for name, copy in snapshots.items()}
    assert found == {name: text for name, (_, text) in MOVING.items()}


def sections(attributes=""):
    return FULL + "".join(f"{GAP}<section class=part {attributes}><h2>Part {n}</h2></section>" for n in range(3)) + GAP


AOS = ["aos/dist/aos.css", "aos/dist/aos.js"]
HIDDEN = "<style>.part { opacity: 0 }</style>"
BY_INTERVAL = """
let moved; onscroll = () => moved = true;
setInterval(() => { for (const part of moved ? document.querySelectorAll('.part') : [])
  if (Math.abs(part.getBoundingClientRect().top - 450) < 300) part.style.opacity = 1; moved = false }, 50)"""
STEP = "<p class=part style='grid-area:1/1;opacity:0'>Step</p>"
STEPS = """onscroll = () => document.querySelectorAll('.part').forEach((part, n) =>
  part.style.opacity = +(n == Math.min(2, Math.floor(scrollY / 2000))))"""
FLOATING = (
    "<a class=floats style='position:fixed;bottom:0;opacity:0'>Top</a><script>addEventListener('scroll', () => "
    "document.querySelector('.floats').style.opacity = +(scrollY > 0))</script>"
)


async def what_a_person_has_seen_is_visible(render, site):
    site.files["/motion.js"] = bundle(
        "import {animate, inView} from 'motion';"
        "inView('.part', part => { animate(part, {opacity: 1}); return () => animate(part, {opacity: 0}) })"
    )
    pages = {
        "AOS": shell("AOS.init()", sections("data-aos=fade-up"), body=FLOATING, uses=AOS),
        "AOS, mirrored": shell("AOS.init({mirror: true})", sections("data-aos=fade-up"), uses=AOS),
        "ScrollReveal": shell(
            "ScrollReveal().reveal('.part', {reset: true})", sections(), uses=["scrollreveal/dist/scrollreveal.js"]
        ),
        "ScrollTrigger": shell(
            "for (const trigger of document.querySelectorAll('.part')) gsap.from(trigger, {autoAlpha: 0, y: 40, "
            "scrollTrigger: {trigger, toggleActions: 'play reverse play reverse'}})",
            sections(),
            uses=["gsap/dist/gsap.min.js", "gsap/dist/ScrollTrigger.min.js"],
        ),
        "a slow fade": shell(
            "gsap.from('.part', {opacity: 0, duration: 1.5, stagger: 1})", sections(), uses=["gsap/dist/gsap.min.js"]
        ),
        "a handler that leaves the work to an interval": shell(BY_INTERVAL, sections(), head=HIDDEN),
        "steps that take turns": shell(STEPS, f"{FULL}{GAP}<div style='display:grid'>{STEP * 3}</div>{GAP}"),
        "Motion": shell("", sections(), head=HIDDEN, body="<script src=/motion.js></script>"),
        "an animation that fills forwards": shell(
            "for (const part of document.querySelectorAll('.part')) "
            "part.animate({opacity: 1}, {duration: 500, delay: 4000, fill: 'forwards'})",
            sections(),
            head=HIDDEN,
        ),
    }
    seen = (
        "[...document.querySelectorAll('.part, .floats')].map(part => getComputedStyle(part).opacity > 0.9 && "
        "getComputedStyle(part).visibility == 'visible')"
    )
    found = await evaluated(render, site, await rendered(render, site, pages), seen)
    assert found == dict.fromkeys(pages, [True] * 3) | {
        "AOS": [True, True, True, False],
        "steps that take turns": [True, False, False],
    }


DEBOUNCED = """
let timer; addEventListener('scroll', () => { clearTimeout(timer); timer = setTimeout(() => {
  for (const slot of document.querySelectorAll('.lazy-placeholder'))
    if (Math.abs(slot.getBoundingClientRect().top - 450) < 900) slot.outerHTML = '<img src=/p.png height=400>';
}, 100) })"""


async def lazy_images_behind_a_slow_scroll_handler_get_their_sources(render, site):
    row = "<div style='height:400px'>" + "<img class=lazyload data-src=/p.png width=300 height=300>" * 4 + "</div>"
    pages = {
        "lazysizes": shell("", FULL + row * 15, uses=["lazysizes/lazysizes.min.js"]),
        "unreached": shell("", f"{FULL}<img data-src=/p.png><img data-src=/{{w}}.png><img src=a data-src=/p.png>"),
        "debounced": shell(DEBOUNCED, FULL + GAP + "<div><p class=lazy-placeholder style='height:400px'></div>" * 9),
    }
    snapshots = await rendered(render, site, pages)
    found = {name: copy.html.count(' src="/p.png"') for name, copy in snapshots.items()}
    assert found == {"lazysizes": 60, "debounced": 9, "unreached": 1}
    assert snapshots["lazysizes"].html.count("lazyloaded") == 60


def moves_to(location):
    return Reply(status=302, headers={"Location": location})


def first_goes_to(url):
    return shell(f"if (sessionStorage.checked) {SHOW}; else {{ sessionStorage.checked = 1; location = {url} }}")


async def a_page_that_leaves_and_comes_straight_back_is_the_page(render, site, host):
    other = host(
        {
            "/realms/shop/protocol/openid-connect/auth": lambda request: moves_to(
                f"{request.query['redirect_uri']}#error=login_required&state={request.query['state']}"
            ),
            "/authorize": lambda request: moves_to(request.query["redirect_uri"]),
            "/login": Reply("<h1>Sign in</h1><script>throw 1</script>"),
            "/elsewhere": Reply("<h1>Elsewhere</h1>"),
        }
    )
    keycloak = (
        "<script type=module>import Keycloak from '/lib/keycloak-js/lib/keycloak.js';"
        f"await new Keycloak({{url: '{other.url}', realm: 'shop', clientId: 'web'}})"
        f".init({{onLoad: 'check-sso', checkLoginIframe: false}}); {SHOW}</script>"
    )
    site.files |= {
        "/gate": Reply("Checking<script>setTimeout(() => location = document.referrer, 300)</script>"),
        "/back": Reply("<script>setTimeout(() => history.back(), 50)</script>"),
        "/refresh": lambda request: Reply(f"<meta http-equiv=refresh content='1;url={request.query['to']}'>"),
        "/callback": shell(f"history.replaceState(0, '', sessionStorage.from); {SHOW}"),
        "/cookie": lambda request: Reply(status=302, headers={"Location": request.query["to"], "Set-Cookie": "ok=1"}),
        "/new": shell(SHOW),
        "/disguise": lambda request: shell(f"history.replaceState(0, '', '{request.query['for']}'); {SHOW}"),
        "/product": lambda request: first_goes_to("'/discontinued'") if request.query else shell(SHOW),
        "/discontinued": moves_to("/product"),
        "/refuse": lambda request: moves_to(f"{request.query['next']}?error=login_required"),
    }
    sign_in = f"{other.url}/login?next={quote(site.url)}"
    back = {
        "Keycloak": shell(body=keycloak),
        "an interstitial": first_goes_to("'/gate'"),
        "history.back()": shell(
            f"if (sessionStorage.was) {SHOW}; else setTimeout(() => location = sessionStorage.was = '/back', 50)"
        ),
        "a refresh": first_goes_to("'/refresh?to=' + location.pathname"),
        "a callback view": shell(
            f"sessionStorage.from = location.pathname;"
            f"location = '{other.url}/authorize?redirect_uri={site.url}/callback'"
        ),
        "a server's check": lambda request: shell(SHOW) if request.cookies else moves_to(f"/cookie?to={request.path}"),
    }
    moved = {
        "a real move": (first_goes_to("'/new'"), f"{site.url}/new"),
        "a stop in disguise": (shell("location = '/disguise?for=' + location.pathname"), f"{site.url}/disguise"),
        "a refusal in the query": (
            lambda request: shell(SHOW) if request.query else moves_to(f"/refuse?next={request.path}"),
            f"{site.url}/refuse",
        ),
        "a sign-in page": (first_goes_to(f"'{sign_in}'"), f"{other.url}/login"),
        "another site": (first_goes_to(f"'{other.url}/elsewhere'"), f"{other.url}/elsewhere"),
        "there and back without end": (shell("location = '/gate'"), f"{site.url}/gate"),
        "a move after the check": (
            shell("location = sessionStorage.checked ? '/new' : '/gate'; sessionStorage.checked = 1"),
            f"{site.url}/new",
        ),
    }
    pages = back | {name: reply for name, (reply, _) in moved.items()}
    found = await rendered(render, site, pages, render={"allowPrivate": [other.url]})
    assert {
        name: found[name] for name in back if DONE not in getattr(found[name], "html", "") or found[name].load_errors
    } == {}
    assert {
        name: (found[name].status, dict(found[name].headers).get("location", "").partition("?")[0]) for name in found
    } == {name: (302, moved[name][1]) if name in moved else (200, "") for name in pages}
    assert not other.asked("/elsewhere")
    assert (await render(site, "/product?id=5")).status == 302


@pytest.mark.parametrize(
    ("destination", "stored", "expected"),
    [
        ("https://shop.test/gate", True, True),
        ("https://shop.test/gate", False, False),
        ("https://shop.test/gate?next=%2Fp%2F1", False, True),
        ("https://id.test/auth?redirect_uri=https%3A%2F%2Fshop.test%2Fcallback", False, True),
        ("https://id.test/auth?to=%2Fnext%3Fback%3Dhttps%253A%252F%252Fshop.test", True, True),
        ("https://id.test/auth?from=elsewhere", True, False),
        ("https://new.test/p/1", True, False),
    ],
)
def test_which_moves_may_come_back(destination, stored, expected):
    assert may_come_back("https://shop.test/p/1", destination, may_have_stored=stored) is expected


@pytest.mark.parametrize(
    ("lack", "outlook", "age", "expected"),
    [
        ("everything", Outlook(), 0, False),
        ("everything", Outlook(has_requests=True), 15, True),
        ("everything", Outlook(next_wait=3), 15, True),
        ("everything", Outlook(next_wait=5), 15, False),
        ("everything", Outlook(has_sockets=True), 7, True),
        ("everything", Outlook(has_sockets=True, next_repeat=0), 8, False),
        ("everything", Outlook(next_repeat=0.1), 2, True),
        ("everything", Outlook(next_repeat=7), 2, False),
        ("part", Outlook(has_requests=True), 7, True),
        ("part", Outlook(has_requests=True), 8, False),
        ("part", Outlook(has_sockets=True), 2, True),
        ("part", Outlook(next_repeat=0), 2, False),
        ("text", Outlook(has_requests=True), 6, True),
        ("text", Outlook(has_requests=True), 7, False),
        ("text", Outlook(next_wait=4, may_retry=True), 7, True),
        ("text", Outlook(is_polling=True, may_retry=True), 7, True),
        ("text", Outlook(is_polling=True), 3, False),
        ("text", Outlook(next_wait=4, wait_ends=4), 3, True),
        ("text", Outlook(next_wait=2, wait_ends=5), 3, False),
        ("text", Outlook(has_requests=True, asked_at=3), 9, True),
        ("text", Outlook(has_sockets=True, next_repeat=0), 1, False),
    ],
)
def test_patience(lack, outlook, age, expected):
    assert is_worth_waiting(lack, outlook, age, left=19 - age) is expected


async def only_a_request_that_does_not_name_the_page_is_aside(render, site):
    snapshots = await rendered(
        render, site, {"own": shell("fetch('/never?id=page0')", FULL), "side": shell("fetch('/never')", FULL)}
    )
    found = {name: [error.is_aside for error in copy.load_errors] for name, copy in snapshots.items()}
    assert found == {"own": [False], "side": [True]}


async def a_sign_in_check_that_hangs_is_no_redirect(render, site):
    site.files["/page"] = moves_to("/never?next=/page")
    assert (await render(site, render={"timeout": "5s"})).cause == "timeout"


async def test_content_that_never_comes(render, host):
    await side_by_side(
        a_sign_in_check_that_hangs_is_no_redirect(render, new_site(host)),
        only_a_request_that_does_not_name_the_page_is_aside(render, new_site(host)),
        a_page_that_stays_empty_says_what_it_waited_for(render, new_site(host)),
    )


async def test_what_starts_the_page(render, host, socket_io):
    await side_by_side(
        libraries_that_start_the_page(render, new_site(host), socket_io),
        a_page_that_leaves_and_comes_straight_back_is_the_page(render, new_site(host), host),
    )


async def test_what_appears_on_scroll(render, host):
    await side_by_side(
        what_a_person_has_seen_is_visible(render, new_site(host)),
        lazy_images_behind_a_slow_scroll_handler_get_their_sources(render, new_site(host)),
    )
