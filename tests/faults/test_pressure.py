"""A full disk, an origin that is down, and a flood."""

from concurrent.futures import ThreadPoolExecutor

from support.ports import until, wait_out_the_hour
from support.site import Reply


def test_a_full_store_and_then_a_dead_origin(shop, stocked, location):
    service = stocked(location)
    one, two, _ = shop.products.values()
    service.reconfigure(storeMaxBytes="10KB")
    until(lambda: service.metric("store_full") and "the store is full" in service.log)
    two.price = 22
    assert service.sweep()["triggered"] == 1
    assert [service.crawl(path).detail for path in (one.path, two.path)] == ["fresh", "origin"]
    assert (shop.renders, service.counted("fallbacks_total", reason="store-full") > 0) == (3, True)
    service.reconfigure(storeMaxBytes="10GB")
    until(lambda: two.body() in service.crawl(two.path).text and "has room again" in service.log)

    # The origin is down: first it answers 500, and then not at all.
    service.settle()
    shop.find = lambda _: Reply(status=500)
    assert service.sweep()["failed"] >= 3
    service.render(one.path)
    asked = len(shop.asked(one.path))
    assert {service.crawl(one.path).detail for _ in range(20)} == {"fresh"}
    assert len(shop.asked(one.path)) == asked
    assert service.admin("overview")["queue"]["due"] == 0
    shop.close()
    service.render(two.path)
    assert {service.crawl(product.path).detail for product in shop.products.values()} == {"fresh"}
    assert service.crawl("/unknown").status == 502
    assert [service.admin("overview")[count] for count in ("suppressed", "wrong")] == [0, 0]


def test_a_flood_of_invented_urls_is_bounded_and_starves_nothing(shop, stocked, location):
    service = stocked(location, discovery={"maxPerHour": 12, "maxTargets": 5})
    one, two, _ = shop.products.values()
    serving = service.child("serving_process")
    memory = serving.memory_info().rss
    wait_out_the_hour(60)
    with ThreadPoolExecutor(16) as pool:
        flood = pool.map(service.crawl, [f"/invented/{n}?{'x' * 2000}" for n in range(1000)])
        two.price = 22
        service.changed(two.path)
        assert {service.crawl(one.path).detail for _ in range(20)} == {"fresh"}
        until(lambda: service.explain(two.path)["answers"]["desktop"]["detail"] == "fresh")
        assert {answer.status for answer in flood} == {404}
    assert two.body() in service.crawl(two.path).text
    until(lambda: service.admin("overview")["targets"] <= 3 + 5)
    service.settle()
    assert 4 < service.metric("renders_total") <= 4 + 12
    assert serving.memory_info().rss - memory < 100e6
