"""The page's clock runs ahead to save waiting, and the page must come out as if it had not."""

import asyncio
import re
import time

from support.site import Reply, data, page

FULL = "app.innerHTML = '<h1>Kettle</h1>' + 'Boils two litres in three minutes. '.repeat(9);"
SHORT = "app.innerHTML = '<h1>Contact</h1>Write to us, or call on any weekday before six.';"
TICKER = "n = 0; setInterval(() => count.textContent = ++n, 50);"
ON_SCROLL = "addEventListener('scroll', () => { %s }, {once: true});"
BODY = "<b id=count></b><p id=said>nothing</p><div style='height:3000px'></div>"
LEADS = (
    "[Date.now(), +new Date, performance.timeOrigin + performance.now(), "
    "performance.timeOrigin + new Event('x').timeStamp].map(time => time - new File([], '').lastModified > 1000)"
)


def say(expression):
    return f"() => said.textContent = {expression}"


async def said_by(render, site, scripts):
    site.files |= {f"/{number}": page(script, BODY) for number, script in enumerate(scripts.values())}
    copies = await asyncio.gather(*(render(site, f"/{number}") for number in range(len(scripts))))
    assert [copy for copy in copies if copy.status != 200 or copy.load_errors] == []
    return {name: re.search('id="said">(.*?)<', copy.html)[1] for name, copy in zip(scripts, copies, strict=True)}


async def test_a_timer_is_skipped_to_with_every_clock_and_no_later_one_fires(render, host):
    later = f"setTimeout({say('`later`')}, 25000); clearTimeout(setTimeout({say('`cleared`')}, 4001));"
    chain = f"setTimeout(() => setTimeout({say(LEADS)}, 1900), 1900)"
    animate = (
        "fade = said.animate({opacity: [0, 1]}, 300); fade.startTime = performance.now();"
        "said.textContent = Array(4).fill(fade.currentTime > -1000)"
    )
    in_order = (
        "run = []; for (let n = 0; n < 300; n++) setTimeout(() => run.push(n), 3500);"
        f"setTimeout({say('Array(4).fill(run.every((n, at) => n == at))')}, 3600)"
    )
    scripts = {
        "a short page": f"{SHORT} {later} setTimeout({say(LEADS)}, 3500)",
        "after a scroll": f"{FULL} {later} {ON_SCROLL % chain}",
        "an animation that is started by the clock": f"{SHORT} setTimeout(() => {{ {animate} }}, 3500)",
        "an animation that ends meanwhile": (
            f"{SHORT} said.animate({{}}, 3500).onfinish = {say(LEADS)}; setTimeout(() => 0, 4000)"
        ),
        "timers that are due together": f"{SHORT} {in_order}",
    }
    assert await said_by(render, host(), scripts) == dict.fromkeys(scripts, "true,true,true,true")


async def test_a_ticker_is_run_ahead_alone(render, host):
    idle = say("Date.now() - began > 20000 ? `signed out` : said.textContent")
    scripts = {
        "a redirect": "setTimeout(() => location = '/bye', 20000)",
        "a carousel": f"slide = 0; setInterval({say('++slide > 6 ? `turned` : said.textContent')}, 3000)",
        "an idle check": f"began = Date.now(); setInterval({idle}, 400)",
        "an idle check that awaits": (
            "began = Date.now(); (async () => { for (;;) { await new Promise(done => setTimeout(done, 400));"
            f"({idle})() }} }})()"
        ),
        "a quick idle check": f"began = Date.now(); setInterval({idle}, 100)",
        "a sign-out that asks the site": (
            f"look = setInterval(() => Date.now() - began > 28000 && (clearInterval(look), fetch('/0').then({idle})),"
            "100); began = Date.now()"
        ),
        "a redirect by frames": "(function f(at) { at > 25000 ? location = '/bye' : requestAnimationFrame(f) })()",
    }
    found = await said_by(render, host(), {name: f"{FULL} {TICKER} {script}" for name, script in scripts.items()})
    assert found == dict.fromkeys(scripts, "nothing")


async def test_what_needs_real_time_gets_it(render, host):
    def ready_later(request):
        return data(time.monotonic() - first_asked.setdefault(request.raw_path, time.monotonic()) > 1)

    def ask_twice(path, pause):
        ask = f"fetch('{path}').then(reply => reply.json())"
        return f"{ask}.then(() => setTimeout(() => {ask}.then(ready => said.textContent = ready), {pause}))"

    first_asked = {}
    site = host(
        {
            "/job": ready_later,
            "/order": data({}),
            "/soon": data({}, delay=0.3),
            "/frame": Reply("<script>setTimeout(() => parent.postMessage(1, '*'), 300)</script>"),
        }
    )
    time_out = f"limit = setTimeout({say('`timed out`')}, 2000);"
    in_time = "() => { clearTimeout(limit); said.textContent = true }"
    frame = "Object.assign(document.createElement('iframe'), {src: '/frame', sandbox: 'allow-scripts'})"
    countdown = "left = 25; setInterval(() => (count.textContent = (left -= 0.1).toFixed(1)) <= 0 && (%s)(), 100)"
    scripts = {
        "asking again on a short page": SHORT + ask_twice("/job?short", 2050),
        "asking again after a scroll": FULL + ON_SCROLL % ask_twice("/job?scroll", 1200),
        "a write before a pause": (
            f"{SHORT} fetch('/order', {{method: 'POST'}}); setTimeout(() => fetch('/soon').then({say('true')}), 2050)"
        ),
        "a request's time-out": FULL + ON_SCROLL % f"{time_out} fetch('/soon').then({in_time})",
        "a frame's time-out": FULL + ON_SCROLL % f"{time_out} onmessage = {in_time}; document.body.append({frame})",
        "a timer given as text": f"{SHORT} setTimeout('said.textContent = true', 2100); setTimeout(() => 0, 25000)",
        "a countdown": f"{FULL} said.textContent = true; {countdown % say('`too late`')}",
    }
    assert await said_by(render, site, scripts) == dict.fromkeys(scripts, "true")
    assert len(site.asked("/order")) == 1
