import asyncio
import contextlib
import gzip
import http.client
import socket
import threading

import pytest
from aiohttp import web
from support.shared_service import running
from support.site import Reply, Site

SETTINGS = {
    "origin": {"bypass": {"header": "X-Let-In", "value": "s3cret"}},
    "ingress": {"token": "t0ken", "routes": [{"label": "api", "pathPattern": "^/api/", "mode": "passthrough"}]},
}
TOKEN = {"X_Prerender_Token": "t0ken"}
PERSONAL = {"Cookie": "user=1", "Authorization": "Basic eDp5", "If_None_Match": '"1"', "Range": "bytes=0-1"}
CACHEABLE = {"Set-Cookie": "a=1", "Cache-Control": "public, max-age=600"}


@pytest.fixture(scope="module")
def shared_site():
    with contextlib.closing(Site()) as site:
        yield site


@pytest.fixture
def site(shared_site):
    shared_site.files.clear()
    shared_site.requests.clear()
    return shared_site


@pytest.fixture(scope="module")
def service(shared_site, tmp_path_factory):
    with running(tmp_path_factory, [shared_site.url], "serve", **SETTINGS) as service:
        yield service


def test_on_a_prerender_route_nothing_of_the_crawlers_is_sent_on(site, service):
    site.files["/item"] = Reply("shell", headers=CACHEABLE)
    answer = service.crawl("/item?utm_source=x&a=%2F", **TOKEN, **PERSONAL)
    [sent] = site.requests
    assert (sent.raw_path, sent.headers["X-Let-In"], sent.headers["X-Prerender"]) == ("/item?a=%2F", "s3cret", "1")
    assert not [name for name in (*PERSONAL, *TOKEN) if name.replace("_", "-") in sent.headers]
    assert "Prerender" in sent.headers["User-Agent"] and "Googlebot" not in sent.headers["User-Agent"]
    assert (answer.headers.get_all("Cache-Control"), answer.headers["Set-Cookie"]) == (["private, no-cache"], None)


def test_passthrough_is_untouched_and_stores_nothing(site, service):
    zipped = gzip.compress(b"<h1>Hello</h1>")
    site.files["/api/a"] = Reply(zipped, headers={"Content-Encoding": "gzip", **CACHEABLE})
    targets = service.admin("overview")["targets"]
    answer = service.crawl("/api/a?utm_source=x", X_HTTP_Method_Override="DELETE", **TOKEN, **PERSONAL)
    [sent] = site.requests
    assert (sent.raw_path, sent.headers["Cookie"], sent.headers["If-None-Match"]) == (
        "/api/a?utm_source=x",
        "user=1",
        '"1"',
    )
    assert "X-Prerender-Token" not in sent.headers and "X-HTTP-Method-Override" not in sent.headers
    assert gzip.decompress(answer.body) == gzip.decompress(zipped)
    assert {name: answer.headers[name] for name in CACHEABLE} == CACHEABLE
    assert service.admin("overview")["targets"] == targets


@pytest.mark.parametrize("chunked", [False, True])
def test_a_post_is_streamed_on_without_the_secret(site, service, chunked):
    async def echo(request):
        return Reply(await request.content.read(), 201)

    site.files["/form"], body = echo, b"x" * 3_000_000
    answer = service.crawl("/form", "POST", body=iter([body]) if chunked else body, **TOKEN)
    assert (answer.status, answer.body == body) == (201, True)
    assert "X-Let-In" not in site.requests[0].headers and site.requests[0].headers["X-Prerender"] == "1"


def test_connect_to_keeps_the_host_and_adds_its_headers(host, serve):
    site = host({"/item": Reply("behind the CDN")})
    hosts = {"http://www.shop.test": {"connectTo": f"127.0.0.1:{site.port}", "headers": {"X-Stage": "blue"}}}
    service = serve(site, roles="serve", sites=["http://www.shop.test"], origin={"hosts": hosts})
    assert service.crawl("/item").text == "behind the CDN"
    assert (site.requests[0].headers["Host"], site.requests[0].headers["X-Stage"]) == ("www.shop.test", "blue")


def test_a_redirect_is_relayed_not_followed(site, service, host):
    stranger = host()
    site.files["/item"] = Reply(status=302, headers={"Location": stranger.url})
    assert service.crawl("/item", **TOKEN).headers["Location"] == stranger.url
    assert stranger.requests == []


def streaming(then):
    async def answer(request):
        reply = web.StreamResponse()
        await reply.prepare(request)
        await reply.write(b"first part")
        await then(request)
        return reply

    return answer


@pytest.mark.parametrize(("method", "body"), [("GET", None), ("POST", b"a=1")])
def test_a_reply_streams_and_ends_when_the_crawler_leaves(host, serve, method, body):
    cancelled = threading.Event()

    async def stall(_):
        try:
            await asyncio.sleep(3600)
        finally:
            cancelled.set()

    site = host({"/item": streaming(stall)})
    crawler = http.client.HTTPConnection("127.0.0.1", serve(site, roles="serve").port, timeout=20)
    crawler.request(method, "/item", body)
    reply = crawler.getresponse()
    assert reply.read(10) == b"first part"
    reply.close()
    crawler.close()
    assert cancelled.wait(20)


def test_a_reply_that_breaks_off_never_looks_whole(host, serve):
    async def hang_up(request):
        await asyncio.sleep(0.2)
        request.transport.abort()

    service = serve(host({"/item": streaming(hang_up)}), roles="serve")
    with pytest.raises((http.client.HTTPException, ConnectionError)):
        service.crawl("/item")
    assert service.counted("proxy_errors_total") == 1


def exchange(port, head):
    with socket.create_connection(("127.0.0.1", port), 20) as connection:
        connection.sendall(head.replace("\n", "\r\n").encode() + b"\r\n")
        reply = http.client.HTTPResponse(connection)
        reply.begin()
        return reply


@pytest.mark.parametrize("path", ["/api/a", "/item"])
def test_a_reply_loses_the_headers_that_connection_names(site, service, path):
    sent = [("Connection", "X-One,\tx-two"), ("Connection", "X-Three"), ("Link", "</a>"), ("Link", "</b>")]
    hops = ["X-One", "X-Two", "X-Three", "Proxy-Connection"]
    site.files[path] = lambda _: web.Response(headers=[*sent, *((name, "1") for name in hops)])
    answer = service.crawl(path, **TOKEN)
    assert ([name for name in hops if name in answer.headers], answer.headers.get_all("Link")) == ([], ["</a>", "</b>"])


def test_a_request_loses_the_headers_that_connection_names_and_keeps_repeated_ones(site, service):
    site.files["/api/a"] = Reply()
    exchange(
        service.port,
        "GET /api/a HTTP/1.1\nHost: a\nX-Prerender-Token: t0ken\nConnection: X-One,\tx-two\nConnection: X-Three\n"
        "X-One: 1\nX-Two: 2\nX-Three: 3\nX-Tag: a\nCookie: a=1\nx-tag: b\nCookie: b=2\nX-TAG: c\n",
    )
    sent = site.requests[0].headers
    assert [name for name in ("X-One", "X-Two", "X-Three") if name in sent] == []
    assert (sent.getall("X-Tag"), sent.getall("Cookie")) == (["a", "b", "c"], ["a=1", "b=2"])


def test_a_list_on_several_lines_is_read_as_one(site, service):
    site.files["/item"] = Reply()
    reply = exchange(
        service.port,
        f"GET /item HTTP/1.1\nHost: a\nX-Forwarded-Host: 127.0.0.1:{site.port}\nX-Forwarded-Host: proxy.internal\n"
        "X-Prerender-Token: t0ken\nAccept-Encoding: gzip\nAccept-Encoding: br\n",
    )
    assert (reply.status, site.requests[0].headers["Accept-Encoding"]) == (200, "gzip")
