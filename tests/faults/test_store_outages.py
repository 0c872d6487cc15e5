import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import apsw
from support.ports import until
from support.service import all_ended
from support.site import Reply, data

from truepage.db.postgres import _SESSION


@contextlib.contextmanager
def write_lock(folder):
    with contextlib.closing(apsw.Connection(str(folder / "truepage.db"))) as connection:
        connection.set_busy_timeout(60_000)
        connection.execute("BEGIN IMMEDIATE")
        yield


def test_postgres_is_stopped_frozen_and_locked(shop, stocked, postgres, shorten):
    shorten({"node.jobs._STORE_TIMEOUT": 0.5, "db.postgres._SESSION": _SESSION | {"lock_timeout": "2s"}})
    service = stocked(url := postgres.new_database())
    one, two, three = shop.products.values()
    for outage in (postgres.stopped(), postgres.frozen(), postgres.locked(url, "copies")):
        until(lambda: service.crawl(one.path).detail == "fresh")
        with outage:
            assert {service.crawl(path).detail for path in [one.path, "/new"] * 50} == {"origin"}
            assert service.ready()
            assert service.call("/metrics").status == 200
    until(lambda: service.crawl(one.path).detail == "fresh")
    assert service.counted("fallbacks_total", reason="store-unavailable")

    # The server ends the waits of clients that have left, or they would take all its connections.
    waiting = "SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
    with postgres.locked(url, "copies"):
        service.crawl(one.path)
        first = set(until(lambda: postgres.sql(url, waiting)).split())
        until(lambda: first.isdisjoint(postgres.sql(url, waiting).split()))

    # A change that a sweep hears of during an outage is stored after it, with no second call.
    two.price, asked = 22, len(shop.asked("/api/2"))
    shop.files["/api/2"] = data(two.reply(), gate=(gate := threading.Event()))
    service.pause()  # A render makes calls of its own.
    sweep = service.admin("change-probe", {"kind": "sweep"})["id"]
    until(lambda: len(shop.asked("/api/2")) > asked)
    with postgres.stopped():
        gate.set()
        until(lambda: service.metric("store_up") == 0)
        assert service.call("changed", {"urls": [service.url(one.path)]}).status == 503
    until(lambda: service.call(f"change-probe/{sweep}").json().get("endedAt"))
    assert len(shop.asked("/api/2")) == asked + 1
    service.pause(False)
    until(lambda: two.body() in service.crawl(two.path).text)

    # So is one that a serve check hears of, though no later call could find it.
    three.price, asked = 33, len(shop.asked("/api/3"))
    shop.files["/api/3"] = data(three.reply(), gate=(gate := threading.Event()))
    service.reconfigure(changeProbe={"serveCheck": {"enabled": True, "maxAge": "1ms", "wait": "10ms"}})
    until(lambda: service.crawl(three.path) and len(shop.asked("/api/3")) > asked)
    shop.files["/api/3"] = Reply(status=500)
    with postgres.stopped():
        gate.set()
        until(lambda: service.metric("store_up") == 0)
    until(lambda: three.body() in service.crawl(three.path).text)

    family = service.family()
    with postgres.frozen():
        assert service.stop() == 0
    assert all_ended(family)


def test_a_finding_that_cannot_be_stored_withholds_its_copy(shop, stocked, postgres):
    service = stocked(url := postgres.new_database())
    one, two, _ = shop.products.values()
    refuse = "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE SQLSTATE '58030'; END $$"
    postgres.sql(url, f"{refuse}; CREATE TRIGGER faulty BEFORE UPDATE ON baselines EXECUTE FUNCTION refuse()")
    two.price = 22
    service.admin("change-probe", {"kind": "sweep"})
    until(lambda: service.crawl(two.path).detail == "origin")
    assert service.metric("store_up") == 0 and "the store refused a write" in service.log
    postgres.sql(url, "DROP TRIGGER faulty ON baselines")
    until(lambda: service.crawl(one.path).detail == "fresh")
    until(lambda: two.body() in service.crawl(two.path).text)


def test_an_internal_error_ends_no_process(shop, stocked, postgres):
    """XX000 is also what a pooler sends when it has no connection to give."""
    service = stocked(url := postgres.new_database())
    one, _, _ = shop.products.values()
    serving = service.child("serving_process")
    refuse = "BEGIN PERFORM nextval('refusals'); RAISE SQLSTATE 'XX000'; END"
    postgres.sql(
        url,
        f"CREATE SEQUENCE refusals; CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ {refuse} $$;"
        "CREATE TRIGGER faulty BEFORE INSERT ON serves EXECUTE FUNCTION refuse()",
    )
    until(lambda: service.crawl(one.path) and int(postgres.sql(url, "SELECT last_value FROM refusals")) > 1)
    postgres.sql(url, "DROP TRIGGER faulty ON serves")
    until(lambda: service.crawl(one.path).detail == "fresh" and postgres.sql(url, "SELECT 1 FROM serves"))
    assert service.child("serving_process") == serving


def test_another_process_holds_sqlites_write_lock(shop, serve, tmp_path, shorten):
    shorten({"node.jobs._STORE_TIMEOUT": 0.5, "db.sqlite._LOCK_TRIES": 3000})
    service = serve(shop, store=str(folder := tmp_path / "store"))
    one, two, three = shop.products.values()
    service.render(one.path)
    with write_lock(folder):
        assert service.crawl(one.path).detail == "fresh"
        # Only the first waits for the store. If each did, they would take five minutes.
        with ThreadPoolExecutor(1) as pool:
            answers = pool.map(service.crawl, [f"{two.path}-{n}" for n in range(100)], timeout=60)
            assert {answer.detail for answer in answers} == {"origin"}
        # Once the node has been refused a write, nothing could mark this copy wrong.
        until(lambda: service.crawl(one.path).detail == "origin")
        assert service.ready() and service.call("/metrics").status == 200
    until(lambda: service.crawl(one.path).detail == "fresh")
    until(lambda: service.crawl(three.path).detail == "render")
    with write_lock(folder):
        assert service.stop() == 0
