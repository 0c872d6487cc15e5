"""Nothing of one render reaches the next, and a page reaches only what it may."""

import json
import re
import socket
import ssl
import subprocess
import threading
import time

import pytest
from support.side_by_side import side_by_side
from support.site import FINISHED, Reply, data, page

LONG_LIVED = {"Cache-Control": "max-age=3600"}
SECRET = {"bypass": {"header": "X-Let-In", "value": "open-sesame"}}

LOOK = """async function look() {
  const files = await Array.fromAsync((await navigator.storage.getDirectory()).keys());
  return [document.cookie, ...Object.keys(localStorage), ...Object.keys(sessionStorage), name, history.state, ...files,
    ...(await indexedDB.databases()).map(d => d.name), ...await caches.keys(), ...await navigator.storageBuckets.keys(),
    ...(await navigator.serviceWorker.getRegistrations()).map(r => r.scope)].filter(Boolean).join() }"""
WRITE = """function write() {
  document.cookie = 'cookie=1; max-age=99'; localStorage.local = sessionStorage.session = 1; name = 'name';
  history.replaceState('history', '') }
function store() {
  indexedDB.open('database'); caches.open('cache');
  navigator.storage.getDirectory().then(folder => folder.getFileHandle('file', {create: true})) }"""
READER = page(f"{LOOK}; look().then(found => app.textContent = `found [${{found}}] after ${{history.length}}`)")

LEFTOVERS = {
    "plain writes": "write(); history.pushState(1, '', '?a'); history.pushState(2, '', '?b')",
    "writes on leaving": "for (const name of ['pagehide', 'unload', 'beforeunload', 'visibilitychange'])"
    "addEventListener(name, () => { write(); store(); fetch('/cookie', {keepalive: true});"
    "navigator.sendBeacon('/cookie') })",
    "writes that never stop": "setInterval(write, 30)",
    "databases, caches and files": "store(); setInterval(store, 30)",
    "a cookie from a reply": "fetch('/cookie')",
    "a request put off until later": "window.fetchLater?.('/cookie')",
    "a service worker": "navigator.serviceWorker.register('/worker.js')",
    "a worker that keeps writing": "new Worker('/worker.js')",
    "a flood of new databases and caches": "n = 0; setInterval(() => (indexedDB.open(++n), caches.open(n)), 20)",
    "a bucket": "navigator.storageBuckets.open('bucket')",
    "a pop-up": "open('/writer')",
}


def script(text, **options):
    return Reply(text, type="text/javascript", **options)


def shown(snapshot):
    return re.search(r'<div id="app">(.*?)</div>', snapshot.html)[1]


def counting(reply_for):
    count = iter(range(1, 99))
    return lambda request: reply_for(next(count))


@pytest.mark.parametrize("name", LEFTOVERS)
async def test_the_next_render_finds_nothing_of(name, host, both_browsers):
    await side_by_side(*(the_next_render_finds_nothing_of(name, host, render) for render in both_browsers))


async def the_next_render_finds_nothing_of(name, host, render):
    site = host(
        {
            "/page": page(f"{FINISHED}; {WRITE}; {LEFTOVERS[name]}"),
            "/writer": page(f"{WRITE}; setInterval(write, 30)"),
            "/cookie": data({}, headers={"Set-Cookie": "reply=1; HttpOnly"}),
            "/worker.js": script("(function again() { caches.open('worker').then(() => setTimeout(again, 2100)) })()"),
            "/reader": READER,
        }
    )
    await render(site)
    assert re.fullmatch(r"found \[\] after [12]", shown(await render(site, "/reader")))
    assert name == "a cookie from a reply" or not site.asked("/cookie")
    assert not any("Cookie" in request.headers for request in site.asked("/reader"))


async def test_a_redirect_leaves_no_cookie(host, render_by_each):
    site = host({"/page": Reply(status=302, headers={"Location": "/new", "Set-Cookie": "a=1"}), "/reader": READER})
    await render_by_each(site)
    assert shown(await render_by_each(site, "/reader")).startswith("found []")


async def test_a_request_that_outlives_its_page_sets_no_cookie_for_the_next(host, render):
    gate = threading.Event()

    def open_the_gate(request):
        gate.set()
        return data({}, delay=0.3)

    site = host(
        {
            "/page": page("fetch('/late', {keepalive: true}); setTimeout(() => location = '/new', 300)"),
            "/late": data({}, gate=gate, headers={"Set-Cookie": "late=1"}),
            "/next": page("fetch('/open').then(() => app.textContent = `[${document.cookie}]`)"),
            "/open": open_the_gate,
        }
    )
    await render(site)
    assert shown(await render(site, "/next")) == "[]"


@pytest.mark.parametrize(
    "does",
    [
        "write()",
        "store()",
        "new Worker('/worker.js')",
        "document.body.append(Object.assign(document.createElement('iframe'), {src: OTHER}))",
    ],
)
async def test_a_page_leaves_its_tab_and_scripts_for_the_next(does, host, own_renderer):
    other, render = host({"/": page(f"{WRITE}; write(); store()")}), await own_renderer()
    site = host(
        {
            "/page": page(f"{FINISHED}; OTHER = '{other.url}'; {WRITE}; {does}", "<script src=/a.js></script>"),
            "/a.js": script("", headers=LONG_LIVED),
            "/worker.js": script("indexedDB.open('worker'); function close() {}"),
        }
    )
    for _ in range(4):
        await render(site, render={"allowPrivate": [other.url]})
    assert len(site.asked("/a.js")) < 4


@pytest.mark.parametrize(
    "kind", ["another port", "another site", "ours inside another site's", "one that is removed", "one that moves on"]
)
async def test_another_origins_frame_keeps_nothing(kind, host, render_by_each):
    writer = page(
        f"{LOOK}; {WRITE}; look().then(found => {{ write(); store(); setInterval(store, 5); "
        "navigator.serviceWorker.register('/worker.js'); top.postMessage(found, '*') })"
    )
    files = {"/frame": writer, "/worker.js": script("")}
    site, other = host(files), host(files)
    elsewhere = other.url if kind == "another port" else f"http://localhost:{other.port}"
    other.files["/outer"] = page(body=f"<iframe src={site.url}/frame></iframe>")
    then = {"one that is removed": "frame.remove()", "one that moves on": "frame.src = '/none'"}.get(kind, "")
    site.files["/page"] = page(
        "prerenderReady = false;"
        f"onmessage = e => {{ app.textContent = `[${{e.data}}]`; prerenderReady = true; {then} }}",
        f"<iframe id=frame src={elsewhere}/{'outer' if 'inside' in kind else 'frame'}></iframe>",
    )
    for _ in range(3):
        assert shown(await render_by_each(site, render={"allowPrivate": [elsewhere]})) == "[]"


@pytest.mark.parametrize(
    "ask",
    [
        "fetch('/count').then(r => r.text())",
        "fetch('/count', {cache: 'force-cache'}).then(r => r.text())",
        "document.write('<link rel=preload as=fetch crossorigin href=/count>'); fetch('/count').then(r => r.text())",
        "fetch('/moved').then(r => r.text())",
        "fetch(OTHER + '/count').then(r => r.text())",
        "new Promise(done => { x = new XMLHttpRequest; x.open('GET', '/count'); "
        "x.onload = () => done(x.response); x.send() })",
        "new Promise(done => document.body.append(Object.assign(document.createElement('iframe'),"
        " {src: '/count', onload() { done(this.contentDocument.body.textContent) }})))",
        "new Promise(done => new Worker('/worker.js').onmessage = e => done(e.data))",
        "import('/count.json', {with: {type: 'json'}}).then(module => module.default)",
    ],
)
async def test_a_data_reply_is_never_reused(ask, host, render):
    headers = LONG_LIVED | {"Access-Control-Allow-Origin": "*"}
    other = host({"/count": counting(lambda n: Reply(str(n), headers=headers))})
    site = host(
        {
            "/page": page(f"OTHER = '{other.url}'; {ask}.then(text => app.textContent = text)", headers=LONG_LIVED),
            "/count": counting(lambda n: Reply(str(n), headers=headers)),
            "/count.json": counting(lambda n: data(n, headers=headers)),
            "/moved": counting(lambda n: Reply(status=301, headers=LONG_LIVED | {"Location": f"/echo?{n}"})),
            "/echo": lambda request: Reply(request.query_string),
            "/worker.js": script("fetch('/count').then(r => r.text()).then(postMessage)"),
        }
    )
    assert [shown(await render(site, render={"allowPrivate": [other.url]})) for _ in range(2)] == ["1", "2"]
    assert len(site.asked("/page")) == 2
    assert all(request.method == "GET" for request in other.requests)


async def test_the_secret_goes_to_the_site_and_nowhere_else(host, render_by_each):
    other = host({"/lib.js": script(""), "/led-away": data({}, headers={"Access-Control-Allow-Origin": "*"})})
    ask = f"fetch('/from-%s'); fetch('{other.url}/led-away')"
    site = host(
        {
            "/page": page(
                "fetch('/hop'); fetch('/post', {method: 'POST', body: 'x'}); new Worker('/dedicated.js');"
                "new SharedWorker('/shared.js'); navigator.serviceWorker.register('/service.js')",
                f"<script src={other.url}/lib.js></script><link rel=stylesheet href=/a.css><iframe src=/frame>"
                f"</iframe>",
            ),
            "/hop": Reply(status=302, headers={"Location": f"{other.url}/led-away"}),
            **{f"/{kind}.js": script(ask % kind) for kind in ("dedicated", "shared", "service")},
        }
    )
    await render_by_each(site, origin=SECRET, render={"allowPrivate": [other.url]})
    expected = {"/page", "/post", "/a.css", "/frame", "/from-dedicated", "/from-shared", "/from-service"}
    assert expected <= {request.path for request in site.requests}
    for request in site.requests:
        assert (request.headers.get("X-Let-In"), request.headers.get("X-Prerender")) == ("open-sesame", "1"), (
            request.path
        )
        assert "Prerender" in request.headers["User-Agent"], request.path
    assert len(other.asked("/led-away")) == 4
    assert not any(name.startswith("X-") for request in other.requests for name in request.headers)


@pytest.mark.parametrize("options", ["{}", "{method: 'PUT', headers: {'X-Own': '1'}}"])
async def test_an_apis_headers_need_no_leave_from_its_cors_policy(options, host, render):
    policy = {
        f"Access-Control-Allow-{name}": value
        for name, value in [("Origin", "*"), ("Methods", "PUT"), ("Headers", "X-Own")]
    }
    api = host({"/a": lambda request: Reply(request.headers.get("X-Key", ""), headers=policy)})
    site = host({"/page": page(f"fetch('{api.url}/a', {options}).then(r => r.text()).then(t => app.textContent = t)")})
    settings = {"origin": {"hosts": {api.url: {"headers": {"X-Key": "k"}}}}, "render": {"allowPrivate": [api.url]}}
    assert shown(await render(site, **settings)) == "k"


async def test_a_page_that_echoes_our_headers_shows_no_secret(host, render):
    key, cors = 'Zq7/"9f"+<k3y>&w', {"Access-Control-Allow-Origin": "*"}
    api = host({"/a": lambda request: Reply(request.headers["Authorization"].split()[1], headers=cors)})
    show = f"""fetch('{api.url}/a').then(r => r.text()).then(key => {{
      app.textContent = app.title = key; link.href = '/a?' + new URLSearchParams({{key}});
      state.textContent = JSON.stringify({{key}}); frame.srcdoc = app.outerHTML }})"""
    body = "<a id=link></a><script id=state type=application/json></script><iframe id=frame></iframe>In production"

    def echo(request):
        secret = request.headers["X-Let-In"]
        return page(show, f"{body}<p>{secret}</p>", headers={"Link": f"</a?{secret}>"})

    site = host({"/page": echo, "/moved": Reply(status=302, headers={"Location": "/new?key=open-sesame"})})
    hosts = {api.url: {"headers": {"Authorization": f"Bearer {key}", "X-Stage": "production"}}}
    settings = {"origin": SECRET | {"hosts": hosts}, "render": {"allowPrivate": [api.url]}}
    snapshot = await render(site, **settings)
    assert "In production" in snapshot.html and snapshot.html.count("*" * len(key)) >= 6
    for found in (snapshot, await render(site, "/moved", **settings)):
        assert found.headers and not re.search("sesame|k3y", f"{found.html}{found.headers}")


async def test_a_page_reaches_no_unlisted_private_server(host, render_by_each, tmp_path):
    (tmp_path / "local.js").write_text("app.textContent = 'read a file'")
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        port = tcp.getsockname()[1]
        udp.bind(("127.0.0.1", 0))
        private, udp_port = f"http://127.0.0.1:{port}", udp.getsockname()[1]
        ask = f"fetch('{private}/').catch(() => 0);"
        servers = [
            {"urls": f"stun:127.0.0.1:{udp_port}"},
            {"urls": f"turn:127.0.0.1:{port}?transport=tcp", "username": "u", "credential": "c"},
        ]
        site = host(
            {
                "/page": page(
                    f"{ask} fetch('/hop').catch(() => 0); open('{private}/'); new WebSocket('ws://127.0.0.1:{port}');"
                    f"for (const name of ['localhost', 'a.localhost']) fetch(`http://${{name}}:{port}`).catch(() => 0);"
                    "new Worker('/w.js'); new SharedWorker('/w.js'); navigator.serviceWorker.register('/w.js');"
                    f"t = new WebTransport('https://127.0.0.1:{udp_port}'); t.ready.catch(() => 0); "
                    f"t.closed.catch(() => 0);"
                    f"p = new RTCPeerConnection({{iceServers: {json.dumps(servers)}}}); p.createDataChannel('');"
                    "p.setLocalDescription(); setTimeout(() => 0, 1000)",
                    f"<iframe src={private}/></iframe><link rel=preconnect href={private}><script src={private}/a.js>"
                    f"</script>"
                    f"<script src={(tmp_path / 'local.js').as_uri()}></script>",
                ),
                "/hop": Reply(status=302, headers={"Location": f"{private}/"}),
                "/w.js": script(ask),
            }
        )
        snapshot = await render_by_each(site)
        for listener, take in ((tcp, tcp.accept), (udp, lambda: udp.recv(1))):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                take()
    assert shown(snapshot) == "Loading"
    assert not [
        trouble for trouble in snapshot.load_errors if trouble.kind != "blocked" and "file:" not in trouble.text
    ]
    assert any(missed.blocked and "allowPrivate" in missed.why for missed in snapshot.missed)


async def test_a_changed_setting_applies_to_the_next_render(host, render):
    other = host({"/a.js": script("app.textContent = 'ran'", headers=LONG_LIVED)})
    site = host({"/page": page(body=f"<script src={other.url}/a.js></script>")})
    allowed = {"allowPrivate": [other.url]}
    steps = [(allowed, "ran"), ({}, "Loading"), (allowed | {"block": ["127.*/a.js"]}, "Loading"), (allowed, "ran")]
    for settings, expected in steps:
        snapshot = await render(site, render=settings)
        troubles = [trouble.kind for trouble in snapshot.load_errors]
        assert (shown(snapshot), troubles) == (expected, [] if expected == "ran" else ["blocked"])


async def test_connect_to_keeps_the_host(host, render):
    server = host({"/page": lambda request: page(f"app.textContent = '{request.host} ' + location.origin")})
    hosts = {"http://shop.test": {"connectTo": f"127.0.0.1:{server.port}"}}
    assert shown(await render("http://shop.test", origin={"hosts": hosts})) == "shop.test http://shop.test"


async def test_connect_to_keeps_the_tls_name_and_checks_the_certificate(host, render, tmp_path):
    pem = tmp_path / "self-signed.pem"
    make = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=shop.test -keyout {pem} -out {pem}"
    subprocess.run(make.split(), check=True, capture_output=True)
    context, names = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), []
    context.load_cert_chain(pem)
    context.sni_callback = lambda _, name, __: names.append(name)
    server = host({"/page": page()}, ssl=context)
    result = await render(
        "https://shop.test", origin={"hosts": {"https://shop.test": {"connectTo": f"127.0.0.1:{server.port}"}}}
    )
    assert (result.cause, set(names), server.requests) == ("unreachable", {"shop.test"}, [])
    assert "ERR_CERT" in result.message


async def test_what_cannot_change_the_html_is_not_downloaded(host, render_by_each):
    site = host(
        {
            "/page": page(
                "navigator.sendBeacon('/x-beacon'); document.querySelector('video').play()",
                "<img src=/x.png onerror=\"src='/fallback.png'\"><video src=/x.mp4></video>"
                "<link rel=prefetch href=/x-next>"
                "<script src=http://www.google-analytics.com/x.js></script><script>ga('send')</script>",
                "<style>@font-face { font-family: f; src: url(/x.woff2) } body { font-family: f; "
                "background: url(/x.gif) }</style>",
            )
        }
    )
    analytics = {"http://www.google-analytics.com": {"connectTo": f"127.0.0.1:{site.port}"}}
    snapshot = await render_by_each(site, origin={"hosts": analytics})
    assert [request.path for request in site.requests] == ["/page"]
    assert 'src="/x.png"' in snapshot.html
    assert snapshot.load_errors == ()


async def test_each_render_gets_its_device_locale_zone_cookies_and_the_real_clock(host, render_by_each):
    facts = (
        "[innerWidth, navigator.userAgentData.mobile, navigator.language, (1.5).toLocaleString(),"
        "Intl.DateTimeFormat().resolvedOptions().timeZone, document.cookie, Date.now() / 1000]"
    )
    viewport = "<meta name=viewport content='width=device-width'>"
    site = host({"/page": page(f"app.textContent = JSON.stringify({facts})", head=viewport)})
    german = {"locale": "de-DE", "timezone": "Europe/Berlin", "cookies": {"currency": "EUR"}}
    for device, settings, expected in [
        ("mobile", german, [412, True, "de-DE", "1,5", "Europe/Berlin", "currency=EUR"]),
        ("desktop", german | {"cookies": {}}, [1366, False, "de-DE", "1,5", "Europe/Berlin", ""]),
        ("desktop", {}, [1366, False, "en-US", "1.5", "UTC", ""]),
    ]:
        before = time.time()
        *seen, clock = json.loads(shown(await render_by_each(site, device=device, render=settings)))
        assert seen == expected
        assert before - 1 < clock < time.time() + 1
        headers = site.asked("/page")[-1].headers
        assert ("Mobile" in headers["User-Agent"]) == (device == "mobile") == (headers["Sec-CH-UA-Mobile"] == "?1")
        assert re.search(r"Chrome/(\d+)", headers["User-Agent"])[1] in headers["Sec-CH-UA"]
        assert headers["Accept-Language"].startswith(expected[2])
