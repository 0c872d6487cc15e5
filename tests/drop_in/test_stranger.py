"""What truepage fetches goes to anyone who claims to be a crawler, so the application must not take it for local."""

from ipaddress import ip_address

import pytest
from support import edges
from support.rig import SITE, router_for
from support.service import GOOGLEBOT, ask
from support.site import PRODUCT, Reply, page

from truepage.origin.client import headers_for, user_agent

BOT = {"User-Agent": GOOGLEBOT}
ONLY_LOCAL = {
    "nginx": "location /inside { allow 127.0.0.1; deny all; if ($truepage_own) { return 403; } return 204; }",
    "caddy": "@local {\nremote_ip 127.0.0.1\nnot header User-Agent *(truepage)*\n}\n"
    "handle /inside {\nrespond @local 204\nrespond 403\n}",
    "apache": "<Location /inside>\nRequire local\n</Location>",
}
"""Each web server's own rule that keeps /inside for local addresses."""


def addresses(stack, path):
    """All that the application could take for the client's. The middleware's applications report X-Peer."""
    requests = stack.site.asked(path)
    assert requests and all(request.headers.get("X-Forwarded-For") for request in requests), path
    names = ("X-Forwarded-For", "X-Real-IP", "X-Peer")
    values = [value for request in requests for name in names for value in request.headers.getall(name, ())]
    return {ip_address(hop.strip()) for value in values if value for hop in value.split(",")}


def from_a_stranger(stack, path):
    return all(address.is_global for address in addresses(stack, path))


@pytest.fixture(scope="module", params=[*ONLY_LOCAL, "express", "asgi", "wsgi"])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def port(stack, tmp_path_factory, name):
    folder, rules = tmp_path_factory.mktemp(name), {"rules": ONLY_LOCAL[name]} if name in ONLY_LOCAL else {}
    with getattr(edges, name)(folder, stack.ports[name], stack.service.port, stack.site.port, stack.token, **rules):
        yield stack.ports[name]


def test_a_render_s_requests_are_a_stranger_s(stack, port, name):
    """Only the web servers have an address rule of their own, and pass a WebSocket on."""
    socket = f"new Promise(done => new WebSocket(`ws://${{location.host}}/live/{name}`).onerror = done)"
    stack.site.files[f"/private/{name}"] = page(
        f"""prerenderReady = false;
        Promise.all([fetch('/inside'), fetch('/data/{name}'), {socket * (name in ONLY_LOCAL)}]).then(([inside]) => {{
            app.innerHTML = `<h1>Got ${{inside.status}}</h1>`;
            prerenderReady = true;
        }})""",
        head=PRODUCT,
    )
    reply = ask(port, f"/private/{name}", headers=BOT)
    assert reply.detail == "render"
    assert from_a_stranger(stack, f"/private/{name}") and from_a_stranger(stack, f"/data/{name}")
    if name in ONLY_LOCAL:
        assert from_a_stranger(stack, f"/live/{name}")
        assert ask(port, "/inside").status in (200, 204) and "<h1>Got 403</h1>" in reply.text


def test_a_passthrough_request_is_a_stranger_s(stack, port, name):
    claimed = {"X-Forwarded-For": "127.0.0.1", "X-Real-IP": "127.0.0.1"}
    assert ask(port, f"/passed/{name}", headers=BOT | claimed).detail == "origin"
    assert from_a_stranger(stack, f"/passed/{name}")


def test_a_proxied_miss_is_a_stranger_s(stack, port, name):
    stack.site.files[f"/broken/{name}"] = Reply("", 400)
    assert ask(port, f"/broken/{name}", headers=BOT).detail == "origin"
    assert from_a_stranger(stack, f"/broken/{name}")


def test_whose_address_is_replaced(stack, port, name):
    for case, headers, replaced in [
        ("balanced", {"X-Prerender": "1", "X-Forwarded-For": "192.88.99.1, 172.17.0.2, fd00::1"}, True),
        # A WebSocket's handshake has only the user agent to be known by.
        ("socket", {"User-Agent": user_agent("desktop")}, True),
        ("local", {"X-Forwarded-For": "10.0.0.7"}, False),
        ("outsider", {"X-Prerender": "1", "X-Forwarded-For": "192.88.99.1, 203.0.113.9"}, False),
    ]:
        ask(port, f"/{case}/{name}", headers=headers)
        assert (addresses(stack, f"/{case}/{name}") == {ip_address("192.88.99.1")}) is replaced, case


def test_a_path_that_the_edge_and_a_browser_read_differently_stays_with_the_site(stack, port, name):
    for target in ("/admin//../users", "/admin//%2E%2e/users"):
        assert ask(port, target, headers=BOT).detail == "", target
    ask(port, f"/passed\\backslash-{name}", headers=BOT)
    assert not stack.site.asked(f"/passed/backslash-{name}")
    assert ask(port, "/passed/a..b?up=/../", headers=BOT).detail == "origin"


def test_traefik_names_the_stranger_but_adds_the_real_address(stack, tmp_path):
    port = stack.ports["traefik"]
    with edges.traefik(tmp_path, port, stack.service.port, stack.site.port, stack.token):
        ask(port, "/passed/traefik", headers=BOT | {"X-Forwarded-For": "127.0.0.1", "X-Real-IP": "127.0.0.1"})
    [request] = stack.site.asked("/passed/traefik")
    told = request.headers["X-Real-IP"], request.headers["X-Forwarded-For"]
    assert told == ("192.88.99.1", "192.88.99.1, 127.0.0.1")


def test_an_application_with_no_recipe_is_told_too(stack):
    stack.service.crawl("/passed/direct", X_Prerender_Token=stack.token, X_Real_IP="127.0.0.1")
    assert from_a_stranger(stack, "/passed/direct")


def test_a_configured_address_is_sent_instead():
    settings = router_for(origin={"hosts": {SITE: {"headers": {"x-real-ip": "203.0.113.9"}}}}).settings
    assert [value for name, value in headers_for(settings, SITE).items() if name.lower() == "x-real-ip"] == [
        "203.0.113.9"
    ]
