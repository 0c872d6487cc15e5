import re
import threading
import time

from support.ports import until
from support.shop import WRONG_FIELD, Product, rule
from support.site import data

NO_CHECKS = {"serveCheck": {"enabled": False}}


def test_nodes_in_a_mix_of_roles_act_as_one(shop, serve, postgres):
    url = postgres.new_database()
    probe = {"ratePerSecond": 500, "rules": [rule(shop.url)], **NO_CHECKS}
    settings = {"store": url, "changeProbe": probe, "discovery": {"maxPerHour": 1}}
    front = serve(shop, "serve", workers=2, **settings)
    side, back = serve(shop, "serve,watch", **settings), serve(shop, "render", **settings)
    one, two, _ = shop.products.values()
    back.stock()
    assert (front.sweep()["unchanged"], shop.renders) == (3, 3)
    assert {node.crawl(one.path).detail for node in (front, side) for _ in range(10)} == {"fresh"}
    assert sorted(node["roles"] for node in back.admin("overview")["nodes"]) == [
        ["render"],
        ["serve"],
        ["serve", "watch"],
    ]

    # The console of a node that serves nothing counts what the others served.
    until(lambda: re.search(r"\b20\b", re.sub(r"<svg.*?</svg>|<[^>]*>", " ", back.call("/traffic").text, flags=re.S)))
    figure = "SELECT sum(value) FROM analytics WHERE grain = 60 AND name LIKE '%serves_total'"
    until(lambda: postgres.sql(url, figure) == "20")

    # The same bytes again write no body.
    bodies = "SELECT hash, xmin FROM bodies ORDER BY hash"
    before = postgres.sql(url, bodies)
    side.render(one.path)
    assert (shop.renders, postgres.sql(url, bodies)) == (4, before)

    # Every serving process has the body in memory, and none sends it once one node has found it wrong.
    front.pause()
    one.price = 11
    assert back.sweep()["triggered"] == 1
    assert {node.crawl(one.path).detail for node in (front, side) for _ in range(10)} == {"origin"}
    assert (back.admin("overview")["queue"]["paused"], shop.renders) == (True, 4)
    side.pause(False)
    assert all(one.body() in node.crawl(one.path).text for node in (front, side) for _ in range(10))

    # One budget. A crawler on one node waits for a render on another.
    hour = time.time() // 3600
    details = [node.crawl(f"{two.path}-{n}").detail for n, node in enumerate((front, side))]
    assert details == ["render", "origin"] or time.time() // 3600 != hour


def test_two_watchers_share_a_sweep_and_a_rate_and_it_outlives_one(shop, serve, postgres):
    shop.products = {n: Product(n, f"Kettle {n}") for n in range(1, 41)}
    url, rate = postgres.new_database(), 10

    def watcher(name):
        request = {"urlTemplate": f"{shop.url}/api/$1", "headers": {"x-node": name}}
        probe = {"ratePerSecond": rate, "rules": [rule(shop.url, request=request)], **NO_CHECKS}
        return serve(shop, "watch", store=url, changeProbe=probe)

    def askers():
        return {request.headers["x-node"] for request in shop.asked("/api/")}

    doomed, survivor = watcher("doomed"), watcher("survivor")
    doomed.admin("sitemaps", {"url": f"{shop.url}/sitemap.txt", "wait": True})
    began = time.monotonic()
    assert survivor.sweep()["probed"] == len(shop.asked("/api/")) == 40
    # A lower bound, which a slow machine can't break. Two rates would take half as long.
    assert time.monotonic() - began > 30 / rate

    # Whoever asks first is killed with its share unanswered.
    shop.requests.clear()
    gate = threading.Event()
    shop.files = {f"/api/{n}": data(product.reply(), gate=gate) for n, product in shop.products.items()}
    sweep = survivor.admin("change-probe", {"kind": "sweep"})["id"]
    if "doomed" not in until(askers):
        doomed, survivor = survivor, doomed
    doomed.kill()
    gate.set()
    until(lambda: survivor.admin(f"change-probe/{sweep}")["endedAt"])
    record = survivor.admin(f"change-probe/{sweep}")
    assert (record["probed"], record["failed"], record["stopped"], askers()) == (40, 0, None, {"doomed", "survivor"})


def test_a_field_that_one_node_disarms_is_disarmed_on_all(shop, serve, postgres):
    probe = {"ratePerSecond": 500, "rules": [rule(shop.url, [WRONG_FIELD])], "mappingGuard": {"minWitnessed": 3}}
    settings = {
        "store": postgres.new_database(),
        "changeProbe": probe | {"serveCheck": {"maxAge": "1ms", "wait": "60s"}},
    }
    back, front = serve(shop, "render,watch", **settings), serve(shop, "serve", **settings)
    back.stock()

    def disarmed():
        back.sweep()
        back.settle()
        return front.metric("disarmed_fields")

    until(disarmed)
    renders = shop.renders
    assert {front.crawl(product.path).detail for product in shop.products.values()} == {"fresh"}
    assert shop.renders == renders
