"""Hits go on, in bounded memory, while sites hang and clients stall."""

import base64
import contextlib
import random
import resource
import select
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import service as services
from support.ports import until
from support.service import GOOGLEBOT, TOKEN
from support.shop import Shop, rule
from support.site import FOREVER, Reply, page

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells how a connection is doing")

PATIENCE = 15
"""Less than any time-out that would free a connection, so a test can't pass by waiting for one."""


@pytest.fixture
def ulimit(monkeypatch):
    """ulimit(options) is for the services that are started afterwards."""

    def limit(options):
        monkeypatch.setattr(services, "COMMAND", ["sh", "-c", f'ulimit {options}; exec "$@"', "sh", *services.COMMAND])

    return limit


@pytest.fixture
def crowd(serve):
    """crowd(port, requests) opens a connection for each, sends it and reads nothing. They close before the service."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 4096), limits[1]))
    with contextlib.ExitStack() as stack:

        def connect(port, request):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", port), PATIENCE))
            with contextlib.suppress(ConnectionError):
                connection.sendall(request)
            return connection

        yield lambda port, requests: [connect(port, request) for request in requests]
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def get(target, encoding="gzip"):
    return (
        f"GET /{target} HTTP/1.1\r\nHost: a\r\nUser-Agent: {GOOGLEBOT}\r\nAccept-Encoding: {encoding}\r\n\r\n".encode()
    )


def post(target, promised=100, sent=1, header="Accept: */*"):
    return (
        f"POST /{target} HTTP/1.1\r\nHost: a\r\n{header}\r\nContent-Length: {promised}\r\n\r\n".encode() + b" " * sent
    )


def reply_to(port, request):
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as connection:
        connection.sendall(request)
        return connection.recv(65536)


def how_many(connections, event):
    poll = select.poll()
    for connection in connections:
        poll.register(connection, event)
    return len(poll.poll(0))


def memory(process):
    used = process.memory_info()
    return used.rss - used.shared


def test_a_soft_limit_on_open_files_is_raised(host, serve, ulimit):
    ulimit("-Sn 1024")
    serving = serve(host(), roles="serve").child("serving_process")
    assert serving.rlimit(resource.RLIMIT_NOFILE)[0] > 1024


def test_a_hanging_site_leaves_room_for_hits_and_for_a_healthy_site(host, serve, ulimit, crowd):
    hanging, healthy = host({"/item": page(), "/slow": Reply(delay=FOREVER)}), host({"/api": Reply("well")})
    ulimit("-n 1024")
    routes = [{"label": "proxied", "pathPattern": "^/(slow|api)", "onMiss": "origin"}]
    service = serve(hanging, sites=[hanging.url, healthy.url], ingress={"routes": routes})
    service.render("/item")
    misses = crowd(service.port, [get(f"{hanging.url}/slow?{n}") for n in range(1100)])
    assert b"detail=fresh" in reply_to(service.port, get(f"{hanging.url}/item"))
    assert reply_to(service.port, get(f"{healthy.url}/api")).startswith(b"HTTP/1.1 200")
    assert misses[-1].recv(65536).startswith(b"HTTP/1.1 504")
    assert "already waiting for it" in service.crawl("/slow").text
    for connection in misses:
        connection.close()
    until(lambda: service.crawl("/api").status == 404, PATIENCE)


def test_crawlers_that_wait_for_a_render_leave_room_for_hits(host, serve, ulimit, crowd):
    site = host({"/item": page(), "/slow": Reply(delay=FOREVER)})
    ulimit("-n 1024")
    service = serve(site, ingress={"fallback": "unavailable"})
    service.render("/item")
    waiting = crowd(service.port, [get(f"{site.url}/slow")] * 1100)
    assert b"detail=fresh" in reply_to(service.port, get(f"{site.url}/item"))
    assert b"too-many-waiting" in waiting[-1].recv(65536)
    site.close()


def test_checks_that_hang_take_only_their_share_of_the_open_files(serve, ulimit):
    with contextlib.closing(Shop(12)) as shop:
        probe = {"ratePerSecond": 500, "rules": [rule(shop.url)], "serveCheck": {"enabled": False}}
        stocked = serve(shop, changeProbe=probe)
        stocked.stock()
        stocked.stop()
        ulimit("-n 128")
        probe["serveCheck"] = {"enabled": True, "maxAge": "1ms", "wait": "1s"}
        service = serve(shop, roles="serve", store=str(stocked.folder / "truepage-data"), changeProbe=probe)
        shop.find, shop.requests = lambda _: Reply(delay=FOREVER), []
        paths = [product.path for product in shop.products.values()]
        with ThreadPoolExecutor(len(paths)) as pool:
            for _ in range(3):
                assert {answer.status for answer in pool.map(service.crawl, paths)} == {200}
        assert until(lambda: len(shop.requests)) <= 128 // 16


@pytest.mark.parametrize(
    "stalled",
    [b"", b"GET /item HTT", get("healthz"), post("render"), post("recache"), post("form")],
    ids=["silent", "half a head", "kept alive", "render", "management", "proxied"],
)
def test_stalled_connections_make_way(host, serve, ulimit, crowd, stalled):
    site = host({"/item": Reply("well"), "/form": Reply(delay=FOREVER), "/slow": Reply(delay=FOREVER)})
    ulimit("-n 1024")
    service = serve(site, roles="serve", ingress={"token": "t0ken"})
    signed = b"Host: a\r\nX-Prerender-Token: t0ken"
    [patient] = crowd(service.port, [get("slow").replace(b"Host: a", signed)])
    until(lambda: site.asked("/slow"))
    crowd(service.port, [stalled.replace(b"Host: a", signed)] * 1100)
    assert reply_to(service.port, get("item").replace(b"Host: a", signed)).startswith(b"HTTP/1.1 200")
    assert not how_many([patient], select.POLLIN)


@pytest.mark.parametrize("stalled", [b"", post("sign-in")], ids=["silent", "unfinished body"])
def test_stalled_connections_make_way_on_the_admin_port(host, serve, ulimit, crowd, stalled):
    ulimit("-n 1024")
    service = serve(host(), roles="serve")
    crowd(service.admin_port, [stalled] * 1100)
    assert reply_to(service.admin_port, get("readyz")).startswith(b"HTTP/1.1 200")


def test_unfinished_bodies_hold_bounded_memory(host, serve, crowd):
    service = serve(host(), roles="serve", ingress={"token": "t0ken"})
    for port, process, request, count in [
        (service.port, service.child("serving_process"), post("recache", 4_000_001, 4_000_000), 100),
        (service.admin_port, service.child("serving_process").parent(), post("sign-in", 999_999, 999_000), 400),
    ]:
        before, connections = memory(process), crowd(port, [request] * count)
        assert connections[0].recv(65536).startswith(b"HTTP/1.1 408")
        assert memory(process) - before < 250e6
    assert service.admin("revalidate", {"urls": [service.url("/item")]})


def test_an_admin_call_that_breaks_off_is_not_carried_out(host, serve):
    service, body = serve(host(), roles="serve"), b'{"paused": true}'
    with socket.create_connection(("127.0.0.1", service.admin_port), PATIENCE) as connection:
        connection.sendall(post("prerender_admin/queue", 100, 0, f"Authorization: Bearer {TOKEN}") + body)
        service.admin("overview")
        connection.shutdown(socket.SHUT_WR)
        connection.recv(65536)
    assert not any(service.admin("overview")["queue"]["paused"] for _ in range(5))


@pytest.mark.parametrize("encoding", ["gzip", "identity"])
def test_crawlers_that_stop_reading_hold_bounded_memory(host, serve, crowd, encoding):
    noise = base64.b64encode(random.Random(1).randbytes(9_000_000)).decode()
    site = host({"/item": page(body=f"<h1>Large</h1><p hidden>{noise}</p>")})
    service = serve(site)
    service.render("/item")
    serving, whole = service.child("serving_process"), service.crawl("/item", Accept_Encoding=encoding)
    assert (whole.detail, noise in whole.text, int(whole.headers["Content-Length"])) == ("fresh", True, len(whole.body))
    head = service.crawl("/item", "HEAD", Accept_Encoding=encoding)
    assert (head.body, int(head.headers["Content-Length"])) == (b"", len(whole.body))

    before, stalled = memory(serving), crowd(service.port, [get(f"{site.url}/item", encoding)] * 80)
    until(lambda: how_many(stalled, select.POLLIN) == 80)
    assert memory(serving) - before < 200e6
    assert service.crawl("/item", Accept_Encoding=encoding).body == whole.body
    until(lambda: how_many(stalled, select.POLLHUP) >= 30, PATIENCE)
