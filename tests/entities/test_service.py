import asyncio
import gzip
import http.client
import os
import threading

import pytest
from aiohttp import web
from support.ports import until
from support.shop import armed, rule
from support.site import Reply

JUNK = "/p/1/junk"


@pytest.fixture
def stocked(shop, serve):
    def start(**settings):
        service = serve(shop, **settings)
        service.admin("sitemaps", {"url": f"{shop.url}/sitemap.txt", "wait": True})
        service.settle()
        return service

    return start


def test_a_spelling_gets_the_canonicals_render_and_follows_a_rename(shop, stocked, location):
    checks = {"rules": [rule(shop.url)], "serveCheck": {"wait": "60s"}}
    service, product = stocked(store=location, changeProbe=checks, **armed()), shop.products[1]
    own, asked = service.crawl(product.path), len(shop.requests)
    answer = service.crawl(JUNK)
    assert (answer.detail, answer.body, answer.headers["ETag"]) == ("entity", own.body, own.headers["ETag"])
    assert service.crawl(JUNK, If_None_Match=own.headers["ETag"]).status == 304
    assert (len(shop.requests), service.admin("overview")["targets"]) == (asked, 3)
    assert service.explain(JUNK)["answers"]["desktop"]["detail"] == "entity"
    until(lambda: service.metric("entity_serve_seconds_count", outcome="served") == 2)

    service.reconfigure(changeProbe={"serveCheck": {"maxAge": "1ms"}})
    product.slug = "urn"
    until(lambda: service.crawl(JUNK).detail == "origin")
    service.settle()
    answer = service.crawl(JUNK)
    assert (answer.detail, 'href="/p/1/urn"' in answer.text) == ("entity", True)
    assert service.counted("canonical_adopt_total", outcome="adopted", observer="check") == 1
    assert service.admin("overview")["targets"] == 4


def test_a_gated_miss_falls_back_and_makes_no_target(shop, stocked):
    service = stocked(**armed({"onMiss": "render", "entityServe": False}))
    assert (service.crawl(JUNK).detail, service.explain(JUNK)["target"]) == ("origin", None)
    assert (
        service.counted("entity_gate_total", outcome="gated") == service.counted("fallbacks_total", reason="gated") == 1
    )


@pytest.fixture
def tapped(shop, stocked):
    """A service that proxies product 1's spellings, whose slug is now `urn`."""

    def start(route=None):
        service = stocked(**armed(route))
        service.pause()
        service.changed(shop.products[1].path)
        shop.products[1].slug = "urn"
        return service

    return start


def filler(size):
    return f"<!--{os.urandom(size // 2).hex()}-->"


def test_the_tap_reads_the_start_of_any_body_and_changes_none(shop, tapped):
    service, document = tapped(), shop.products[1].document()
    bodies = {"small": document, "large": document + filler(4_000_000), "late": filler(140_000) + document}
    for name, text in bodies.items():
        for encoding, body in [("identity", text.encode()), ("gzip", gzip.compress(text.encode(), 1))]:
            shop.files[f"/p/1/{name}-{encoding}"] = Reply(body, headers={"Content-Encoding": encoding})
            assert service.crawl(f"/p/1/{name}-{encoding}").body == body
    service.crawl(JUNK, "HEAD")
    service.crawl(f"{JUNK}?size=1")
    until(lambda: service.metric("captures_total", kind="tap", outcome="taken") == 6)
    assert (service.metric("captures_total"), service.metric("entity_canonical_total", observer="origin")) == (6, 4)
    assert service.metric("canonical_adopt_total", outcome="adopted", observer="origin") == 1


def test_the_tap_and_a_raw_capture_share_one_reply(shop, tapped):
    service = tapped({"rawCache": True})
    assert service.crawl(JUNK).text == shop.products[1].document()
    until(lambda: service.metric("captures_total", outcome="taken") == 2)
    assert (service.crawl(JUNK).detail, service.explain(JUNK)["entity"]["canonical"]) == ("raw", f"{shop.url}/p/1/urn")


def test_a_stalled_origin_delays_no_byte_and_pins_nothing_once_crawlers_leave(shop, tapped):
    service, start, cancelled = tapped({"rawCache": True}), shop.products[1].document().encode(), threading.Semaphore(0)

    async def stall(request):
        reply = web.StreamResponse(headers={"Content-Type": "text/html"})
        await reply.prepare(request)
        await reply.write(start)
        try:
            await asyncio.sleep(3600)
        finally:
            cancelled.release()

    crawlers = []
    for n in range(34):
        shop.files[f"/p/1/stalled-{n}"] = stall
        crawler = http.client.HTTPConnection("127.0.0.1", service.port, timeout=20)
        crawler.request("GET", f"/p/1/stalled-{n}")
        crawlers += [reply := crawler.getresponse(), crawler]
        assert reply.read(len(start)) == start
    until(lambda: service.metric("captures_total", kind="tap", outcome="busy") == 2)
    for crawler in crawlers:
        crawler.close()
    assert all(cancelled.acquire(timeout=20) for _ in range(34))
    until(lambda: service.metric("captures_total", outcome="incomplete") == 64)
    service.crawl(JUNK)
    assert service.counted("canonical_adopt_total", outcome="adopted", observer="origin") == 1
