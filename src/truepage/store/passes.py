"""Passes live in the store, so that any watcher can take a share of one, and it outlives them all."""

import secrets
from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec
from msgspec import structs

from truepage.core.probe.passes import Batch, Kind, Pass, Record, Sample
from truepage.core.probe.rules import Rule
from truepage.core.routes import Address, Router
from truepage.store import check_history, cluster, probe_rate, queue
from truepage.store.database import Row, as_json, id_list
from truepage.store.session import Session

PASSES = "passes"
"""Announced when a pass starts or ends."""

_LARGEST_BATCH = 250
_CANARY_ROWS_A_SAMPLE = 10
"""Past this many rows for each one wanted, the canary turns to the pages that its rule has been asked about."""
_BATCH_HOLD = 120

_decode = msgspec.json.Decoder(Pass).decode


class Share(NamedTuple):
    """A batch of a pass, with the calls for it already taken from the rate."""

    pass_id: int
    token: str
    horizon: float
    spacing: float
    asks: list[tuple[Address, Rule]]
    endpoint: str = ""


class Later(NamedTuple):
    at: float


async def get(session: Session, pass_id: int, *, lock: bool = False) -> Pass | None:
    found = await (session.sql.locked if lock else session.sql.rows)("pass", id=pass_id)
    return _decode(found[0][0]) if found else None


async def save(session: Session, run: Pass) -> None:
    await session.sql.rows("save_pass", id=run.id, ended_at=run.ended_at, state=as_json(run))


async def running(session: Session) -> list[int]:
    """Canaries first, as they are short and urgent."""
    return [pass_id for (pass_id,) in await session.sql.rows("running_passes")]


async def latest(session: Session, kind: Kind, *, dry_run: bool, lock: bool = False) -> Pass | None:
    found = await session.sql.rows("latest_pass", kind=kind, dry_run=dry_run)
    return await get(session, found[0][0], lock=lock) if found else None


async def recent(session: Session, limit: int) -> list[Pass]:
    """Of each kind, since canaries would crowd out the sweeps."""
    rows = [
        row for kind in ("sweep", "canary") for row in await session.sql.rows("recent_passes", kind=kind, limit=limit)
    ]
    return sorted((_decode(state) for (state,) in rows), key=lambda run: -run.id)


async def start(session: Session, router: Router, kind: Kind, by: str, *, dry_run: bool) -> Pass:
    """A pass of the same kind that is under way takes the request on, so that all is looked at after this moment."""
    counts, earlier = await queue.counts(session), await latest(session, kind, dry_run=dry_run, lock=True)
    expected = counts.targets - counts.suppressed - counts.orphaned
    if kind == "canary":
        expected = min(expected, router.settings.change_probe.canary.size * len(router.rules))
    session.announce(PASSES)
    if earlier is None or earlier.ended_at is not None:
        if kind == "sweep" and not dry_run:
            await check_history.start_again(session)
        [(pass_id,)] = await session.sql.rows("next_pass_id")
        run = Pass(pass_id, kind, dry_run, by, session.now, session.now, expected, Record())
        await session.sql.rows("insert_pass", id=pass_id, kind=kind, dry_run=dry_run, state=as_json(run))
        return run
    if dry_run and kind == "sweep":
        earlier = Pass(earlier.id, kind, dry_run, by, session.now, session.now, expected, Record())
    elif kind == "sweep":
        earlier.horizon, earlier.expected = session.now, earlier.visited + expected
        for walk in earlier.walks.values():
            walk.struggles = 0
    else:
        earlier = structs.replace(earlier, horizon=session.now, cursor=(-1, ""), walks={}, samples={}, batches={})
    await save(session, earlier)
    return earlier


async def take_share(
    session: Session, router: Router, run: Pass, node: str, busy: Collection[str] = ()
) -> Share | Later | None:
    """The endpoints take turns. None when the pass has nothing left to hand out or to wait for.

    `busy` are the endpoints that this node has enough calls to. The caller saves the pass.
    """
    live = {node, *(alive.name for alive in await cluster.live_nodes(session))}
    endpoints = [endpoint for endpoint in router.endpoints if endpoint not in run.given_up]
    first = endpoints.index(run.last_endpoint) + 1 if run.last_endpoint in endpoints else 0
    dropped = [name for name, batch in run.batches.items() if batch.until < session.now or batch.node not in live]
    for name in dropped:
        await _sort_by_endpoint(session, router, run, name, endpoints)
    waits = [session.now + 1] if run.batches else []
    for endpoint in (*endpoints[first:], *endpoints[:first]):
        taken = Later(session.now + 1) if endpoint in busy else await _take(session, router, run, node, live, endpoint)
        if isinstance(taken, Share) or (taken and taken.at <= session.now):
            run.last_endpoint = endpoint
            return taken
        waits += [taken.at] if taken else []
    return Later(min(waits)) if waits else None


async def _sort_by_endpoint(session: Session, router: Router, run: Pass, name: str, endpoints: Collection[str]) -> None:
    """For a dropped batch whose endpoint has been given up or renamed."""
    if run.batches[name].endpoint not in endpoints:
        asks = _asks(router, await session.sql.rows("keys_of", ids=id_list(run.batches.pop(name).ids)))
        for endpoint in endpoints:
            hand_back(run, endpoint, [address.id for address, rule in asks if rule.endpoint(address.site) == endpoint])


async def _take(
    session: Session, router: Router, run: Pass, node: str, live: Collection[str], endpoint: str
) -> Share | Later | None:
    allowed, spacing = await probe_rate.pass_allowance(session, router, endpoint, _LARGEST_BATCH)
    own = {name: batch for name, batch in run.batches.items() if batch.endpoint == endpoint}
    if dropped := next(
        (name for name, batch in own.items() if batch.until < session.now or batch.node not in live), None
    ):
        if not allowed:
            return Later(spacing)
        ids = run.batches.pop(dropped).ids
        asks = _asks(router, await session.sql.rows("keys_of", ids=id_list(ids[:allowed])))
        hand_back(run, endpoint, ids[allowed:])
    elif rows := await _next_rows(session, router, run, endpoint):
        cursor, asks = run.walk(endpoint).cursor, _advance(router, run, endpoint, rows, allowed)
        if not asks:
            return Later(session.now if run.walk(endpoint).cursor != cursor else spacing)
    else:
        return None
    if not asks:
        return Later(session.now)
    token = secrets.token_hex(6)
    run.batches[token] = Batch([address.id for address, _ in asks], node, session.now + _BATCH_HOLD, endpoint)
    await probe_rate.spend_for_pass(session, router, endpoint, len(asks))
    return Share(run.id, token, run.horizon, spacing, asks, endpoint)


def hand_back(run: Pass, endpoint: str, ids: Collection[str]) -> None:
    if ids:
        run.batches[secrets.token_hex(6)] = Batch(list(ids), endpoint=endpoint)


async def _next_rows(session: Session, router: Router, run: Pass, endpoint: str) -> Sequence[Row]:
    walk, label = run.walk(endpoint), router.endpoints[endpoint].label
    after = {"checked_at": walk.cursor[0], "id": walk.cursor[1], "limit": _LARGEST_BATCH}
    if run.kind == "sweep":
        return await session.sql.rows("least_recently_checked", horizon=run.horizon, **after)
    if run.samples.get(label, Sample()).taken >= (size := router.settings.change_probe.canary.size):
        return []
    if walk.rows_read < _CANARY_ROWS_A_SAMPLE * size:
        return await session.sql.rows("in_id_order", **after)
    return await session.sql.rows("of_rule_in_id_order", rule=label, **after)


def _advance(router: Router, run: Pass, endpoint: str, rows: Sequence[Row], allowed: int) -> list[tuple[Address, Rule]]:
    """Moves the endpoint's cursor over as many rows as the allowance covers."""
    walk, asks = run.walk(endpoint), list[tuple[Address, Rule]]()
    # Every walk passes the rows that no rule owns, and the first counts them.
    counts_the_rest = run.kind == "sweep" and endpoint == next(iter(router.endpoints))
    if run.kind == "canary":
        sample = run.samples.setdefault(router.endpoints[endpoint].label, Sample())
        allowed = min(allowed, router.settings.change_probe.canary.size - sample.taken)
    for row in rows:
        owned = _asks(router, [row])
        if owned and owned[0][1].endpoint(owned[0][0].site) == endpoint:
            if len(asks) >= allowed:
                break
            asks += owned
        walk.cursor, walk.rows_read = (row[2], row[0]), walk.rows_read + 1
        run.visited += counts_the_rest and not owned
    if run.kind == "canary":
        sample.taken += len(asks)
    return asks


def _asks(router: Router, rows: Sequence[Row]) -> list[tuple[Address, Rule]]:
    addresses = (router.stored_at(row[1]) for row in rows)
    return [(address, rule) for address in addresses if address and (rule := router.rule_for(address))]
