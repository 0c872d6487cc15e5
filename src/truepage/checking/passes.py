"""Runs a pass over many URLs: a sweep asks about every page of a rule, and a canary about a sample.

A pass lives in the store, so it outlives any node. Each node with the role `watch` leases a batch of its URLs, asks
about them, and stores the results in the transaction that ends the lease.
"""

import secrets
from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec
import structlog

from truepage.checking import canary
from truepage.checking.inputs import checker as inputs
from truepage.checking.inputs.checker import PageCheck
from truepage.checking.pass_state import Absences, Batch, Pass, PassKind, PassRecord, Progress
from truepage.checking.results import Allowance, render_gone, store_results
from truepage.checking.rules import guard
from truepage.checking.rules.decision import Decision, endpoint_has_moved
from truepage.checking.rules.observation import ProbeResult
from truepage.checking.rules.probe import MOST_STRUGGLES
from truepage.db import nodes
from truepage.db.json_values import as_json, id_list
from truepage.db.rate_limits import CallRate
from truepage.db.session import BATCH, Session
from truepage.model.routes import Address, Router, Rule
from truepage.model.structs import replace

log = structlog.get_logger()
PASSES = "passes"
"""This topic is notified when a pass starts or ends."""
SWEEP_BEGAN_AT = "sweep began at"
_LARGEST_INPUT_BATCH = 48
_CANARY_ROWS = 250
_LEASE = 120
_ERRORS_KEPT = 10
_URLS_KEPT = 20
_ENOUGH_CALLS = 20
_MOST_UNDECIDED = 500
_decode = msgspec.json.Decoder(Pass).decode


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


class Ended(NamedTuple):
    run: Pass


class _TargetRow(NamedTuple):
    id: str
    key: str
    checked_at: float = 0
    by_inputs: bool = False


class _Counted(NamedTuple):
    address: Address
    rule: str
    decision: Decision | None
    error: str | None
    struggling: bool


def all_endpoints(router: Router) -> list[str]:
    return [*router.endpoints, *router.input_endpoints]


def _endpoint_of(router: Router, ask: Ask) -> str:
    address, rule = ask
    return router.endpoint_of(rule, address.site) if rule else f"inputs of {address.site}"


def _label(router: Router, endpoint: str) -> str:
    return router.endpoints[endpoint].label if endpoint in router.endpoints else endpoint


async def get(session: Session, pass_id: int, *, lock: bool = False) -> Pass | None:
    return next(map(_decode, await session.column(str, "pass", lock=lock, id=pass_id)), None)


async def latest(session: Session, kind: PassKind, *, dry_run: bool, lock: bool = False) -> Pass | None:
    found = await session.column(int, "latest_pass", kind=kind, dry_run=dry_run)
    return await get(session, found[0], lock=lock) if found else None


async def recent(session: Session, limit: int) -> list[Pass]:
    """Returns so many of each kind, since canaries would crowd out the sweeps."""
    sweeps, canaries = [await session.column(str, "recent_passes", kind=k, limit=limit) for k in ("sweep", "canary")]
    return sorted(map(_decode, sweeps + canaries), key=lambda run: -run.id)


async def _save(session: Session, run: Pass) -> None:
    await session.sql.rows("save_pass", id=run.id, ended_at=run.ended_at, state=as_json(run))


async def start(session: Session, router: Router, kind: PassKind, by: str, *, dry_run: bool) -> Pass:
    """If a pass of the same kind is running, it takes the request on, so that every page is checked after now."""
    run, now = await latest(session, kind, dry_run=dry_run, lock=True), session.now
    expected = await session.total("targets") - await session.total("suppressed") - await session.total("orphaned")
    if kind == "canary":
        expected = min(expected, router.settings.change_probe.canary.size * len(all_endpoints(router)))
    samples = await canary.samples(session, router, by) if kind == "canary" else {}
    session.notify(PASSES)
    if run is None or run.ended_at is not None:
        if kind == "sweep" and not dry_run:
            await session.set_meta(SWEEP_BEGAN_AT, str(now))
        [pass_id] = await session.column(int, "next_pass_id")
        run = Pass(pass_id, kind, dry_run, by, now, now, expected, PassRecord(), samples=samples)
        await session.sql.rows("insert_pass", id=pass_id, kind=kind, dry_run=dry_run, state=as_json(run))
        return run
    if kind == "canary":
        run = replace(run, horizon=now, cursor=(-1, ""), progress={}, samples=samples, batches={}, started_by=by)
    elif dry_run:
        run = Pass(run.id, kind, dry_run, by, now, now, expected, PassRecord())
    else:
        run.horizon, run.expected = now, run.visited + expected
        for progress in run.progress.values():
            progress.struggles = 0
    await _save(session, run)
    return run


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
            return await _end(session, router, run)
        await _save(session, run)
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
    endpoints = [endpoint for endpoint in all_endpoints(router) if endpoint not in _given_up(run)]
    for token, batch in list(run.batches.items()):
        if batch.has_lapsed(session.now, live) and batch.endpoint not in endpoints:
            # Its endpoint has been given up or renamed, so its URLs go to whichever has them now.
            asks = await _asks_for(session, router, run.batches.pop(token).ids)
            for endpoint in endpoints:
                own = [ask[0].id for ask in asks if _endpoint_of(router, ask) == endpoint]
                _hand_back(run, endpoint, own)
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
    rate, progress = CallRate(session, router, endpoint), _progress(run, endpoint)
    if by_inputs := endpoint in router.input_endpoints:
        # How many calls such a page needs is known only when it is checked, so it takes them from the rate then.
        allowed, spacing = min(_LARGEST_INPUT_BATCH, int(router.settings.change_probe.rate_per_second) + 1), 0.0
    else:
        allowed, spacing = await rate.allowed_for_pass(BATCH)
    lapsed = (
        t for t, batch in run.batches.items() if batch.endpoint == endpoint and batch.has_lapsed(session.now, live)
    )
    if token := next(lapsed, None):
        if not allowed:
            return Later(spacing)
        ids = run.batches.pop(token).ids
        _hand_back(run, endpoint, ids[allowed:])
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
    progress, label = _progress(run, endpoint), _label(router, endpoint)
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
    progress, label, asks = _progress(run, endpoint), _label(router, endpoint), list[Ask]()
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


def _hand_back(run: Pass, endpoint: str, ids: Collection[str]) -> None:
    if ids:
        run.batches[secrets.token_hex(6)] = Batch(list(ids), endpoint)


def _progress(run: Pass, endpoint: str) -> Progress:
    return run.progress.get(endpoint) or run.progress.setdefault(endpoint, Progress(run.cursor))


def _given_up(run: Pass) -> list[str]:
    return [endpoint for endpoint, progress in run.progress.items() if progress.struggles >= MOST_STRUGGLES]


async def store_batch(
    session: Session, router: Router, batch: LeasedBatch, results: Sequence[ProbeResult]
) -> Ended | None:
    run = await get(session, batch.pass_id, lock=True)
    assert run
    most = router.settings.change_probe.max_triggers_per_sweep
    left = Allowance(most - run.unexplained, most - run.record.unproven)
    decided = await store_results(session, router, results, run.kind, dry_run=run.dry_run, left=left)
    for address, _, seen in results if run.kind == "sweep" and not run.dry_run else ():
        # A failed call goes to the back too, or a few products that always fail would lead every sweep and stop it.
        if seen.error and (page := session.current(address.id)).target:
            session.put(page.with_target(checked_at=seen.asked_at + seen.age))
    counts = [
        _Counted(one.address, one.rule.label, found, one.observation.error, one.observation.struggling)
        for one, found in decided
    ]
    sent_at = min((seen.asked_at + seen.age for _, _, seen in results), default=None)
    return await _finish_batch(session, router, run, batch, counts, sent_at)


async def store_input_batch(
    session: Session, router: Router, batch: LeasedBatch, checks: Sequence[PageCheck]
) -> Ended | None:
    run, counts = await get(session, batch.pass_id, lock=True), []
    assert run
    await session.pages([check.address for check in checks])
    for check in checks:
        decision = await inputs.store_check(session, router, check, run.kind, dry_run=run.dry_run)
        counts.append(_Counted(check.address, batch.endpoint, decision, inputs.error_of(check), check.struggling))
        if not decision and (page := session.current(check.address.id)).target and not run.dry_run:
            session.put(page.with_target(checked_at=session.now))
    return await _finish_batch(session, router, run, batch, counts, batch.horizon)


async def _finish_batch(
    session: Session, router: Router, run: Pass, batch: LeasedBatch, counts: list[_Counted], sent_at: float | None
) -> Ended | None:
    # A batch that has gone to another node, or whose pass has stopped, is stored but not counted.
    if run.ended_at is not None or not (leased := run.batches.pop(batch.token, None)):
        return None
    progress = _progress(run, batch.endpoint)
    for one in counts:
        run.visited += 1
        if one.decision:
            _count(run, one.rule, one.decision, one.error)
        if progress.struggles < MOST_STRUGGLES:
            progress.struggles = progress.struggles + 1 if one.struggling else 0
    await _render_the_gone(session, run, at_the_end=False)
    _hand_back(run, batch.endpoint, set(leased.ids) - {one.address.id for one in counts})
    if run.kind == "sweep" and run.horizon > batch.horizon and sent_at is not None:
        # The sweep was asked for again meanwhile, so it must come back to these URLs.
        if batch.endpoint in router.input_endpoints:
            _hand_back(run, batch.endpoint, leased.ids)
        else:
            progress.cursor = min(progress.cursor, (sent_at, ""))
    if set(_given_up(run)) >= set(all_endpoints(router)):
        return await _end(session, router, run)
    await _save(session, run)
    return None


def _count(run: Pass, rule: str, decision: Decision, error: str | None) -> None:
    record = run.record
    run.unexplained += decision.unexplained
    record.probed += 1
    setattr(record, decision.outcome, getattr(record, decision.outcome) + 1)
    record.caught_up += decision.caught_up
    record.ignored += decision.ignored
    record.page_mismatch += decision.mismatch
    record.held += decision.held
    record.triggered += bool(decision.triggered)
    record.deferred += decision.deferred and not decision.triggered
    record.verified += decision.verified
    record.unproven += decision.unproven
    for counts, names in ((record.slot_changes, decision.changed_slots), (record.field_mismatch, decision.differing)):
        of_rule = counts.setdefault(rule, {})
        for name in names:
            of_rule[name] = of_rule.get(name, 0) + 1
    if error and (error in record.errors or len(record.errors) < _ERRORS_KEPT):
        record.errors[error] = record.errors.get(error, 0) + 1
    if error and len(record.failed_urls) < _URLS_KEPT:
        record.failed_urls[decision.page.key] = error
    absences = run.absences.get(rule) or run.absences.setdefault(rule, Absences())
    absences.answered += decision.outcome != "failed"
    absences.gone += decision.may_be_gone
    if decision.may_be_gone and len(absences.undecided) < _MOST_UNDECIDED:
        absences.undecided.append(decision.page.id)
    if (sample := run.samples.get(rule)) and decision.outcome in ("unchanged", "changed"):
        sample.compared += 1
        sample.changed += decision.outcome == "changed"


async def _render_the_gone(session: Session, run: Pass, *, at_the_end: bool) -> None:
    """A call that says "no such thing" is believed once enough other calls have shown that the endpoint works."""
    for absences in run.absences.values():
        is_known = at_the_end or absences.answered >= _ENOUGH_CALLS
        if absences.undecided and is_known and not endpoint_has_moved(absences.gone, absences.answered):
            believed, absences.undecided = absences.undecided, []
            run.record.gone += len(believed)
            if not run.dry_run:
                await render_gone(session, believed, run.kind)


async def _end(session: Session, router: Router, run: Pass) -> Ended:
    run.ended_at, run.stopped, run.batches = session.now, _why_stopped(router, run), {}
    await _render_the_gone(session, run, at_the_end=True)
    run.record.field_guard = await guard.report(session, router)
    if run.kind == "canary":
        await canary.trip(session, router, run)
        if run.tripped and not run.dry_run:
            await start(session, router, "sweep", "canary", dry_run=False)
    await _save(session, run)
    session.notify(PASSES)
    session.after_commit(_log_end, run)
    return Ended(run)


def _why_stopped(router: Router, run: Pass) -> str | None:
    if not router.checks:
        return "checks are turned off"
    if not (given_up := _given_up(run)):
        return None
    who = (
        "the origin"
        if len(router.endpoints) <= 1 and len(given_up) == 1
        else f"the endpoint of {' and '.join(given_up)}"
    )
    return f"{who} failed {MOST_STRUGGLES} times in a row"


def _log_end(run: Pass) -> None:
    logger = log.bind(id=run.id, dry_run=run.dry_run, **msgspec.to_builtins(run.record))
    if run.stopped:
        logger.warning(f"{run.kind} stopped", because=run.stopped)
    else:
        logger.info(f"{run.kind} finished")
    for rule in (*run.tripped, *run.held_off):
        log.warning("a catalogue-wide change is under way", rule=rule, acted=rule in run.tripped and not run.dry_run)
