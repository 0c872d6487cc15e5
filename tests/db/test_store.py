import asyncio
import itertools
import random
import re

import pytest
from support.rig import DOWN, GONE, NOINDEX, Rig, html, redirect

from truepage.db import postgres as postgres_store
from truepage.db import queries
from truepage.db.session import WORK
from truepage.db.store import Store
from truepage.errors import UserError
from truepage.invalidation import scopes
from truepage.model import schedule, urls
from truepage.model.copy import CheckStatus, Claims, Trust
from truepage.model.serve_tally import ServeTally
from truepage.model.structs import replace
from truepage.rendering.snapshot import Snapshot
from truepage.retention import cleanup


@pytest.fixture
def scalar(monkeypatch):
    """Runs a query of the test's own."""

    async def run(store, sql):
        name = urls.digest(sql)
        for dialect in ("sqlite", "postgres"):
            monkeypatch.setitem(queries.queries(dialect), name, sql)
        return (await store.read(lambda session: session.sql.rows(name)))[0][0]

    return run


async def test_a_new_store_is_private_in_a_folder_that_is_not(tmp_path):
    tmp_path.chmod(0o755)
    async with Store.open(str(tmp_path)):
        modes = {file.name: file.stat().st_mode & 0o777 for file in tmp_path.glob("truepage.db*")}
    assert modes == dict.fromkeys(("truepage.db", "truepage.db-wal", "truepage.db-shm"), 0o600)


async def test_nodes_that_start_together_migrate_once(location, scalar):
    async def start():
        async with Store.open(location) as store:
            return await scalar(store, "SELECT count(*) FROM migrations")

    assert await asyncio.gather(*(start() for _ in range(4))) == [len(queries.migrations("sqlite"))] * 4


async def test_a_newer_store_is_refused_untouched(rig, location):
    await rig.list("/a")
    await rig.write(lambda session: session.sql.script("INSERT INTO migrations VALUES (999)"))
    with pytest.raises(UserError, match="upgrade truepage"):
        async with Store.open(location):
            pass
    assert (await rig.counts()).targets == 1


async def test_a_failed_transaction_leaves_nothing(rig):
    async def half_done(session):
        page = await session.page(rig.address("/a"))
        session.put(page.targeted(rig.address("/a"), ("desktop",), session.now))
        await session.flush()
        raise LookupError

    with pytest.raises(LookupError):
        await rig.store.write(half_done)
    assert (await rig.page("/a")).target is None


async def test_another_process_is_woken_for_new_work(rig, location):
    async with Store.open(location, rig.clock) as other:
        with other.subscribe(WORK) as alarm:
            await rig.list("/a")
            assert await asyncio.wait_for(alarm.wait(), 30)


async def test_the_longest_key_and_odd_text_are_stored_as_they_are(rig):
    path = "/" + "".join(random.Random(1).choices("abcdef0123456789';%", k=4000))
    await rig.list(path)
    await rig.drain(html("<h1>'; DROP TABLE copies; -- \x00 \ud800 😀</h1>"))
    assert await rig.standing(path) == "fresh"


async def test_every_column_of_a_copy_comes_back_in_its_own_field(rig):
    """Columns are matched to fields by their order, so each gets a value that no other has."""
    await rig.list("/a")
    await rig.drain()
    n = itertools.count(1).__next__

    def checked(copy):
        trust = Trust(copy.trust.wrong_at, n(), n(), copy.trust.blamed, n(), n(), f"by {n()}")
        check = CheckStatus(n(), n(), "owed", n(), (f"a{n()}", "b"), n())
        return replace(copy, trust=trust, check=check, tally=ServeTally(n(), n(), n(), n(), n()))

    def rewritten(copy):
        numbers = {name: n() for name in ("status", "read_at", "size", "asked_at", "change_gap", "modified_at")}
        texts = {name: f"{name} {n()}" for name in ("headers", "route", "entity")}
        trust, claims = Trust(n(), blamed=("c", "d")), Claims("a record", "a canonical", ("e", "f"))
        return checked(replace(copy, **numbers, **texts, trust=trust, claims=claims, placeholder=True))

    async def put(session, copy):
        session.put((await session.page(rig.address("/a"))).with_copy("desktop", copy))

    for change in (rewritten, checked):
        await rig.write(put, copy := change((await rig.page("/a")).copies["desktop"]))
        assert (await rig.page("/a")).copies["desktop"] == copy


async def test_a_session_sees_the_invalidations_that_it_makes_and_lifts(rig):
    async def work(session):
        seen = [len(await session.covers())]
        await scopes.add(session, rig.router, "all", "a deploy")
        seen.append(len(await session.covers()))
        await scopes.remove(session, "all")
        return [*seen, len(await session.covers())]

    assert await rig.write(work) == [0, 1, 0]


async def test_equal_bodies_are_stored_once_and_go_with_their_last_copy(rig, scalar):
    await rig.list("/a", "/b")
    await rig.drain()
    assert await scalar(rig.store, "SELECT count(*) FROM bodies") == 1
    for path, bodies in [("/a", 1), ("/b", 0)]:
        await rig.revalidate(path)
        await rig.drain(GONE)
        assert await scalar(rig.store, "SELECT count(*) FROM bodies") == bodies


async def test_writers_that_race_for_the_same_pages_all_succeed(rig, location):
    paths = [f"/{n}" for n in range(30)]
    async with Store.open(location, rig.clock) as second:
        other = Rig(second, rig.clock)
        await asyncio.gather(rig.list(*paths), other.changed(*reversed(paths)), other.revalidate(*paths))
        await asyncio.gather(rig.drain(), other.drain())
    counts = await rig.counts()
    assert (counts.targets, counts.listed, counts.copies, counts.due) == (30, 30, 30, 0)


@pytest.mark.parametrize("seed", range(3))
async def test_the_totals_match_the_rows_whatever_happens(rig, scalar, seed):
    rig.configure(devices=["desktop", "mobile"], discovery={"maxTargets": 3, "maxBytes": 900})
    chance, paths, jobs = random.Random(seed), [f"/{n}" for n in range(8)], []
    snapshots = [html(), html("<h1>Other</h1>"), GONE, NOINDEX, DOWN, redirect("/7"), Snapshot(200, None)]
    for _ in range(250):
        path, step = chance.choice(paths), chance.randrange(12)
        if step < 4:
            await [rig.list, rig.changed, rig.revalidate, rig.crawler_waits][step](
                path if step == 3 else chance.choice(paths[:3])
            )
        elif step < 7:
            jobs += filter(None, [await rig.claim()])
        elif step < 10 and jobs:
            await rig.land(jobs.pop(chance.randrange(len(jobs))), chance.choice(snapshots))
        else:
            await rig.served(path)
            await rig.write(cleanup.drop_expired)
            rig.wait(chance.choice([0, 1, 100, 90_000]))
        counts, pages = (
            await rig.counts(),
            await rig.store.read(lambda session: session.pages([*map(rig.address, paths)])),
        )
        copies = [copy for page in pages for copy in page.copies.values()]
        places = [place for page in pages if (place := schedule.position(page, rig.clock.now))]
        assert counts.targets == sum(bool(page.target) for page in pages)
        assert counts.due == sum(place.rank <= rig.clock.now for place in places)
        assert counts.copies + counts.expiring == len(copies)
        assert counts.copy_bytes + counts.expiring_bytes == sum(copy.size for copy in copies)
        assert await scalar(rig.store, "SELECT count(*) FROM bodies") == len({copy.body for copy in copies} - {None})


async def test_look_ups_that_share_a_statement_each_get_their_own_answer(rig):
    for path in ("/a", "/b"):
        await rig.revalidate(path)
        await rig.drain(html(f"<h1>{path}</h1>"))
    asked = [(rig.address(path), device) for path in ("/a", "/b", "/a", "/none") for device in ("desktop", "mobile")]
    alone = [await rig.store.hit(*one) for one in asked]
    assert len({hit.gzipped for hit in alone if hit}) == 2 and alone[-2:] == [None, None]

    together = [asyncio.create_task(rig.store.hit(*one)) for one in [asked[0], *asked]]
    await asyncio.sleep(0)
    together[0].cancel()
    assert await asyncio.gather(*together[1:]) == alone


async def test_postgres_finds_a_hit_by_its_key_with_a_plan_made_for_a_new_store(postgres):
    async with Store.open(url := postgres.new_database()):
        for query in ("hits", "siblings"):
            prepare = f"PREPARE one AS {postgres_store._statement(query).sql}"
            settings = "SET enable_seqscan = off; SET plan_cache_mode = force_generic_plan"
            plan = postgres.sql(url, f"{settings}; {prepare}; EXPLAIN EXECUTE one('{{}}', 'desktop')")
            scans = re.findall(r"Scan.* on (?:copies|targets|entities).*\n(.*)", plan)
            assert scans and all(re.search(r"Cond: .* = \(?(asked|t)\w*\.", condition) for condition in scans), plan
