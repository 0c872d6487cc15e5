"""Passes live in the store, so that any watcher can take a share of one, and it outlives them all."""

import secrets
from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec

from truepage.core.probe.passes import Batch, Kind, Pass, Record, Sample
from truepage.core.probe.rules import Rule
from truepage.core.routes import Address, Router
from truepage.store import check_history, cluster, probe_rate, queue
from truepage.store.database import Row, as_json, id_list
from truepage.store.session import Session

PASSES = "passes"
"""Announced when a pass starts or ends."""

_LARGEST_BATCH = 250
_SPARE_ROWS = 20
"""Read beyond the allowance, since a URL that no rule owns costs no call."""
_BATCH_HOLD = 120

_decode = msgspec.json.Decoder(Pass).decode


class Share(NamedTuple):
    """A batch of a pass, with the calls for it already taken from the rate."""

    pass_id: int
    token: str
    horizon: float
    spacing: float
    asks: list[tuple[Address, Rule]]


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
    else:
        earlier.horizon, earlier.cursor, earlier.samples, earlier.batches = session.now, (-1, ""), {}, {}
    await save(session, earlier)
    return earlier


async def take_share(session: Session, router: Router, run: Pass, node: str) -> Share | Later | None:
    """None when the pass has nothing left to hand out or to wait for. The caller saves the pass."""
    allowed, spacing = await probe_rate.pass_allowance(session, router, _LARGEST_BATCH)
    live = {node, *(alive.name for alive in await cluster.live_nodes(session))}
    dropped = next(
        (name for name, batch in run.batches.items() if batch.until < session.now or batch.node not in live), None
    )
    if dropped:
        if not allowed:
            return Later(spacing)
        ids = run.batches.pop(dropped).ids
        asks = _asks(router, await session.sql.rows("keys_of", ids=id_list(ids[:allowed])))
        hand_back(run, ids[allowed:])
    else:
        rows = await _next_rows(session, router, run, min(_LARGEST_BATCH, allowed + _SPARE_ROWS))
        if not rows:
            return Later(session.now + 1) if run.batches else None
        asks = await _advance(session, router, run, rows, allowed)
    if not asks:
        return Later(session.now if allowed else spacing)
    token = secrets.token_hex(6)
    run.batches[token] = Batch([address.id for address, _ in asks], node, session.now + _BATCH_HOLD)
    await probe_rate.spend_for_pass(session, router, len(asks))
    return Share(run.id, token, run.horizon, spacing, asks)


def hand_back(run: Pass, ids: Collection[str]) -> None:
    if ids:
        run.batches[secrets.token_hex(6)] = Batch(list(ids))


async def _next_rows(session: Session, router: Router, run: Pass, limit: int) -> Sequence[Row]:
    if run.kind == "canary":
        size = router.settings.change_probe.canary.size
        if all(run.samples.get(rule.label, Sample()).taken >= size for rule in router.rules):
            return []
        return await session.sql.rows("in_id_order", id=run.cursor[1], limit=limit)
    checked_at, url_id = run.cursor
    return await session.sql.rows(
        "least_recently_checked", checked_at=checked_at, id=url_id, horizon=run.horizon, limit=limit
    )


async def _advance(
    session: Session, router: Router, run: Pass, rows: Sequence[Row], allowed: int
) -> list[tuple[Address, Rule]]:
    """Moves the cursor over as many rows as the allowance covers."""
    asks: list[tuple[Address, Rule]] = []
    for row in rows:
        wanted = _asks(router, [row])
        if wanted and run.kind == "canary":
            sample = run.samples.setdefault(wanted[0][1].label, Sample())
            wanted = wanted if sample.taken < router.settings.change_probe.canary.size else []
        if wanted and len(asks) >= allowed:
            break
        if wanted and run.kind == "canary":
            sample.taken += 1
        run.cursor = row[2], row[0]
        run.visited += not wanted and run.kind == "sweep"
        asks += wanted
    return asks


def _asks(router: Router, rows: Sequence[Row]) -> list[tuple[Address, Rule]]:
    addresses = (router.stored_at(row[1]) for row in rows)
    return [(address, rule) for address in addresses if address and (rule := router.rule_for(address))]
