"""Hands out a pass's URLs in batches, each for one endpoint and within its rate."""

import secrets
from collections.abc import Collection, Sequence
from typing import NamedTuple

from truepage.checking import canary
from truepage.checking.pass_state import Batch, Pass, PassKind
from truepage.checking.passes import (
    Ended,
    all_endpoints,
    end,
    get,
    given_up,
    hand_back,
    progress_of,
    save,
)
from truepage.db import nodes
from truepage.db.json_values import id_list
from truepage.db.rate_limits import CallRate
from truepage.db.session import BATCH, Session
from truepage.model.routes import Address, Router, Rule

_LARGEST_INPUT_BATCH = 48
_CANARY_ROWS = 250
_LEASE = 120
Ask = tuple[Address, Rule | None]
"""A page with no rule is checked by its inputs."""


class LeasedBatch(NamedTuple):
    """Its calls have already been taken from the rate."""

    pass_id: int
    token: str
    horizon: float
    spacing: float
    asks: list[Ask]
    endpoint: str = ""
    kind: PassKind = "sweep"
    dry_run: bool = False


class Later(NamedTuple):
    at: float


class _TargetRow(NamedTuple):
    id: str
    key: str
    checked_at: float = 0
    by_inputs: bool = False


async def lease_batch(
    session: Session, router: Router, node: str, busy: Collection[str] = ()
) -> LeasedBatch | Later | Ended | None:
    """Returns None if no pass is running. `busy` are the endpoints to which this node has enough calls under way."""
    soonest = None
    # All are locked before any rate is, since a check that holds a page of another pass may be waiting for that rate.
    for run in [await get(session, pass_id, lock=True) for pass_id in await session.column(int, "running_passes")]:
        if run is None or run.ended_at is not None:
            continue
        taken = await _lease_from(session, router, run, node, busy) if router.checks else None
        if taken is None:
            return await end(session, router, run)
        await save(session, run)
        if isinstance(taken, LeasedBatch) or taken.at <= session.now:
            return taken
        soonest = min(soonest or taken, taken)
    return soonest


async def _lease_from(
    session: Session, router: Router, run: Pass, node: str, busy: Collection[str]
) -> LeasedBatch | Later | None:
    """The endpoints take turns. Returns None when the pass has nothing left to hand out or to wait for."""
    live = {node}
    if any(batch.node != node for batch in run.batches.values()):
        live |= {other.name for other in await nodes.live_nodes(session)}
    endpoints = [endpoint for endpoint in all_endpoints(router) if endpoint not in given_up(run)]
    for token, batch in list(run.batches.items()):
        if batch.has_lapsed(session.now, live) and batch.endpoint not in endpoints:
            # Its endpoint has been given up or renamed, so its URLs go to whichever has them now.
            asks = await _asks_for(session, router, run.batches.pop(token).ids)
            for endpoint in endpoints:
                own = [ask[0].id for ask in asks if _endpoint_of(router, ask) == endpoint]
                hand_back(run, endpoint, own)
    waits = [session.now + 1] if run.batches else []
    first = endpoints.index(run.last_endpoint) + 1 if run.last_endpoint in endpoints else 0
    for endpoint in (*endpoints[first:], *endpoints[:first]):
        if endpoint in busy:
            waits.append(session.now + 1)
        elif taken := await _lease_for_endpoint(session, router, run, node, live, endpoint):
            if isinstance(taken, LeasedBatch) or taken.at <= session.now:
                run.last_endpoint = endpoint
                return taken
            waits.append(taken.at)
    return Later(min(waits)) if waits else None


async def _lease_for_endpoint(
    session: Session, router: Router, run: Pass, node: str, live: Collection[str], endpoint: str
) -> LeasedBatch | Later | None:
    rate, progress = CallRate(session, router, endpoint), progress_of(run, endpoint)
    if by_inputs := endpoint in router.input_endpoints:
        # How many calls such a page needs is known only when it is checked, so it takes them from the rate then.
        allowed, spacing = min(_LARGEST_INPUT_BATCH, int(router.settings.change_probe.rate_per_second) + 1), 0.0
    else:
        # Leases take turns at the pass's row. To lock the hosts' rates as they come up could deadlock with a check.
        allowed, spacing = await rate.allowed_for_pass(BATCH, lock=False)
    lapsed = (
        t for t, batch in run.batches.items() if batch.endpoint == endpoint and batch.has_lapsed(session.now, live)
    )
    if token := next(lapsed, None):
        if not allowed:
            return Later(spacing)
        ids = run.batches.pop(token).ids
        hand_back(run, endpoint, ids[allowed:])
        if not (asks := await _asks_for(session, router, ids[:allowed])):
            return Later(session.now)
    elif rows := await _next_rows(session, router, run, endpoint):
        cursor = progress.cursor
        if not (asks := _advance(router, run, endpoint, rows, allowed)):
            return Later(session.now if progress.cursor != cursor else spacing)
    else:
        return None
    token = secrets.token_hex(6)
    run.batches[token] = Batch([address.id for address, _ in asks], endpoint, node=node, until=session.now + _LEASE)
    if not by_inputs:
        await rate.take_for_pass(len(asks))
    return LeasedBatch(run.id, token, run.horizon, spacing, asks, endpoint, run.kind, run.dry_run)


async def _next_rows(session: Session, router: Router, run: Pass, endpoint: str) -> list[_TargetRow]:
    progress, label = progress_of(run, endpoint), _label(router, endpoint)
    if run.kind == "canary" and canary.still_wanted(router, run, label) <= 0:
        return []
    site = router.input_endpoints.get(endpoint)
    sweeping = "by_inputs_least_recently_checked" if site else "least_recently_checked"
    if not (query := sweeping if run.kind == "sweep" else canary.next_query(router, run, endpoint)):
        return []
    checked_at, url_id = progress.cursor
    return await session.fetch(
        _TargetRow,
        query,
        checked_at=checked_at,
        id=url_id,
        horizon=run.horizon,
        rule=label,
        site=site,
        limit=BATCH if run.kind == "sweep" else _CANARY_ROWS,
    )


def _advance(router: Router, run: Pass, endpoint: str, rows: Sequence[_TargetRow], allowed: int) -> list[Ask]:
    """Moves the endpoint's cursor over as many rows as the rate allows, and returns the endpoint's own among them."""
    progress, label, asks = progress_of(run, endpoint), _label(router, endpoint), list[Ask]()
    # Every endpoint passes over the rows that no rule owns, and the first one counts them.
    counts_the_rest = run.kind == "sweep" and endpoint == next(iter(router.endpoints), None)
    if run.kind == "canary":
        allowed = min(allowed, canary.still_wanted(router, run, label))
    for row in rows:
        ask = _ask_for(router, row)
        if ask and _endpoint_of(router, ask) == endpoint:
            if len(asks) >= allowed:
                break
            asks.append(ask)
        progress.cursor, progress.rows_read = (row.checked_at, row.id), progress.rows_read + 1
        run.visited += counts_the_rest and not ask
    if run.kind == "canary":
        run.samples[label].taken += len(asks)
    return asks


def _ask_for(router: Router, row: _TargetRow) -> Ask | None:
    if not (address := router.stored_at(row.key)):
        return None
    rule = router.rule_for(address)
    return (address, rule) if rule or (row.by_inputs and router.checks_inputs) else None


async def _asks_for(session: Session, router: Router, ids: Sequence[str]) -> list[Ask]:
    rows = await session.fetch(_TargetRow, "keys_of", ids=id_list(ids))
    return [ask for row in rows if (ask := _ask_for(router, row))]


def _endpoint_of(router: Router, ask: Ask) -> str:
    address, rule = ask
    return router.endpoint_of(rule, address.site) if rule else f"inputs of {address.site}"


def _label(router: Router, endpoint: str) -> str:
    return router.endpoints[endpoint].label if endpoint in router.endpoints else endpoint
