"""What the origin and the page say about status, and what went wrong on the way."""

import asyncio
import socket

import pytest
from aiohttp import web
from support.site import FOREVER, Reply, data, page

from truepage.rendering.browser import kept_headers


def tag(name, content):
    return f"<meta name='{name}' content='{content}'>"


def redirect(location, status=301):
    return Reply(status=status, headers={"Location": location})


def endless(kind):
    async def answer(request):
        response = web.StreamResponse(headers={"Content-Type": kind})
        await response.prepare(request)
        while True:
            await response.write(b"<!--" + b"x" * 2**20 + b"-->")
            await asyncio.sleep(0.01)

    return answer


def unless_query(first):
    return lambda request: page("app.textContent = 'second'") if request.query_string else first


# The reply to /page, then the status, the Location's path, and what the HTML holds.
STATUSES = {
    "a redirect": (redirect("/new"), 301, "/new", ""),
    "a redirect that adds a slash": (redirect("/page/", 308), 308, "/page/", ""),
    "a redirect with spaces and accents": (redirect("/caf%C3%A9 x", 302), 302, "/caf%C3%A9%20x", ""),
    "a redirect to the same key": (unless_query(redirect("/page?utm_source=a")), 200, None, "second"),
    "a 404 page": (page("app.textContent = 'not ' + 'here'", status=404), 404, None, "not here"),
    "a 403": (page(status=403), 403, None, None),
    "a 401 that asks for a password": (page(status=401, headers={"WWW-Authenticate": "Basic"}), 401, None, None),
    "a 500": (page(status=500), 500, None, None),
    "a 204": (Reply(status=204), 204, None, None),
    "JSON": (data({}), 200, None, None),
    "an endless download": (endless("application/pdf"), 200, None, None),
    "an attachment": (page(headers={"Content-Disposition": "attachment"}), 200, None, None),
    "a status tag": (page(head=tag("prerender-status-code", 404)), 404, None, "Loading"),
    "Rendertron's status tag": (page(head=tag("render:status_code", 410)), 410, None, "Loading"),
    "a senseless status tag": (page(head=tag("prerender-status-code", 99)), 200, None, "Loading"),
    "a tag over an origin's 404": (page(head=tag("prerender-status-code", 200), status=404), 404, None, "Loading"),
    "a redirect by tags": (
        page(head=tag("prerender-status-code", 301) + tag("prerender-header", "Location: /new")),
        301,
        "/new",
        "",
    ),
    "a redirect tag with nowhere to go": (page(head=tag("prerender-status-code", 301)), 200, None, "Loading"),
    "location": (page("location = '/new?a=1'"), 302, "/new?a=1", ""),
    "location, late": (page("setTimeout(() => location.replace('/new'), 200)"), 302, "/new", ""),
    "location, while not ready": (page("prerenderReady = false; location = '/new'"), 302, "/new", ""),
    "location, with a 301 tag": (page("location = '/new'", head=tag("prerender-status-code", 301)), 301, "/new", ""),
    "location, with a 404 tag": (
        page("location = '/new'", head=tag("prerender-status-code", 404)),
        404,
        None,
        "Loading",
    ),
    "location, to add a parameter": (unless_query(page("location = '?lang=en'")), 200, None, "second"),
    "a form that submits itself": (page("f.submit()", "<form id=f method=post action=/new></form>"), 302, "/new", ""),
    "one reload": (
        page("if (sessionStorage.was) app.textContent = 'again'; else { sessionStorage.was = 1; location.reload() }"),
        200,
        None,
        ">again<",
    ),
    "the history API": (page("history.pushState(0, '', '/new')"), 302, "/new", ""),
    "tidying": (page("history.replaceState(0, '', '/page/?sort=1#top')"), 200, None, "Loading"),
    "an address that follows the scroll": (
        page("onscroll = () => scrollY && history.replaceState(0, '', '/next')", "<p style=height:3000px>"),
        200,
        None,
        "Loading",
    ),
    "a refresh tag": (page(head="<meta http-equiv=refresh content='0; url=/new'>"), 302, "/new", ""),
    "a delayed refresh tag": (page(head="<meta http-equiv=refresh content=\"2;URL='/new'\">"), 302, "/new", ""),
    "a refresh header": (page(headers={"Refresh": "1; url=/new"}), 302, "/new", ""),
    "a link to an app": (page("location = 'shop-app://open'"), 200, None, "Loading"),
    "a download by script": (page("a.click()", "<a id=a href=/file download></a>"), 200, None, "Loading"),
}


@pytest.mark.parametrize("name", STATUSES)
async def test_status_of(name, rehost, render_by_each):
    reply, status, location, html = STATUSES[name]
    site = rehost({"/page": reply, "/file": Reply("x", type="application/zip")})
    snapshot = await render_by_each(site)
    assert (snapshot.status, dict(snapshot.headers).get("location")) == (status, location and site.url + location)
    assert html in snapshot.html if html else snapshot.html == html
    assert "status" not in (snapshot.html or "")
    # Only a page that leaves of its own accord may be about to come back.
    assert not site.asked("/new") or (status == 302 and reply.status == 200)
    assert {request.method for request in site.requests} == {"GET"}


TAKES_THE_NEXT_HEAD = """
onscroll = () => {
  if (!scrollY) return;
  onscroll = null;
  %s;
  document.title = 'Next';
  document.querySelector('[name=description]').remove();
  document.head.insertAdjacentHTML('beforeend', '<meta name=description content=Next>');
}"""


@pytest.mark.parametrize(
    "move, kept, lost",
    [
        ("history.replaceState(0, '', '/next')", "First", "Next"),
        ("document.querySelector('link').href = '/Next'", "First", "Next"),
        ("history.replaceState(0, '', '?seen=1')", "First", "Next"),
        ("document.body.append(document.querySelector('template').content)", "First", "Next"),
        ("location = '/sign-in'", "First", "Next"),
        ("location = '?page=2'", "First", "Next"),
        ("document.body.append(document.createElement('h1'))", "Next", "First"),
    ],
)
async def test_a_page_keeps_its_head_when_scrolling_leads_to_another(rehost, render, move, kept, lost):
    head = "<title>First</title><link rel=canonical href=/page>" + tag("description", "First")
    end = f"<template>{tag('prerender-status-code', 404)}{tag('robots', 'noindex')}</template>"
    body = f"<p style=height:3000px>{'Words. ' * 40}{end}<script>{TAKES_THE_NEXT_HEAD % move}</script>"
    site = rehost({"/page": Reply(f"<!doctype html>{head}{body}")})
    snapshot = await render(site)
    assert (snapshot.status, snapshot.html.count(kept), snapshot.html.count(lost)) == (200, 2, 0)
    assert "noindex" not in snapshot.html and len(site.requests) == 1
    assert [one.status for one in snapshot.fetched if one.kind == "document"] == [200]


ON_SCROLL = "onscroll = () => { onscroll = null; %s }"
RATING = "Object.assign(document.createElement('script'), {type: 'application/ld+json', text: '{\"Own\": 5}'})"


@pytest.mark.parametrize(
    "script",
    [
        ON_SCROLL % f"document.head.append({RATING})",
        ON_SCROLL % "document.head.insertAdjacentHTML('beforeend', '<meta name=description content=Own>')",
        "prerenderReady = false; " + ON_SCROLL % "document.title = 'Own'; prerenderReady = true",
        "text.hidden = true; " + ON_SCROLL % "document.title = 'Own'; text.hidden = false",
    ],
    ids=["a rating", "its first description", "a page that was not ready", "a page that lacked its content"],
)
async def test_what_scrolling_adds_to_the_pages_own_head_stays(rehost, render, script):
    body = f"<h1>Kettle</h1><p id=text>{'Words. ' * 40}<p style=height:3000px><script>{script}</script>"
    assert "Own" in (await render(rehost({"/page": Reply(f"<!doctype html><title>App</title>{body}")}))).html


@pytest.mark.parametrize(("path", "stays"), [("/page", True), ("/next-story", False)])
async def test_an_address_that_scrolling_adds_stays_only_if_it_is_the_pages(rehost, render, path, stays):
    script = ON_SCROLL % f"document.head.insertAdjacentHTML('beforeend', '<meta property=og:url content={path}>')"
    body = f"<h1>Kettle</h1><p>{'Words. ' * 40}<p style=height:3000px><script>{script}</script>"
    snapshot = await render(rehost({"/page": Reply(f"<!doctype html><title>App</title>{body}")}))
    assert ("og:url" in snapshot.html) == stays


async def test_an_error_with_no_body_keeps_its_status(rehost, render_by_each):
    snapshot = await render_by_each(rehost({"/page": Reply(status=410)}))
    assert snapshot.status == 410
    assert len(snapshot.html) < 100  # Not the browser's own error page.


async def test_only_the_listed_headers_are_kept(rehost, render):
    tags = tag("prerender-header", "X-Robots-Tag: noarchive&#10;é") + tag("render:header", "Set-Cookie: a=1")
    headers = {"Content-Language": "fr", "Set-Cookie": "b=1", "ETag": '"1"'}
    snapshot = await render(rehost({"/page": page(head=tags + tag("prerender-status-code", 200), headers=headers)}))
    assert snapshot.headers == (("content-language", "fr"), ("x-robots-tag", "noarchive %C3%A9"))
    assert snapshot.declared


def links(relation, count):
    return [f'<https://shop.test/{relation}/{number},{"x" * 60}>; rel="{relation}"' for number in range(count)]


async def test_a_long_link_header_keeps_what_a_crawler_reads(rehost, render):
    sent = [*links("preload", 100), *links("next", 1), *links("alternate", 100), *links("canonical", 1)]
    snapshot = await render(rehost({"/page": page(headers={"Link": ", ".join(sent)})}))
    lines = [value for _, value in snapshot.headers]
    assert ", ".join(lines) == ", ".join([*links("canonical", 1), *links("alternate", 100), *links("next", 1)])
    assert max(map(len, lines)) <= 8000


def test_link_headers_together_fit_through_a_proxy():
    sent = [("Link", link) for link in (*links("alternate", 500), f"</{'x' * 9000}>; rel=next", *links("canonical", 1))]
    headers = kept_headers.kept([*sent, ("X-Robots-Tag", "a" * 4000)], "https://shop.test/")
    assert 13_000 < sum(len(f"{name}: {value}\r\n") for name, value in headers) < 14_100
    assert headers[1][1].startswith(links("canonical", 1)[0])
    assert kept_headers.kept(headers, "https://shop.test/") == headers


def test_a_short_link_header_stays_as_written():
    value = ",".join(links("preload", 3))
    assert kept_headers.kept([("Link", value)], "https://shop.test/") == (("link", value),)


def test_bytes_that_are_not_utf_8_are_escaped():
    shown = [("Location", "/caf"), ("Link", "</a>"), ("Link", "</>"), ("Content-Language", "fr")]
    raw = {"location": "/caf\xe9", "link": "</a>\n</\xc3\xa9>"}
    assert kept_headers.kept(kept_headers.with_raw_bytes(shown, raw), "https://shop.test/") == (
        ("content-language", "fr"),
        ("location", "https://shop.test/caf%E9"),
        ("link", "</a>"),
        ("link", "</%C3%A9>"),
    )


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (redirect("/page"), "unreachable"),
        (page("location.reload()"), "unreachable"),
        (endless("text/html"), "too-large"),
        (page("app.hidden = true; app.textContent = 'x'.repeat(21e6)"), "too-large"),
        (page("app.hidden = true; app.textContent = '語'.repeat(7e6)"), "too-large"),
        (page("location = 'about:blank'"), "crash"),
    ],
)
async def test_no_snapshot(reply, cause, host, render):
    assert (await render(host({"/page": reply}))).cause == cause


async def test_an_origin_that_is_down(render):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        result = await render(f"http://127.0.0.1:{unused.getsockname()[1]}")
    assert result.cause == "unreachable"
    assert "connection refused" in result.message


FILES = {
    "/500": data({}, status=500),
    "/429": data({}, status=429, headers={"Retry-After": "7"}),
    "/403": data({}, status=403),
    "/shell.js": page(),
    "/never": Reply(delay=FOREVER),
    "/frame": page("fetch('/403'); throw Error('in a frame')"),
    "/throws.js": Reply("throw Error('in a worker')", type="text/javascript"),
}

TROUBLES = {
    "a missing script": (page(body="<script src=/chunk.js></script>"), "/chunk.js: answered 404"),
    "HTML for a module": (page(body="<script type=module src=/shell.js></script>"), "/shell.js: answered with HTML"),
    "a refused data request": (page("fetch('/403')"), "/403: answered 403"),
    "an exception": (page("null.price"), "uncaught TypeError"),
    "a rejection": (page("Promise.reject(Error('no stock'))"), "no stock"),
    "a body that is not JSON": (page("fetch('/shell.js').then(r => r.json())"), "uncaught SyntaxError"),
    "a worker's exception": (page("new Worker('/throws.js')"), "in a worker"),
    "a 404 for something else than the page": (page("fetch('/reviews')"), "/reviews: answered 404"),
    "a request that the page gave up": (
        page("c = new AbortController; fetch('/never', {signal: c.signal}).catch(() => 0); c.abort()"),
        None,
    ),
    "a rejection handled late": (page("p = Promise.reject(1); setTimeout(() => p.catch(() => 0), 50)"), None),
    "a frame's faults": (page(body="<iframe src=/frame></iframe>"), None),
    "a missing style sheet": (page(head="<link rel=stylesheet href=/a.css>"), None),
    "a blocked script": (page(body="<script src=/blocked.js></script>"), "/blocked.js: matches render.block"),
    "blocked analytics": (page(body="<script src=https://www.google-analytics.com/analytics.js></script>"), None),
    "an error that was caught and logged": (page("console.error('Oops', Error('no stock'))"), "logged Error: no stock"),
    "a logged warning": (page("console.error('Keys should be unique')"), None),
}


@pytest.mark.parametrize("name", TROUBLES)
async def test_trouble_from(name, rehost, render):
    reply, words = TROUBLES[name]
    snapshot = await render(rehost(FILES | {"/page": reply}), render={"block": ["/blocked"]})
    assert any(words in trouble.text for trouble in snapshot.load_errors) if words else snapshot.load_errors == ()


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (page("fetch('/500')"), (True, False, None)),
        (page("fetch('/429')"), (True, True, 7)),
        (page("fetch('/403')"), (False, False, None)),
        (page(status=503, headers={"Retry-After": "30"}), (False, True, 30)),
    ],
)
async def test_strain(reply, expected, rehost, render):
    snapshot = await render(rehost(FILES | {"/page": reply}))
    assert (snapshot.strained, snapshot.throttled, snapshot.retry_after) == expected


async def test_a_third_partys_429_is_not_the_sites_strain(host, render):
    other = host(FILES)
    site = host({"/page": page(f"fetch('{other.url}/429', {{mode: 'no-cors'}})")})
    snapshot = await render(site, render={"allowPrivate": [other.url]})
    assert other.asked("/429")
    assert (snapshot.strained, snapshot.throttled) == (False, False)


async def test_messages_hold_no_secret(rehost, render):
    site = rehost(
        {"/page": page("fetch('/403?' + document.cookie); throw Error(document.cookie + '\\ud800')"), **FILES}
    )
    snapshot = await render(site, render={"cookies": {"session": "hush-hush"}})
    assert len(snapshot.load_errors) == 2
    assert (
        b"hush"
        not in " ".join(
            [*(trouble.text for trouble in snapshot.load_errors), *(missed.url for missed in snapshot.missed)]
        ).encode()
    )
