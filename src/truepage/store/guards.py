"""The mapping guard's state, which all nodes share."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import structs

from truepage.core.probe import guard
from truepage.core.probe.guard import Guard
from truepage.core.probe.rules import CLAIM, Field
from truepage.core.routes import Router
from truepage.store.session import Session


class Guarded(NamedTuple):
    rule: str
    site: str
    field: str
    """The field's id."""


class Turned(NamedTuple):
    """A field that has just been disarmed, or armed again."""

    rule: str
    site: str
    field: Field
    guard: Guard


Disarmed = defaultdict[tuple[str, str], set[str]]
"""The ids of the disarmed fields, by rule and site."""


async def every(session: Session) -> dict[Guarded, Guard]:
    return {Guarded(*row[:3]): Guard(row[3], row[4], bool(row[5])) for row in await session.sql.rows("guards")}


async def disarmed(session: Session) -> Disarmed:
    found: Disarmed = defaultdict(set)
    for (rule, site, field), state in (await every(session)).items():
        if not state.armed:
            found[rule, site].add(field)
    return found


async def witness(session: Session, router: Router, seen: Iterable[tuple[str, str, Field, bool]]) -> list[Turned]:
    """Counts comparisons, each a rule, a site, a field and whether it agreed."""
    verdicts: defaultdict[Guarded, list[bool]] = defaultdict(list)
    fields, turned = {}, []
    for rule, site, field, agreed in seen:
        verdicts[Guarded(rule, site, field.id)].append(agreed)
        fields[field.id] = field
    for name in sorted(verdicts):
        while not (rows := await session.sql.locked("guard", **name._asdict())):
            await session.sql.rows("add_guard", **name._asdict())
        field = fields[name.field]
        before = state = Guard(rows[0][0], rows[0][1], bool(rows[0][2]))
        for agreed in verdicts[name]:
            state = state.after(agreed, router.settings.change_probe.mapping_guard, disarmable=field.label != CLAIM)
        await session.sql.rows("set_guard", **name._asdict(), **structs.asdict(state))
        if state.armed != before.armed:
            turned.append(Turned(name.rule, name.site, field, state))
            if not state.armed:
                await _pardon(session, router, name)
    return turned


async def _pardon(session: Session, router: Router, name: Guarded) -> None:
    await session.flush()
    excused = (await disarmed(session))[name.rule, name.site]
    for page in await session.existing(url_id for (url_id,) in await session.sql.rows("blamed", field=name.field)):
        address = router.stored_at(page.key)
        rule = address and router.rule_for(address)
        if address and rule and (rule.label, address.site) == name[:2]:
            session.put(lifted := guard.pardoned(page, excused, address.route.interval))
            if lifted != page:
                session.note(page.id, "pardon")


async def report(session: Session, router: Router) -> dict[str, dict[str, dict[str, int | bool]]]:
    """By rule and field, summed over the sites."""
    states = await every(session)
    found: dict[str, dict[str, dict[str, int | bool]]] = {}
    for rule in router.rules:
        for label in dict.fromkeys(field.label for field in rule.fields):
            ids = [field.id for field in rule.fields if field.label == label]
            of_field = [state for name, state in states.items() if name.rule == rule.label and name.field in ids]
            found.setdefault(rule.label, {})[label] = {
                "witnessed": round(sum(state.witnessed for state in of_field)),
                "disagreed": round(sum(state.disagreed for state in of_field)),
                "armed": all(state.armed for state in of_field),
            }
    return found
