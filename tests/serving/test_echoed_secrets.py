"""A site that echoes its request's headers shows no secret to a crawler."""

import gzip
import http.client
import json

import pytest
from support.ports import until
from support.site import Reply

SECRET = "k3y/9f+Zq&7w"
ORIGIN = {"bypass": {"header": "X-Let-In", "value": SECRET}}


def echo(status=200):
    return lambda request: Reply(
        f"<h1>Kettles</h1><pre>{json.dumps(dict(request.headers))}</pre>",
        status,
        headers={"Link": f"</a?key={request.headers['X-Let-In']}>; rel=next"},
    )


def assert_masked(answer):
    assert "Kettles" in answer.text and "rel=next" in answer.headers["Link"]
    assert "k3y" not in f"{answer.headers}{answer.text}"


@pytest.mark.parametrize(("status", "kind"), [(200, "raw"), (404, "negative")])
def test_a_copy_of_the_origins_reply_holds_no_secret(status, kind, host, serve):
    route = {"label": "shop", "pathPattern": "^/", "onMiss": "origin", "rawCache": True, "negativeCache": True}
    service = serve(host({"/item": echo(status)}), roles="serve", origin=ORIGIN, ingress={"routes": [route]})
    until(lambda: service.crawl("/item").detail == kind)
    assert_masked(service.crawl("/item"))


def test_a_proxied_reply_holds_no_secret(host, serve):
    def zipped(request):
        reply = echo()(request)
        body = reply.body.encode() + b" " * 300_000
        cut = body.index(b"k3y") + 4
        members = gzip.compress(body[:cut]) + gzip.compress(body[cut:])
        return Reply(members, headers=reply.headers | {"Content-Encoding": "gzip"})

    def ranged(request):
        return Reply(SECRET[:5], 206) if "Range" in request.headers else echo()(request)

    files = {
        "/item": echo(),
        "/api/plain": echo(),
        "/api/zipped": zipped,
        "/api/ranged": ranged,
        "/api/film": Reply("part", 206, "video/mp4"),
        "/api/padded": Reply(gzip.compress(b"Kettles") + b"\n", headers={"Content-Encoding": "gzip"}),
        "/api/cut": Reply(gzip.compress(b"Kettles")[:-4], headers={"Content-Encoding": "gzip"}),
    }
    site, route = host(files), {"label": "api", "pathPattern": "^/api/", "mode": "passthrough"}
    service = serve(site, roles="serve", origin=ORIGIN, ingress={"routes": [route]})
    for path in ("/item", "/api/plain", "/api/zipped", "/api/ranged"):
        assert_masked(service.crawl(path, Range="bytes=0-4", Accept_Encoding="br, gzip"))
    assert {request.headers["Accept-Encoding"] for request in site.requests} == {"gzip"}
    assert service.crawl("/api/zipped").text.endswith("</pre>" + " " * 300_000)
    assert "k3y" not in service.crawl("/api/plain", "HEAD").headers["Link"]
    assert service.crawl("/api/film", Range="bytes=0-3").status == 206
    assert service.crawl("/api/padded").text == "Kettles"
    with pytest.raises((http.client.HTTPException, ConnectionError)):
        service.crawl("/api/cut")
