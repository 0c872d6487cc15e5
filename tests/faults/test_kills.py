import threading
from concurrent.futures import ThreadPoolExecutor

from support.ports import until
from support.service import all_ended
from support.site import data, page


def test_each_process_is_killed_at_work_and_nothing_is_lost(shop, stocked, location, shorten):
    service = stocked(location, render={"retryAfter": "1s"})
    one, two, three = shop.products.values()

    # The browser, in the middle of a render.
    shop.files["/draw/1"] = data(one.body(), gate=threading.Event())
    service.changed(one.path)
    until(lambda: shop.renders == 4)
    browser = service.child("--remote-debugging-pipe")
    helpers = browser.children(recursive=True)
    del shop.files["/draw/1"]
    browser.kill()
    assert all_ended(helpers)
    until(lambda: service.explain(one.path)["answers"]["desktop"]["detail"] == "fresh")

    # The serving process, with a crawler waiting for a new page.
    shop.files["/new"] = page(gate=(gate := threading.Event()))
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(service.crawl, "/new")
        until(lambda: shop.asked("/new"))
        service.child("serving_process").kill()
        assert isinstance(waiting.exception(), OSError)
    gate.set()
    until(service.ready)
    service.settle()
    assert service.crawl("/new").detail == "fresh"

    # The node, with one change stored and another still being asked about.
    service.pause()
    two.price = 22
    assert service.sweep()["triggered"] == 1
    three.price, asked = 33, len(shop.asked("/api/3"))
    shop.files["/api/3"] = data(three.reply(), gate=threading.Event())
    sweep = service.admin("change-probe", {"kind": "sweep"})["id"]
    until(lambda: len(shop.asked("/api/3")) > asked)
    family = service.family()
    service.process.kill()
    assert all_ended(family)
    del shop.files["/api/3"]
    shorten({"db.nodes._DEAD_AFTER": 3})
    service.start()
    assert service.crawl(two.path).detail == "origin"
    until(lambda: service.admin(f"change-probe/{sweep}")["endedAt"])
    assert [service.crawl(product.path).detail for product in (one, three)] == ["fresh", "origin"]
    service.pause(False)
    service.settle()
    for product in (one, two, three):
        answer = service.crawl(product.path)
        assert answer.detail == "fresh" and product.body() in answer.text


def test_sigterm_answers_a_waiting_crawler_and_leaves_its_job(shop, serve, location, shorten):
    shorten({"node.node._RENDER_GRACE": 0.5})
    service = serve(shop, store=location)
    shop.files["/never"] = page("prerenderReady = false; fetch('/draw/1')")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(service.crawl, "/never")
        until(lambda: shop.renders)
        family = service.family()
        assert service.stop() == 0
        assert (waiting.result().status, waiting.result().detail) == (200, "origin")
    assert all_ended(family)
    service.roles = "watch"
    service.start()
    assert [service.admin("overview")["queue"][state] for state in ("due", "leased")] == [1, 0]
