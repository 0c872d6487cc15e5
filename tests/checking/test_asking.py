"""The probe's calls, over real HTTP."""

import asyncio
import gzip
import json
import time

import aiohttp
import pytest
from support.rig import router_for
from support.shop import Product, rule
from support.site import FOREVER, Reply, data

from truepage.checking.rules import probe
from truepage.checking.rules.probe import BatchProber, HttpProber, call_for
from truepage.origin.client import CHECK_HEADERS, OriginClient


@pytest.fixture
async def prober():
    async with OriginClient() as client:
        yield HttpProber(client, time.time)


def asks(site, paths, settings=None, **changes):
    router = router_for(sites=[site.url], changeProbe={"rules": [rule(site.url, **changes)]}, **settings or {})
    return router, [
        (address, router.rule_for(address)) for address in (router.locate(site.url + path) for path in paths)
    ]


async def ask(prober, site, settings=None, **changes):
    router, [(address, owner)] = asks(site, ["/p/1/kettle"], settings, **changes)
    return await prober.ask(router, address, owner, call_for(owner, address))


@pytest.mark.parametrize(
    ("reply", "said", "struggling"),
    [
        (Reply(status=404), "it answered 404", False),
        (Reply(status=302, headers={"Location": "/elsewhere"}), "no redirect is followed", False),
        (Reply("<!doctype html>"), "HTML, not JSON", False),
        (data({"moved": Product(1).reply()}), "every slot is null", False),
        (data({"title": "x" * 6_000_000}), "limit of 5 MiB", False),
        (Reply(gzip.compress(b" " * 50_000_000), headers={"Content-Encoding": "gzip"}), "limit of 5 MiB", False),
        (Reply(status=503), "it answered 503", True),
        (Reply(delay=FOREVER), "did not answer in time", True),
    ],
    ids=range(8),
)
async def test_a_bad_reply_is_a_failure(host, prober, monkeypatch, reply, said, struggling):
    monkeypatch.setattr(probe, "_IN_ALL", aiohttp.ClientTimeout(0.2 if reply.delay else 60))
    site = host({"/api/1": reply})
    seen = await ask(prober, site)
    assert (said in seen.error, seen.struggling, seen.values, len(site.asked("/elsewhere"))) == (
        True,
        struggling,
        {},
        0,
    )


@pytest.mark.parametrize(("body", "literal"), [("SOLD_OUT", "sold out"), ("no such route", None)])
async def test_a_status_signal(host, prober, body, literal):
    signals = [{"status": 404, "contains": "SOLD_OUT", "signal": "sold out"}]
    seen = await ask(prober, host({"/api/1": Reply(body, 404)}), statusSignals=signals)
    assert (seen.literal, bool(seen.error)) == (literal, not literal)


async def test_graphql_by_post_with_no_bypass_secret_for_another_host(host, prober):
    async def graphql(request):
        return data({"title": json.loads(await request.content.read())["variables"]["id"]})

    api = host({"/graphql": graphql})
    request = {"urlTemplate": f"{api.url}/graphql", "headers": {"X-Key": "k"}, "body": {"variables": {"id": "$1"}}}
    seen = await ask(prober, host(), {"origin": {"bypass": {"header": "X-In", "value": "s3cret"}}}, request=request)
    [sent] = api.requests
    assert (seen.values["title"], sent.method, sent.headers["X-Key"], sent.content_type) == (
        '"1"',
        "POST",
        "k",
        "application/json",
    )
    assert "X-In" not in sent.headers


async def test_urls_that_make_the_same_request_share_one_call_within_a_pass(shop, prober):
    router, spellings = asks(shop, [f"/p/{n % 2 + 1}/{n}" for n in range(12)])
    calls = BatchProber(prober)
    shares = [spellings[:4], spellings[4:]]
    assert [len(seen) for seen in await asyncio.gather(*(calls.probe(router, share, 0, 1.0) for share in shares))] == [
        4,
        8,
    ]
    assert len(shop.requests) == 2
    await calls.probe(router, spellings, 0, 2.0)
    assert len(shop.requests) == 4


async def test_retry_after_ends_a_share_early(host, prober):
    site = host({f"/api/{n}": Reply(status=429, headers={"Retry-After": "30"}) for n in range(200)})
    router, everything = asks(site, [f"/p/{n}/x" for n in range(200)])
    results = await BatchProber(prober).probe(router, everything, 0, 1.0)
    assert len(site.requests) == len(results) <= 48 and results[0].observation.retry_after == 30


@pytest.mark.parametrize(
    ("reply", "gone"),
    [(Reply(status=404), True), (Reply(status=410), True), (data({"title": None}), True), (Reply(status=403), False)],
)
async def test_which_failures_say_that_there_is_no_such_thing(reply, gone, prober, host):
    assert (await ask(prober, host({"/api/1": reply}))).gone is gone


async def test_a_check_asks_past_caches_and_is_dated_back_by_one_that_answers_anyway(prober, host):
    site = host({"/api/1": data(Product(1).reply(), headers={"Age": "300"})})
    seen = await ask(prober, site)
    assert (seen.age, seen.answered_at - seen.asked_at >= 300) == (300, True)
    assert [site.requests[0].headers[name] for name in ("Cache-Control", "X-Truepage-Check")] == ["no-cache", "1"]


async def test_so_does_a_document_rules(prober, host):
    site = host({"/p/1/kettle": Reply(Product(1).document(), headers={"Age": "7"})})
    seen = await ask(prober, site, source="document", request=None, extract={}, pageCheck={})
    assert (seen.age, *(site.requests[0].headers[name] for name in CHECK_HEADERS)) == (7, "no-cache", "1")
