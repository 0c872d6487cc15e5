"""A render ends when nothing more is coming: no sooner, and not at its time-out."""

import asyncio

import psutil
import pytest
from aiohttp import web
from support.side_by_side import side_by_side
from support.site import FINISHED, FOREVER, Reply, data, page

SHOW = "document.getElementById('app').textContent = 'all ' + 'done'"
DONE = f"() => {{ {SHOW} }}"
SLEEP = "const sleep = ms => new Promise(done => setTimeout(done, ms));"
TALL = "<div style='height:7000px'></div><p id=end>End</p>"


def script(text, **options):
    return Reply(text, type="text/javascript", **options)


def in_two_parts(kind, pause):
    async def answer(request):
        response = web.StreamResponse(headers={"Content-Type": kind})
        await response.prepare(request)
        await response.write(b"[1," + b" " * 2048)
        await asyncio.sleep(pause)
        await response.write(b"2]")
        return response

    return answer


FILES = {
    "/now": data({}),
    "/soon": data({}, delay=0.2),
    "/slow": data({}, delay=2.4),
    "/never": Reply(delay=FOREVER),
    "/no-store": data({}, headers={"Cache-Control": "no-store"}),
    "/dribble": in_two_parts("application/json", 0.4),
    "/events": in_two_parts("text/event-stream", FOREVER),
    "/route.js": script("import {text} from '/deeper.js'; export const view = text", delay=0.1),
    "/deeper.js": script("export const text = 1", delay=0.1),
    "/show.js": script(SHOW, delay=0.1),
    "/timer-worker.js": script("setTimeout(() => fetch('/soon').then(() => postMessage(1)), 200)"),
    "/busy-worker.js": script(
        "onmessage = () => { for (const t = Date.now(); Date.now() < t + 300;); postMessage(1) }"
    ),
    "/shared-worker.js": script("onconnect = e => fetch('/soon').then(() => e.ports[0].postMessage(1))"),
    "/sw.js": script("onactivate = e => e.waitUntil(clients.claim())"),
    "/frame": page("setTimeout(() => parent.postMessage(1, '*'), 300)"),
    "/stuck": page(body="<script src=/never></script>"),
    "/late.css": Reply("p { color: red }", type="text/css", delay=0.3),
}

LATE = {
    "a chain of requests": page(f"fetch('/soon').then(() => fetch('/soon?2')).then(() => fetch('/now')).then({DONE})"),
    "XMLHttpRequest": page(f"x = new XMLHttpRequest; x.open('GET', '/dribble'); x.onload = {DONE}; x.send()"),
    "an unread no-store reply": page(f"fetch('/no-store').then({DONE})"),
    "a body that arrives slowly": page(f"fetch('/dribble').then(r => r.json()).then({DONE})"),
    "a body read as a stream": page(f"fetch('/dribble').then(r => r.body.pipeTo(new WritableStream)).then({DONE})"),
    "a timer before a request": page(f"setTimeout(() => fetch('/soon').then({DONE}), 300)"),
    "a timer given as text": page(f'setTimeout("{SHOW}", 200)'),
    "an interval that ends": page(f"n = 0; i = setInterval(() => ++n > 2 && (clearInterval(i), {SHOW}), 100)"),
    "animation frames": page(f"n = 0; (function step() {{ ++n > 5 ? {SHOW} : requestAnimationFrame(step) }})()"),
    "an idle callback": page(f"requestIdleCallback(() => requestIdleCallback({DONE}))"),
    "an idle callback that gets no idle time": page(
        f"const {{port1, port2}} = new MessageChannel; requestIdleCallback(() => {{ port1.close(); {SHOW} }});"
        "port1.onmessage = () => port2.postMessage(0); for (let n = 0; n < 20; n++) port2.postMessage(0)"
    ),
    "a scheduled task": page(f"scheduler.postTask({DONE}, {{delay: 200}})"),
    "a scheduler that yields by messages": page(
        "const {port1, port2} = new MessageChannel, end = Date.now() + 300;"
        f"port1.onmessage = () => Date.now() > end ? {SHOW} : port2.postMessage(0); port2.postMessage(0)"
    ),
    "a lazy route": page(f"setTimeout(() => import('/route.js').then({DONE}), 50)"),
    "an added script": page("document.head.append(Object.assign(document.createElement('script'), {src: '/show.js'}))"),
    "an import map": page(
        "",
        "<script type=module>import 'view'</script>",
        '<script type=importmap>{"imports": {"view": "/show.js"}}</script>',
    ),
    "the load event": page(f"onload = () => setTimeout({DONE}, 50)", "<link rel=stylesheet href=/late.css>"),
    "IndexedDB": page(
        "const open = indexedDB.open('d'); open.onupgradeneeded = () => open.result.createObjectStore('s');"
        f"open.onsuccess = () => open.result.transaction('s').objectStore('s').get(1).onsuccess = {DONE}"
    ),
    "slow cryptography": page(
        "crypto.subtle.importKey('raw', new Uint8Array(8), 'PBKDF2', false, ['deriveBits']).then(key => crypto.subtle"
        f".deriveBits({{name: 'PBKDF2', hash: 'SHA-256', salt: new Uint8Array(8), iterations: 2e5}}, key, "
        f"8)).then({DONE})"
    ),
    "a worker's timer and request": page(f"new Worker('/timer-worker.js').onmessage = {DONE}"),
    "a module worker": page(f"new Worker('/timer-worker.js', {{type: 'module'}}).onmessage = {DONE}"),
    "a worker that computes": page(f"w = new Worker('/busy-worker.js'); w.onmessage = {DONE}; w.postMessage(1)"),
    "a blob worker": page(
        f"new Worker(URL.createObjectURL(new Blob(['setTimeout(() => postMessage(1), 200)']))).onmessage = {DONE}"
    ),
    "a shared worker": page(f"new SharedWorker('/shared-worker.js').port.onmessage = {DONE}"),
    "a service worker that it needs": page(
        f"navigator.serviceWorker.register('/sw.js'); navigator.serviceWorker.ready.then({DONE})"
    ),
    "a frame's timer": page(f"onmessage = {DONE}", "<iframe src=/frame></iframe>"),
    "an image": page(f"Object.assign(new Image, {{onload: {DONE}, src: '/a.png'}})"),
    "a font": page(f"new FontFace('f', 'url(/f.woff2)').load().then({DONE})"),
    "the end of an animation": page(f"app.animate({{opacity: [0, 1]}}, 1500).finished.then({DONE})"),
    "a resize observer": page(f"new ResizeObserver({DONE}).observe(app)"),
    "dialogs": page(f"alert(1); confirm(2); prompt(3); print(); {SHOW}"),
    "an intersection far below": page(
        f"new IntersectionObserver(([e]) => e.isIntersecting && fetch('/now').then({DONE})).observe(end)", TALL
    ),
    "a link that loads more, beside a prefetcher": page(
        "for (const link of document.querySelectorAll('nav a'))"
        "  new IntersectionObserver(([e]) => e.isIntersecting && document.documentElement.remove()).observe(link);"
        f"new IntersectionObserver(([e]) => e.isIntersecting && fetch('/now').then({DONE})).observe(more)",
        f"{TALL}<a id=more href=?page=2>More</a><nav>{'<a href=/other>Other</a>' * 3}</nav>",
    ),
    "content that hides again out of view": page(
        "new IntersectionObserver(([e]) => app.textContent = e.isIntersecting ? 'all ' + 'done' : '').observe(end);"
        "addEventListener('scroll', () => 0)",
        TALL,
    ),
    "a scroll to the middle": page(
        f"addEventListener('scroll', () => Math.abs(scrollY - 3500) < 500 && fetch('/now').then({DONE}))", TALL
    ),
    "a scrolled panel": page(
        f"panel.addEventListener('scroll', () => panel.scrollTop > 6000 && ({SHOW}))",
        f"<div id=panel style='height:800px;overflow:auto'>{TALL}</div>",
    ),
    "a feed of three pages": page(
        "n = 0; new IntersectionObserver(([e]) => e.isIntersecting && fetch('/now?' + n).then(() => ++n > 2 ? "
        f"{SHOW} : end.insertAdjacentHTML('beforebegin', '<div style=height:3000px></div>'))).observe(end)",
        TALL,
    ),
    "a strict policy and Trusted Types": Reply(
        f"<!doctype html><div id=app></div><script nonce=n>setTimeout({DONE}, 200)</script>",
        headers={
            "Content-Security-Policy": "default-src 'none'; script-src 'nonce-n'; require-trusted-types-for 'script'"
        },
    ),
    "a policy that allows no script": Reply("<p>all done</p>", headers={"Content-Security-Policy": "sandbox"}),
    "ruined globals": page(
        f"setTimeout({DONE}, 200); const ruin = () => {{ throw 1 }};"
        "for (const type of [Array, Map, Set, WeakMap, Promise, Function, String, Node, Element])"
        "  for (const name of Reflect.ownKeys(type.prototype)) try {"
        "    if (name != 'constructor' && typeof type.prototype[name] == 'function' && name != Symbol.iterator)"
        "      type.prototype[name] = ruin } catch {}"
        "Array.prototype[Symbol.iterator] = Object.prototype.toJSON = JSON.stringify = Reflect.apply = ruin;"
        "Promise = setTimeout = clearTimeout = requestAnimationFrame = Date = performance.now = __truepage = ruin"
    ),
    "frozen prototypes": page(
        f"[Object, Array, Promise, Function, Map, Error].forEach(t => Object.freeze(t.prototype)); "
        f"setTimeout({DONE}, 200)"
    ),
    "a wrapper around all timers": page(
        "const real = setTimeout; setTimeout = (task, ms) => real(function run() { task() }, ms);"
        f"setTimeout(() => fetch('/soon').then(() => setTimeout({DONE}, 200)), 100)"
    ),
    "document.write after loading": page("onload = () => setTimeout(() => document.write('all ' + 'done'), 50)"),
}

SLOW = {
    "slow data": page(f"fetch('/slow').then({DONE})"),
    "two long timers in a row": page(f"setTimeout(() => setTimeout({DONE}, 1500), 1500)"),
    "a helper used again after slow data": page(
        f"{SLEEP} (async () => {{ for (const path of ['/slow', '/now']) {{ await sleep(200); "
        f"await fetch(path) }} {SHOW} }})()"
    ),
    "the load event, behind a hung frame": page(f"onload = {DONE}", "<iframe src=/never></iframe>"),
    "the load event, behind a frame's hung script": page(f"onload = {DONE}", "<iframe src=/stuck></iframe>"),
    "the ready flag": page(f"prerenderReady = false; setTimeout(() => {{ {SHOW}; prerenderReady = true }}, 2600)"),
}

RESTLESS = {
    "a long poll": "(function poll() { fetch('/never').then(poll) })()",
    "a poll with a cursor": "(function poll() { fetch('/soon?t=' + Math.random().toString(36)).then(poll) })()",
    "a poll through promises": (
        f"{SLEEP} (async () => {{ for (;;) {{ await sleep(300); await (await fetch('/now')).json() }} }})()"
    ),
    "a tight poll that reads its replies": "(async () => { for (;;) await (await fetch('/soon')).json() })()",
    "a poll whose bodies hang": "(async () => { for (;;) await (await fetch('/dribble')).json() })()",
    "overlapping polls": "setInterval(() => fetch('/soon?' + Date.now()), 150)",
    "an event source": "new EventSource('/events')",
    "an event stream by fetch": "fetch('/events').then(r => r.body.pipeTo(new WritableStream))",
    "a socket": "new WebSocket(`ws://${location.host}/never`)",
    "a clock": "setInterval(() => document.title = Date.now(), 50)",
    "an animation loop": "(function step() { document.title = Date.now(); requestAnimationFrame(step) })()",
    "an idle loop": "(function step() { requestIdleCallback(step) })()",
    "a timer that re-arms": "(function again() { setTimeout(() => again(), 50 + Math.random() * 100) })()",
    "a debounce that never ends": "let t; setInterval(() => { clearTimeout(t); t = setTimeout(() => 0, 900) }, 200)",
    "a hung frame": "document.body.append(Object.assign(document.createElement('iframe'), {src: '/never'}))",
    "a hung beacon": "navigator.sendBeacon('/never'); new Image().src = '/never'",
    "an endless feed": (
        "const more = () => fetch('/now?' + Math.random()).then(() => end.insertAdjacentHTML('beforebegin', "
        "'<div style=height:1000px>item</div>')); "
        "new IntersectionObserver(([e]) => e.isIntersecting && more()).observe(end)"
    ),
}


async def outcomes(render, host, pages, at_once=6, *, may_have_errors=True):
    """Renders the pages side by side, since they mostly wait. Returns what was wrong with each."""
    site = host(FILES | {f"/{number}": reply for number, reply in enumerate(pages.values())})
    room = asyncio.Semaphore(at_once)

    async def fault(number):
        async with room:
            result = await render(site, f"/{number}")
        is_whole = "all done" in getattr(result, "html", "") and result.settled
        return None if is_whole and (may_have_errors or not result.load_errors) else result

    faults = await asyncio.gather(*map(fault, range(len(pages))))
    return {name: found for name, found in zip(pages, faults, strict=True) if found}


async def it_waits_for_each_kind_of_work(host, render):
    assert await outcomes(render, host, LATE, 3, may_have_errors=False) == {}


async def it_waits_for_what_takes_seconds(host, render):
    assert await outcomes(render, host, SLOW) == {}


async def what_never_ends_does_not_hold_it(host, render):
    pages = {name: page(f"{FINISHED}; {text}", TALL) for name, text in RESTLESS.items()}
    assert await outcomes(render, host, pages, 9) == {}


async def a_chain_of_like_requests_that_is_left_unfinished_is_a_trouble(host, render):
    chain = f"(async () => {{ for (let p = 1; p < 999; p++) await fetch('/soon?p=' + p); {SHOW} }})()"
    snapshot = await render(host(FILES | {"/page": page(f"{FINISHED}; {chain}")}))
    assert "<h1>" in snapshot.html
    assert [trouble.text.rpartition(": ")[2] for trouble in snapshot.load_errors] == [
        "not waited for, after many like it"
    ]


async def a_request_that_the_page_times_out_was_never_answered(then, troubles, host, render):
    ask = "stop = new AbortController; fetch('/price?try=1', {signal: stop.signal})"
    site = host(
        FILES
        | {
            "/page": page(f"{ask}.catch(() => {then}); fetch('/now').then(() => setTimeout(() => stop.abort(), 1200))"),
            "/price": lambda request: data({}, delay=FOREVER if request.query["try"] == "1" else 0),
        }
    )
    found = [trouble.text for trouble in (await render(site)).load_errors]
    assert found == [f"data request {site.url}/price?try=1: never answered"] * troubles


async def a_third_party_that_hangs_does_not_hold_up_the_page(host, render):
    other = host(FILES)
    hung = f"<script src={other.url}/never></script>"
    site = host({"/script": page(SHOW, hung), "/frame": page(f"onload = {DONE}", hung.replace("script", "iframe"))})
    for snapshot in await asyncio.gather(
        *(render(site, path, render={"allowPrivate": [other.url]}) for path in site.files)
    ):
        assert "all done" in snapshot.html


async def test_full_chromium_waits_too(host, shared_renderers):
    names = ["a lazy route", "animation frames", "a shared worker", "a scroll to the middle", "dialogs", "an image"]
    assert await outcomes(await shared_renderers("chromium"), host, {name: LATE[name] for name in names}, 2) == {}


async def it_waits_for_frames_that_come_late(name, host, own_renderer):
    render = await own_renderer()
    await render(host({"/page": LATE["animation frames"]}))
    processes = psutil.Process(render.renderer._pool.browser.process.pid).children(recursive=True)
    source_of_frames = next(process for process in processes if "--type=gpu-process" in " ".join(process.cmdline()))
    loop = asyncio.get_running_loop()

    def stall(request):
        source_of_frames.suspend()
        loop.call_soon_threadsafe(loop.call_later, 1.5, source_of_frames.resume)
        return script("")

    late = Reply(LATE[name].body.replace("<script>", "<script src=/stall.js></script><script>"))
    assert "all done" in (await render(host(FILES | {"/page": late, "/stall.js": stall}))).html


async def test_a_timer_that_would_end_after_the_time_out_is_not_waited_for(host, render):
    snapshot = await render(host({"/page": page(f"setTimeout({DONE}, 70000)")}))
    assert ("Loading" in snapshot.html, snapshot.settled) == (True, True)


async def test_a_service_worker_is_not_installed_for_a_page_that_shows_without_it(host, render):
    site = host(FILES | {"/page": page(f"{FINISHED}; navigator.serviceWorker.register('/sw.js')")})
    assert (await render(site)).load_errors == ()
    assert not site.asked("/sw.js")


async def wait_for_holds_until_its_selector_matches(host, render):
    site = host({"/page": page("setTimeout(() => app.innerHTML = '<b class=price>9</b>', 2100)")})
    elsewhere = [{"selector": ".never", "pathPattern": "^/other"}, {"selector": ".never", "devices": ["mobile"]}]
    assert ">9<" in (await render(site, render={"waitFor": [{"selector": ".price"}, *elsewhere]})).html


@pytest.mark.parametrize(
    "reply",
    [
        Reply("<h1>Gone</h1>", 404),
        page("prerenderReady = false", status=404),
        page(head="<meta name=prerender-status-code content=404>"),
    ],
    ids=["origin", "origin, and never ready", "tag"],
)
async def test_wait_for_does_not_hold_a_missing_page(reply, host, render):
    assert (await render(host({"/page": reply}), render={"waitFor": [{"selector": ".price"}]})).status == 404


async def a_render_that_cannot_finish_says_why(host, render):
    cases = [
        (page("prerenderReady = false"), [], "prerenderReady"),
        (page(), [{"selector": ".price"}], "`.price`"),
        (page(), [{"selector": "p["}], "not valid CSS"),
        (page("for (;;);"), [], "still running"),
        (page(body="<script src=/never></script>"), [], "/never"),
        (page(SHOW, head="<link rel=stylesheet href=/never>"), [], "/never"),
        (Reply(delay=FOREVER), [], "had not sent the page"),
    ]
    results = await asyncio.gather(
        *(
            render(host(FILES | {"/page": reply}), render={"timeout": "8s", "waitFor": wanted})
            for reply, wanted, _ in cases
        )
    )
    for result, (_, _, words) in zip(results, cases, strict=True):
        assert result.cause == "timeout"
        assert words in result.message


async def a_page_that_is_still_busy_at_the_time_out_is_read_as_troubled(host, render):
    endless = "(function next(path) { fetch(path).then(() => next(path + 'x')) })('/soon?x')"
    snapshot = await render(host(FILES | {"/page": page(f"{SHOW}; {endless}")}), render={"timeout": "8s"})
    assert "all done" in snapshot.html
    assert not snapshot.settled
    assert "the page was still busy at render.timeout" in [trouble.text for trouble in snapshot.load_errors]


async def a_request_that_never_answers_is_a_trouble(host, render):
    site = host(FILES | {"/page": page(f"{FINISHED}; fetch('/never')")})
    assert [error.text for error in (await render(site)).load_errors] == [
        f"data request {site.url}/never: never answered"
    ]


async def test_work_that_ends(host, render):
    await side_by_side(
        it_waits_for_each_kind_of_work(host, render),
        it_waits_for_what_takes_seconds(host, render),
        wait_for_holds_until_its_selector_matches(host, render),
    )


async def test_work_that_never_ends(host, render):
    await side_by_side(
        what_never_ends_does_not_hold_it(host, render),
        a_chain_of_like_requests_that_is_left_unfinished_is_a_trouble(host, render),
        a_third_party_that_hangs_does_not_hold_up_the_page(host, render),
        a_request_that_never_answers_is_a_trouble(host, render),
    )


async def test_requests_that_the_page_times_out(host, render):
    cases = {"app.textContent = 'Sorry'": 1, "fetch('/price?try=2')": 0, "history.replaceState(0, '', '/moved')": 0}
    await side_by_side(
        *(a_request_that_the_page_times_out_was_never_answered(*case, host, render) for case in cases.items())
    )


async def test_frames_that_come_late(host, own_renderer):
    names = ["animation frames", "a scroll to the middle"]
    await side_by_side(*(it_waits_for_frames_that_come_late(name, host, own_renderer) for name in names))


async def test_the_time_out(host, render):
    await side_by_side(
        a_render_that_cannot_finish_says_why(host, render),
        a_page_that_is_still_busy_at_the_time_out_is_read_as_troubled(host, render),
    )
