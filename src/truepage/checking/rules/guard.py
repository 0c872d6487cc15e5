"""The mapping guard disarms a field that disagrees on nearly every page. A right mapping disagrees on almost none."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import structlog
from msgspec import structs

from truepage.config.probe import MappingGuard
from truepage.db.session import Session
from truepage.model.findings import Retracted
from truepage.model.routes import CLAIM, Field, Router
from truepage.model.structs import Frozen

log = structlog.get_logger()
Disarmed = defaultdict[tuple[str, str], set[str]]
"""The ids of the disarmed fields, by rule and site."""


class Guard(Frozen, frozen=True, array_like=True):
    witnessed: float = 0
    disagreed: float = 0
    armed: bool = True

    def after(self, agreed: bool, settings: MappingGuard, *, disarmable: bool) -> "Guard":
        witnessed, disagreed = self.witnessed + 1, self.disagreed + (not agreed)
        rate, armed = disagreed / witnessed, self.armed
        if disarmable and rate >= settings.threshold and witnessed >= settings.min_witnessed:
            armed = False
        elif rate < settings.threshold / 2:
            armed = True
        # Halving both counts keeps the rate recent.
        scale = 0.5 if witnessed >= 10 * settings.min_witnessed else 1
        return Guard(witnessed * scale, disagreed * scale, armed)


class _GuardRow(NamedTuple):
    rule: str
    site: str
    field: str
    witnessed: float
    disagreed: float
    armed: bool


async def disarmed(session: Session) -> Disarmed:
    found: Disarmed = defaultdict(set)
    for row in await session.fetch(_GuardRow, "guards"):
        if not row.armed:
            found[row.rule, row.site].add(row.field)
    return found


async def count(session: Session, router: Router, comparisons: Iterable[tuple[str, str, Field, bool]]) -> None:
    """Each comparison is a rule, a site, a field and whether it agreed."""
    by_field: defaultdict[tuple[str, str, str], list[bool]] = defaultdict(list)
    fields = {}
    for rule, site, field, agreed in comparisons:
        by_field[rule, site, field.id].append(agreed)
        fields[field.id] = field
    for (rule, site, field_id), agreements in sorted(by_field.items()):
        while not (found := await session.fetch(Guard, "guard", lock=True, rule=rule, site=site, field=field_id)):
            await session.sql.rows("add_guard", rule=rule, site=site, field=field_id)
        guard, field = found[0], fields[field_id]
        for agreed in agreements:
            guard = guard.after(agreed, router.settings.change_probe.mapping_guard, disarmable=field.label != CLAIM)
        await session.sql.rows("set_guard", rule=rule, site=site, field=field_id, **structs.asdict(guard))
        if guard.armed != found[0].armed:
            session.after_commit(_log_switch, rule, site, field, guard)
            if not guard.armed:
                await _retract(session, router, rule, site, field_id)


def _log_switch(rule: str, site: str, field: Field, guard: Guard) -> None:
    logger = log.bind(rule=rule, site=site, slot=field.slot, path=field.path, fact=field.fact)
    if guard.armed:
        logger.info("a field agrees again, and is armed")
    else:
        share = f"{guard.disagreed / guard.witnessed:.0%}"
        logger.warning("a field disagrees so often that its mapping looks wrong, and is disarmed", share=share)


async def _retract(session: Session, router: Router, label: str, site: str, field_id: str) -> None:
    await session.flush()
    fields = (await disarmed(session))[label, site]
    for page in await session.selected("blamed", field=field_id):
        address = router.stored_at(page.key)
        if address and (rule := router.rule_for(address)) and (rule.label, address.site) == (label, site):
            session.apply(page, Retracted(fields=fields, interval=address.route.interval))


async def report(session: Session, router: Router) -> dict[str, dict[str, dict[str, int | bool]]]:
    """Returns the counts by rule and field, summed over the sites."""
    rows = await session.fetch(_GuardRow, "guards")
    found: dict[str, dict[str, dict[str, int | bool]]] = {}
    for rule in router.rules:
        for label in dict.fromkeys(field.label for field in rule.fields):
            ids = [field.id for field in rule.fields if field.label == label]
            of_field = [row for row in rows if row.rule == rule.label and row.field in ids]
            found.setdefault(rule.label, {})[label] = {
                "witnessed": round(sum(row.witnessed for row in of_field)),
                "disagreed": round(sum(row.disagreed for row in of_field)),
                "armed": all(row.armed for row in of_field),
            }
    return found
