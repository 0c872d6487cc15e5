"""The one path by which an observation is judged and stored, whoever asked."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import structlog

from truepage.config.values import Device
from truepage.core import invalidation
from truepage.core.entities.registry import Observer, canonical_in
from truepage.core.pages import Page
from truepage.core.probe import failures
from truepage.core.probe.decision import Decision, Detection, Terms, decide
from truepage.core.probe.observations import Observation
from truepage.core.probe.rules import Rule
from truepage.core.routes import Address, Router
from truepage.metrics.declared import PROBES, RENDERS_SAVED, SERVED_WRONG_SECONDS, WRONG_SERVES
from truepage.observe import canonicals
from truepage.observe.canonicals import Registered, Report
from truepage.store import guards, invalidations, probe_rate
from truepage.store.session import Session

log = structlog.get_logger()

Asker = Literal["sweep", "canary", "check", "render-check"]

_VALUE_SHOWN = 300


class Sighting(NamedTuple):
    address: Address
    rule: Rule
    seen: Observation

    @property
    def endpoint(self) -> str:
        return self.rule.endpoint(self.address.site)


class Allowance(NamedTuple):
    """How many more pages may be rendered with no change at the origin behind them."""

    mismatches: float = math.inf
    unproven: float = 0


_ANY_MISMATCH = Allowance()


@dataclass
class Judged:
    """What a transaction did, to be published once it has committed."""

    decisions: list[tuple[Sighting, Decision]] = field(default_factory=list)
    served_wrong: list[tuple[str, str, float, int]] = field(default_factory=list)
    turned: list[guards.Turned] = field(default_factory=list)
    registered: Registered = field(default_factory=Registered)

    def publish(self) -> None:
        self.registered.publish()
        for sighting, decision in self.decisions:
            PROBES.add(sighting.rule.label, decision.outcome)
            saved = {"caught-up": decision.caught_up, "ignored": decision.ignored, "verified": decision.verified}
            if not decision.triggered and (reason := next(filter(saved.get, saved), None)):
                RENDERS_SAVED.add(reason)
        for detector, label, seconds, serves in self.served_wrong:
            SERVED_WRONG_SECONDS.observe(seconds, detector, label)
            WRONG_SERVES.add(detector, label, amount=serves)
        for rule, site, mapping, guard in self.turned:
            report = log.bind(rule=rule, site=site, slot=mapping.slot, path=mapping.path, fact=mapping.fact)
            if guard.armed:
                report.info("a field agrees again, and is armed")
            else:
                share = f"{guard.disagreed / guard.witnessed:.0%}"
                report.warning("a field disagrees so often that its mapping looks wrong, and is disarmed", share=share)


async def judge(
    session: Session,
    router: Router,
    sightings: Sequence[Sighting],
    asker: Asker,
    *,
    dry_run: bool = False,
    left: Allowance = _ANY_MISMATCH,
    unserved: Device | None = None,
) -> Judged:
    """The triggers and the new baselines are stored together, or not at all. No crawler saw `unserved`'s copy."""
    judged, dry_run = Judged(), dry_run or router.settings.change_probe.dry_run
    await session.pages([sighting.address for sighting in sightings])
    disarmed, covers = await guards.disarmed(session), await invalidations.covers(session)
    mismatches_left, unproven_left = left
    for sighting in sightings:
        address, rule, seen = sighting
        page = session.current(address.id)
        sighting = sighting._replace(seen=(seen := failures.screened(page, rule, seen)))
        terms = Terms(
            session.now,
            min(router.settings.render.retry_after, address.route.interval),
            disarmed[rule.label, address.site],
            dry_run,
            mismatches_left > 0,
            invalidation.latest(covers, address)[1] if covers else None,
            unproven_left > 0 and router.settings.change_probe.render_check,
        )
        decision = decide(page, rule, seen, terms)
        mismatches_left -= decision.unexplained
        unproven_left -= decision.unproven
        session.put(decision.page)
        judged.decisions.append((sighting, decision))
        if asker != "canary":
            served = [found for found in decision.detections if found.device != unserved]
            await record_detections(session, judged, page, served, asker)
        if not dry_run:
            _note(session, page, sighting, decision, asker)
    struggles = sorted((one for one in sightings if one.seen.struggling), key=_severity)
    for endpoint, worst in sorted({one.endpoint: one.seen for one in struggles}.items()):
        await probe_rate.yield_to(session, router, endpoint, worst)
    witnessed = (
        (sighting.rule.label, sighting.address.site, mapping, agreed)
        for sighting, decision in judged.decisions
        for mapping, agreed in decision.witnessed
    )
    judged.turned = await guards.witness(session, router, witnessed)
    observer: Observer = "check" if asker == "check" else "probe"
    reports = [
        Report(address, named, observer, seen.asked_at)
        for (address, rule, seen), decision in judged.decisions
        if address.route.entity_prefix
        and (named := canonical_in(decision.page, rule, seen, disarmed[rule.label, address.site])) is not None
    ]
    judged.registered = await canonicals.report(session, router, reports, dry_run=dry_run)
    return judged


def _severity(struggle: Sighting) -> tuple[float, float]:
    return struggle.seen.retry_after or 0, struggle.seen.sent_at


async def render_gone(session: Session, ids: Sequence[str], asker: Asker) -> None:
    for page in await session.existing(ids):
        if failures.may_be_gone(page):
            session.put(failures.filed(page, session.now))
            session.note(page.id, "gone", by=asker)


async def record_detections(
    session: Session, judged: Judged, page: Page, detections: Sequence[Detection], asker: str
) -> None:
    """Once for each copy, though a dry run finds the same one again at every pass."""
    for device, label, right_at, serves in detections:
        copy = {"url_id": page.id, "device": device, "right_at": right_at}
        detector = "check-raw" if page.copies[device].kind == "raw" else asker
        if await session.sql.rows("add_detection", detector=detector, field=label, now=session.now, **copy):
            session.note(page.id, "served-wrong", device=device, field=label, rightAt=right_at, by=detector)
            judged.served_wrong.append((detector, label, session.now - right_at, serves))


def _note(session: Session, before: Page, sighting: Sighting, decision: Decision, asker: Asker) -> None:
    """Only observations that differed are worth a line in the URL's history."""
    if decision.triggered:
        kind = "trigger"
    elif decision.caught_up:
        kind = "caught-up"
    elif decision.held and not (before.target and before.target.held):
        kind = "held"
    elif decision.verified:
        kind = "verified"
    elif decision.unproven:
        kind = "unproven"
    else:
        return
    rule, seen, old = sighting.rule, sighting.seen, before.baseline
    changed = {}
    for slot in decision.changed_slots:
        if path := rule.slots.get(slot):
            values = (old.values[path][0] if old else "", seen.values[path])
            changed[path] = [value if len(value) <= _VALUE_SHOWN else f"{value[:_VALUE_SHOWN]}…" for value in values]
        else:
            changed[slot] = [(old and old.literal) or "values", seen.literal or "values"]
    session.note(
        before.id,
        kind,
        by=asker,
        devices=decision.triggered or None,
        changed=changed or None,
        differing=list(decision.differing) or None,
    )
