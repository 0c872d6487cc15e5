import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.ports import until
from support.shop import rule
from support.site import Reply, data

NO_CHECKS = {"serveCheck": {"enabled": False}}
EVERY_SERVE = {"serveCheck": {"maxAge": "1ms", "wait": "60s"}}


@pytest.fixture
def stocked(shop, serve):
    def start(probe, rules=None, **settings):
        service = serve(
            shop, changeProbe={"ratePerSecond": 500, "rules": rules or [rule(shop.url)], **probe}, **settings
        )
        service.admin("sitemaps", {"url": f"{shop.url}/sitemap.txt", "wait": True})
        service.settle()
        assert service.sweep()["unchanged"] == 3
        return service

    return start


def test_a_sweep_renders_only_what_is_wrong_and_measures_it(shop, stocked, location):
    service, product = stocked(NO_CHECKS, store=location), shop.products[1]
    product.price, shop.products[2].stock = 12, 0
    for _ in range(5):
        service.crawl(product.path)
    service.pause()
    record = json.loads(service.cli("probe", "--json").stdout)
    assert [record[name] for name in ("probed", "changed", "ignored", "triggered")] == [3, 1, 1, 1]
    explained = service.cli("explain", shop.url + product.path).stdout
    assert '["small", true, 12]' in explained and '["small", "10", null, "InStock"]' in explained
    assert explained.count("(disagree)") == 1
    assert "Costs 10" not in service.crawl(product.path).text
    service.pause(False)
    service.settle()
    assert ("Costs 12" in service.crawl(product.path).text, shop.renders) == (True, 4)
    until(lambda: service.metric("wrong_serves_total", detector="sweep", field="variants:product.offers") == 5)
    assert (service.metric("served_wrong_seconds_count"), service.metric("probes_total", outcome="changed")) == (1, 1)
    assert service.admin("change-probe")["passes"][0] == record and "sweep finished" in service.log


def test_the_first_request_after_a_change_is_right(shop, stocked):
    service, product = stocked(EVERY_SERVE), shop.products[1]
    assert (service.crawl(product.path).detail, shop.renders) == ("fresh", 3)
    product.price = 12
    assert "Costs 12" in service.crawl(product.path).text
    assert service.counted("served_wrong_seconds_count", detector="check") == 1


def test_a_slow_check_is_made_once_and_goes_on_after_the_reply(shop, stocked):
    service, product = stocked({"serveCheck": {"maxAge": "1ms", "wait": "10ms"}}), shop.products[1]
    product.price, asked = 12, len(shop.asked("/api/1"))
    shop.files["/api/1"] = data(product.reply(), gate=(gate := threading.Event()))
    with ThreadPoolExecutor(6) as pool:
        assert {answer.detail for answer in pool.map(service.crawl, [product.path] * 6)} == {"fresh"}
    until(lambda: len(shop.asked("/api/1")) > asked)
    gate.set()
    until(lambda: shop.renders == 4)
    service.settle()
    assert len(shop.asked("/api/1")) == asked + 3, "the check, and the render's own calls before and after it"


def test_a_failed_check_serves_the_copy_and_is_not_repeated(shop, stocked):
    service, asked = stocked(EVERY_SERVE), len(shop.asked("/api/1"))
    shop.files["/api/1"] = Reply(status=500)
    assert [service.crawl(shop.products[1].path).detail for _ in range(3)] == ["fresh"] * 3
    assert len(shop.asked("/api/1")) == asked + 1


def test_with_the_rate_spent_a_reply_does_not_wait(shop, stocked):
    service = stocked({"serveCheck": {"maxAge": "1ms", "wait": "1h"}})
    service.reconfigure(changeProbe={"ratePerSecond": 0.001})
    asked, began = len(shop.asked("/api/")), time.monotonic()
    for product in (*shop.products.values(), shop.products[1], shop.products[1]):
        assert service.crawl(product.path).detail == "fresh"
    # A reply that waited would take 1,000 seconds, so no machine is slow enough to blur the two.
    assert time.monotonic() - began < 60
    assert len(shop.asked("/api/")) - asked <= 2


def test_a_render_behind_a_stale_cdn_is_checked_and_then_held(shop, stocked):
    service, product = stocked(NO_CHECKS), shop.products[1]
    shop.files["/api/1"] = data(product.reply())
    product.price = 12
    service.render(product.path)
    # The queue is idle for a moment, before the render check asks for the second render.
    until(lambda: service.admin("change-probe")["held"])
    assert shop.renders == 5
    assert service.admin("change-probe")["held"] == [
        {"url": shop.url + product.path, "fields": ["variants:product.offers"]}
    ]
    assert service.crawl(product.path).detail == "fresh"


def test_a_verifiable_invalidation_sweeps_and_renders_nothing(shop, stocked):
    service = stocked(NO_CHECKS)
    service.cli("invalidate", "all", "--verifiable")
    sweep = until(lambda: next((run for run in service.admin("change-probe")["passes"][:1] if run["endedAt"]), None))
    assert (sweep["startedBy"], sweep["verified"]) == ("invalidation", 3)
    assert {service.crawl(product.path).detail for product in shop.products.values()} == {"verified"}
    service.settle()
    assert shop.renders == 3


def test_a_document_rule_compares_only_what_scripts_left_alone(shop, stocked):
    placeholder = "<title>Loading</title><script>document.title = 'Drawn'</script>"
    shop.files[shop.products[1].path] = lambda _: Reply(shop.products[1].document() + placeholder)
    service = stocked(NO_CHECKS, [{"label": "own", "pathPattern": "^/p/", "source": "document"}])
    assert (service.sweep()["pageMismatch"], shop.renders) == (0, 3)
    shop.products[1].price = shop.products[2].price = 12
    service.admin("queue", {"paused": True})
    record = service.sweep()
    assert (record["triggered"], record["fieldMismatch"]) == (2, {"own": {"product.offers:product.offers": 2}})


def test_a_pass_needs_checks_and_a_watcher(shop, serve):
    service = serve(shop, roles="serve", changeProbe={"inputs": {"enabled": False}})
    assert "checks are turned off" in service.cli("probe").stderr
    service.reconfigure(changeProbe={"rules": [rule(shop.url)]})
    assert "role `watch`" in service.cli("probe").stderr


def test_a_pass_and_explain_name_the_urls_whose_calls_fail(shop, stocked):
    service, url = stocked(NO_CHECKS), shop.url + shop.products[2].path
    shop.files["/api/2"] = Reply(status=403)
    assert service.sweep()["failedUrls"] == {url: "it answered 403"}
    assert f"{url}: it answered 403" in service.cli("probe").stdout
    assert "call fails" in service.cli("explain", url).stdout
