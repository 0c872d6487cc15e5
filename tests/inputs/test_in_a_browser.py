"""The real service and browser keep pages true by their inputs, with no rule."""

import asyncio
import base64
import contextlib
import gzip
import json
import threading
import time

import apsw
import pytest
from aiohttp import web
from support.ports import until
from support.shared_service import running
from support.site import Reply, Site, data, page

from truepage.db.sqlite import FILE_NAME

BYPASS, COOKIE, PASSWORD = "bypass-7Hq2Lx9Zk4Tw", "cookie-3Fd8Rm1Vb6Ns", "password-5Jc4Yp8Ge2Ua"
LOGIN = base64.b64encode(f"staging:{PASSWORD}".encode()).decode()
HELPERS = """
const get = (url, options) => fetch(url, options).then(reply => reply.json());
const post = (url, body) => get(url, {method: 'POST', body: JSON.stringify(body)});
const price = item => `<p>${item.name} costs $${(item.cents / 100).toFixed(2)}</p>`;
const draw = html => app.innerHTML = `<h1>The page at ${location.pathname}</h1>${html}`;
"""
KETTLE = {"name": "Blue kettle", "cents": 1999}


def app(script, **options):
    return page(f"{HELPERS} (async () => {{ {script} }})()", **options)


def showing(url):
    return app(f"draw(price(await get('{url}')))")


def checks(site, prefix=""):
    return [request for request in site.asked(prefix) if "X-Truepage-Check" in request.headers]


def copy_of(service, path):
    return service.explain(path)["copies"].get("desktop")


def finding(service, path, request):
    return next(one for one in copy_of(service, path)["inputs"] if request in one["request"])


def unchecked(service):
    return {one["url"].removeprefix(service.site): one["why"] for one in service.admin("change-probe")["unchecked"]}


def failures(service, sweep):
    return {url.removeprefix(service.site): why for url, why in sweep["failedUrls"].items()}


def rows(service, query):
    file = str(service.folder / "truepage-data" / FILE_NAME)
    with contextlib.closing(apsw.Connection(file, flags=apsw.SQLITE_OPEN_READONLY)) as connection:
        connection.set_busy_timeout(60_000)
        return connection.execute(query).fetchall()


def all_that_is_stored(service):
    compressed = rows(service, "SELECT data FROM answers")
    files = [path.read_bytes() for path in (service.folder / "truepage-data").glob(f"{FILE_NAME}*")]
    return b"".join([*files, *(gzip.decompress(blob) for (blob,) in compressed)])


async def endless(request):
    reply = web.StreamResponse(headers={"Content-Type": "application/json"})
    await reply.prepare(request)
    await reply.write(b"[")
    while True:
        await reply.write(b"0," * 100)
        await asyncio.sleep(0.05)


@pytest.fixture(scope="module")
def hosts():
    """The site, an API that its pages may call, and a server that they may not."""
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(contextlib.closing(Site())) for _ in range(3)]


@pytest.fixture(scope="module")
def shared_service(hosts, tmp_path_factory):
    site, api, _ = hosts
    settings = {
        "sites": [site.url],
        "logLevel": "debug",
        "origin": {
            "bypass": {"header": "X-Let-In", "value": BYPASS},
            "hosts": {site.url: {"headers": {"Authorization": f"Basic {LOGIN}"}}},
        },
        "render": {"cookies": {"login": COOKIE}, "locale": "en-GB", "allowPrivate": [api.url], "concurrency": 4},
        "changeProbe": {"ratePerSecond": 500, "deployCheck": {"interval": None}},
    }
    with running(tmp_path_factory, **settings) as service:
        yield service


@pytest.fixture
def service(shared_service, hosts):
    """The tests share one service, so each leaves it with its first settings and with no pages."""
    service, settings, logged = shared_service, shared_service.settings, len(shared_service.log)
    yield service
    print(log := service.log[logged:])
    if service.settings != settings:
        service.settings = settings
        service.reconfigure(hangup=True)
    service.pause(False)
    service.settle()
    service.admin("forget", {"urls": [service.url(path) for path in hosts[0].files]})
    for host in hosts:
        host.files.clear()
        host.requests.clear()
    assert "Traceback" not in log


@pytest.fixture
def site(hosts):
    return hosts[0]


@pytest.fixture
def api(hosts):
    return hosts[1]


def test_a_price_is_mended_on_every_page_that_shows_it(site, service):
    kettle, pan = KETTLE | {"id": 3}, {"id": 4, "name": "Steel pan", "cents": 4500}
    site.files |= {
        "/api/items/3": lambda _: data(kettle),
        "/api/items/4": data(pan),
        "/api/items": lambda _: data([kettle, pan]),
        "/graphql": lambda _: data({"data": {"featured": kettle}}),
        "/p/3": showing("/api/items/3"),
        "/p/4": showing("/api/items/4"),
        "/kitchen": app("draw((await get('/api/items')).map(price).join(''))"),
        "/": app("draw(price((await post('/graphql', {query: '{ featured { id name cents } }'})).data.featured))"),
        "/offer": lambda _: page(body=f"<h1>Offer</h1><p>The kettle is ${kettle['cents'] / 100}</p>"),
    }
    paths = ["/p/3", "/kitchen", "/", "/offer"]
    service.render(*paths, "/p/4")
    untouched = copy_of(service, "/p/4")["readAt"]
    assert (service.sweep()["unchanged"], unchecked(service)) == (5, {})

    service.pause()
    kettle["cents"] = 1399
    service.sweep()
    assert [copy_of(service, path)["standing"] for path in paths] == ["wrong"] * 4
    assert not any("19.99" in service.crawl(path).text for path in paths)
    assert finding(service, "/p/3", "/api/")["changes"] == ["`cents` went from 1999 to 1399 in `GET /api/items/3`"]

    service.pause(False)
    service.settle()
    assert [("$13.99" in answer.text, answer.detail) for answer in map(service.crawl, paths)] == [(True, "fresh")] * 4
    assert (service.sweep()["unchanged"], copy_of(service, "/p/4")["readAt"]) == (5, untouched)


def test_a_crawlers_request_checks_a_copy_that_is_due(site, service):
    site.files |= {"/due": showing("/api/due"), "/api/due": data(KETTLE)}
    service.render("/due")
    service.reconfigure(hangup=True, changeProbe={"serveCheck": {"maxAge": "1ms", "wait": "60s"}})
    assert (service.crawl("/due").detail, len(checks(site, "/api/due"))) == ("fresh", 1)
    site.files["/api/due"] = data(KETTLE | {"cents": 1399})
    assert "$13.99" in service.crawl("/due").text


def test_a_huge_slow_or_endless_reply_leaves_only_its_own_page_unchecked(site, api, service):
    troubles = {"huge": data({"text": "x" * 6_000_000}), "slow": data({}, gate=threading.Event()), "endless": endless}
    site.files |= {"/well": showing("/api/well"), "/api/well": data(KETTLE)}
    for name, reply in troubles.items():
        api.files |= {f"/later/{name}": data({}, headers={"Access-Control-Allow-Origin": "*"})}
        site.files |= {
            f"/later/{name}": app(f"await get('{api.url}/later/{name}'); draw('Kettles')"),
            f"/now/{name}": app(f"draw('Pans'); await get('/api/{name}')"),
            f"/api/{name}": reply,
        }
    site.files["/many"] = app("await Promise.all([...Array(200).keys()].map(n => get(`/api/well?n=${n}`))); draw('')")
    service.render("/well", "/many", "/now/huge", *(f"/later/{name}" for name in troubles))
    api.files |= {f"/later/{name}": reply for name, reply in troubles.items()}
    site.files["/api/well"] = data(KETTLE | {"cents": 1399})
    sweep = service.admin("change-probe", {"kind": "sweep"})["id"]

    # These two renders last until their time is up, as the sweep's two calls do.
    service.reconfigure(hangup=True, render={"timeout": "8s"})
    service.render("/now/slow", "/now/endless")
    until(lambda: service.admin(f"change-probe/{sweep}")["endedAt"])
    failed, reasons = failures(service, service.admin(f"change-probe/{sweep}")), unchecked(service)
    assert "/well" not in failed
    assert "too large" in failed["/later/huge"]
    assert "in time" in failed["/later/slow"] and "in time" in failed["/later/endless"]
    assert set(reasons) == {"/many", *(f"/now/{name}" for name in troubles)}
    assert "more than 100 requests" in reasons["/many"] and not checks(site, "/api/well?")
    for name in troubles:
        assert f"GET /api/{name}" in reasons[f"/now/{name}"] and not checks(site, f"/api/{name}")
        assert [service.crawl(f"/{when}/{name}").detail for when in ("now", "later")] == ["fresh"] * 2
    until(lambda: "$13.99" in service.crawl("/well").text)


def test_sockets_streams_and_writes_are_never_repeated_and_what_they_supply_is_unchecked(site, service):
    async def socket(request):
        await (opened := web.WebSocketResponse()).prepare(request)
        await opened.send_json(KETTLE)
        await opened.receive()
        return opened

    def once(source):
        return app(f"{source}.onmessage = event => {{ event.target.close(); draw(price(JSON.parse(event.data))) }}")

    supplied = {
        "/by/socket": once(f"new WebSocket('{site.url.replace('http', 'ws')}/live/socket')"),
        "/by/stream": once("new EventSource('/live/stream')"),
        "/by/write": app("draw(price(await post('/live/quote', {id: 3})))"),
        "/by/mutation": app("draw(price(await post('/live/graphql', {query: 'mutation { quote { cents } }'})))"),
    }
    beside = """
        await post('/live/cart/add', {id: 3});
        await get('/live/track?page=3');
        await get('/live/items/3', {method: 'PUT', body: '{}'});
        navigator.sendBeacon('/live/beacon', '{}');
        draw(price(await get('/api/beside')))
    """
    site.files |= supplied | {
        "/beside": app(beside),
        "/live/socket": socket,
        "/live/stream": Reply(f"data: {json.dumps(KETTLE)}\n\n", type="text/event-stream"),
        **dict.fromkeys(["/live/quote", "/live/graphql", "/api/beside"], data(KETTLE)),
        **dict.fromkeys(["/live/cart/add", "/live/track", "/live/items/3", "/live/beacon"], data({"ok": True})),
    }
    # A render doesn't wait for a socket or a stream by itself.
    service.reconfigure(hangup=True, render={"waitFor": [{"selector": "#app p", "pathPattern": "^/by/"}]})
    service.render(*supplied, "/beside")
    assert all("$19.99" in service.crawl(path).text for path in supplied)
    reasons = unchecked(service)
    assert set(reasons) == set(supplied)
    assert all("stream" in reasons[path] for path in ("/by/socket", "/by/stream"))
    assert all("write" in reasons[path] for path in ("/by/write", "/by/mutation"))

    sweep = service.sweep()
    assert (sweep["unchanged"], failures(service, sweep)) == (1, reasons)
    assert checks(site, "/api/beside") and not checks(site, "/live/")


def test_a_check_asks_as_the_render_did_and_no_secret_leaks(site, api, service):
    token, key = "token-9Wn5Kd2Xh7Qc", "key-6Tb3Mz8Lf4Ry"
    allowed = {"Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "*"}
    api.files |= {"/own": data(KETTLE, headers=allowed), "/moved": data(KETTLE, headers=allowed)}
    site.files |= {
        "/secrets": app(
            f"await get('/api/echo'); await get('/api/moved');"
            f"draw(price(await get('{api.url}/own?api_key={key}', {{headers: {{'X-Shop-Token': '{token}'}}}})))"
        ),
        "/api/echo": lambda request: data([request.headers[name] for name in ("X-Let-In", "Authorization", "Cookie")]),
        "/api/moved": Reply(status=307, headers={"Location": f"{api.url}/moved"}),
    }
    service.render("/secrets")
    assert service.sweep()["unchanged"] == 1

    assert {request.path for request in checks(site)} == {"/secrets", "/api/echo", "/api/moved"}
    for request in checks(site):
        sent = [request.headers[name] for name in ("X-Let-In", "Authorization", "Cookie", "Cache-Control")]
        assert sent == [BYPASS, f"Basic {LOGIN}", f"login={COOKIE}", "no-cache"]
    assert {request.path for request in checks(api)} == {"/own", "/moved"}
    assert not any({"X-Let-In", "Authorization", "Cookie"} & set(map(str.title, one.headers)) for one in checks(api))
    rendered, checked = (request for request in api.asked("/own") if request.method == "GET")
    assert (checked.query["api_key"], checked.headers["X-Shop-Token"]) == (key, token)
    assert checked.headers["User-Agent"] == rendered.headers["User-Agent"]
    assert checked.headers["Accept-Language"].startswith("en-GB")

    # A failure and a change are what get reported, so both are provoked.
    api.files["/own"] = data({}, status=401)
    assert "401" in failures(service, service.sweep())["/secrets"]
    api.files["/own"] = data(KETTLE | {"cents": 1399}, headers=allowed)
    service.sweep()
    until(lambda: "$13.99" in service.crawl("/secrets").text)
    reported = f"{service.log} {service.explain('/secrets')} {service.admin('change-probe')}"
    reported += service.call("/metrics").text
    assert [secret for secret in (BYPASS, COOKIE, LOGIN, PASSWORD, token, key) if secret in reported] == []
    stored = all_that_is_stored(service)
    assert b"/api/echo" in stored
    assert [secret for secret in (BYPASS, COOKIE, LOGIN, PASSWORD) if secret.encode() in stored] == []


def test_a_check_goes_only_where_the_browser_may(hosts, service):
    site, api, outside = hosts
    targets = {"address": outside.url, "name": f"http://localhost:{outside.port}"}
    outside.files["/item"] = api.files["/item"] = data(KETTLE, headers={"Access-Control-Allow-Origin": "*"})
    site.files["/guard/direct"] = showing(f"{api.url}/item")
    for name in targets:
        site.files |= {f"/guard/{name}": showing(f"/api/{name}"), f"/api/{name}": data(KETTLE)}
    service.render(*(paths := [f"/guard/{name}" for name in ("direct", *targets)]))

    for name, target in targets.items():
        site.files[f"/api/{name}"] = Reply(status=302, headers={"Location": f"{target}/item"})
    service.reconfigure(hangup=True, render={"allowPrivate": []})
    assert set(failures(service, service.sweep())) == set(paths)
    assert (outside.requests, checks(api)) == ([], [])
    assert {service.crawl(path).detail for path in paths} == {"fresh"}


@pytest.mark.parametrize(
    "validator, condition, versions",
    [
        ("ETag", "If-None-Match", ['"1"', '"2"']),
        ("Last-Modified", "If-Modified-Since", ["Mon, 05 Jan 2026 10:00:00 GMT", "Tue, 06 Jan 2026 10:00:00 GMT"]),
    ],
    ids=["tag", "date"],
)
def test_a_check_is_conditional_and_304_confirms(site, service, validator, condition, versions):
    def item(version, cents):
        def answer(request):
            statuses.append(304 if request.headers.get(condition) == version else 200)
            return data(KETTLE | {"cents": cents}, status=statuses[-1], headers={validator: version})

        return answer

    path, statuses = f"/{validator}", []
    site.files |= {path: showing(f"/api{path}"), f"/api{path}": item(versions[0], 1999)}
    service.render(path)
    assert [service.sweep()["unchanged"] for _ in range(3)] == [1] * 3
    assert statuses[-2:] == [304, 304]

    site.files[f"/api{path}"] = item(versions[1], 1399)
    service.sweep()
    assert "$13.99" in service.crawl(path).text
    service.settle()
    assert ([service.sweep()["unchanged"] for _ in range(2)], statuses[-1]) == ([1, 1], 304)


def test_an_excluded_request_is_never_repeated(site, service):
    site.files |= {
        "/before": showing("/api/metered/1"),
        "/shows": showing("/api/metered/2"),
        "/ignores": app("await get('/api/metered/flags'); draw(price(await get('/api/free')))"),
        "/api/metered/flags": data({"beta": False}),
        **dict.fromkeys(["/api/metered/1", "/api/metered/2", "/api/free"], data(KETTLE)),
    }
    service.render("/before")
    service.reconfigure(hangup=True, changeProbe={"inputs": {"exclude": ["/api/met*/"]}})
    service.render("/shows", "/ignores")
    failed = failures(service, service.sweep())
    assert checks(site, "/api/free") and not checks(site, "/api/metered")
    assert set(failed) == {"/before", "/shows"} and "changeProbe.inputs.exclude" in unchecked(service)["/shows"]


def test_with_inputs_off_nothing_is_asked_or_recorded(site, service):
    site.files |= {"/on": showing("/api/item"), "/off": showing("/api/item"), "/api/item": data(KETTLE)}
    service.render("/on")
    service.reconfigure(
        hangup=True, changeProbe={"inputs": {"enabled": False}, "serveCheck": {"maxAge": "1ms", "wait": "60s"}}
    )
    service.render("/off")
    site.files["/api/item"] = data(KETTLE | {"cents": 1399})
    assert [("$19.99" in one.text, one.detail) for one in map(service.crawl, ("/on", "/off"))] == [(True, "fresh")] * 2
    assert service.call("change-probe", {"kind": "sweep", "wait": True}).status == 409
    assert (checks(site), copy_of(service, "/off")["inputs"]) == ([], [])


def test_a_hosts_rate_holds_back_only_the_calls_to_that_host(site, host, service):
    metered = host({f"/{n}": data(KETTLE, headers={"Access-Control-Allow-Origin": "*"}) for n in range(3)})
    site.files |= {f"/rate/{n}": showing(f"{metered.url}/{n}") for n in range(3)}
    service.reconfigure(
        hangup=True, render={"allowPrivate": [metered.url]}, changeProbe={"hostRates": {metered.url: 0.001}}
    )
    service.render(*site.files)
    sweep = service.sweep()
    assert (len(checks(metered)), len(checks(site, "/rate/")), sweep["unchanged"], sweep["failed"]) == (1, 3, 1, 2)


def test_a_deploy_with_unhashed_names_is_noticed_until_the_check_is_turned_off(site, service):
    def deploy(slogan):
        script = f"app.innerHTML = `<h1>The page at ${{location.pathname}}</h1><p>{slogan}</p>`"
        site.files["/app.js"] = Reply(script, type="text/javascript", headers={"Cache-Control": "max-age=3600"})

    def all_say(slogan):
        return all(slogan in service.crawl(path).text for path in paths)

    paths = ["/deploy/a", "/deploy/b"]
    site.files |= dict.fromkeys(paths, page(body="<script src=/app.js></script>"))
    site.files["/apart"] = page(body="<h1>A page with no script of the app</h1>")
    deploy("Kettles for all")
    service.reconfigure(hangup=True, changeProbe={"deployCheck": {"interval": "200ms"}})
    service.render(*paths, "/apart")
    apart = copy_of(service, "/apart")["readAt"]
    until(lambda: checks(site, "/app.js"))
    assert all_say("Kettles for all")

    deploy("Pans for all")
    until(lambda: all_say("Pans for all"))
    service.settle()
    assert copy_of(service, "/apart")["readAt"] == apart

    # Once the script has come due and been put off, no check of it is under way.
    service.reconfigure(hangup=True, changeProbe={"deployCheck": {"interval": None}})
    due = "SELECT 1 FROM inputs WHERE request LIKE '%/app.js%' AND due_at < {}"
    until(lambda: not rows(service, due.format(time.time() + 20)))
    site.requests.clear()
    deploy("Whisks for all")
    service.render("/apart")
    assert all_say("Pans for all") and not checks(site, "/app.js")
    service.sweep()
    until(lambda: all_say("Whisks for all"))
