"""When a new render still disagrees, the site's own page says so: it is served, and retried on the back-off."""

from collections.abc import Sequence

from truepage.config.values import Device
from truepage.core import schedule, urls
from truepage.core.pages import Dispute, Page
from truepage.core.probe.evidence import Evidence
from truepage.core.probe.observations import Observation, kept
from truepage.core.probe.rules import Field, Rule


def _mark(value: str) -> str:
    return urls.digest(kept(value))[:12]


def dispute(page: Page, device: Device, fields: Sequence[Field], seen: Observation) -> Page:
    """Remembers what a trigger was about, to know the same disagreement in the next render."""
    if not (page.target and device in page.target.turns):
        return page
    turn = page.turn(device)
    raised = {field.id: Dispute(field.label, _mark(seen.values[field.path]), turn.triggered_at) for field in fields}
    # A copy that waits to be replaced says nothing new: what was already in dispute stays as it was.
    fresh = {
        name: new for name, new in raised.items() if name not in turn.disputes or turn.disputes[name].value != new.value
    }
    return page.with_turn(device, disputes=turn.disputes | fresh)


def review(
    page: Page, device: Device, evidence: Evidence, seen: Observation, now: float, first_retry: float
) -> tuple[Page, list[Field]]:
    """Returns the fields that are held. A dispute ends when its field stops disagreeing or the origin's value moves."""
    if not (page.target and (turn := page.turn(device)).disputes):
        return page, []
    held = [
        field
        for field in evidence.disagreeing
        if (earlier := turn.disputes.get(field.id))
        and earlier.value == _mark(seen.values[field.path])
        and earlier.at < page.copies[device].read_at
    ]
    disputes = {field.id: turn.disputes[field.id].but(retries=turn.disputes[field.id].retries or 1) for field in held}
    newly = any(not turn.disputes[field.id].retries for field in held)
    return page.with_turn(
        device, disputes=disputes, due_at=min(turn.due_at, now + first_retry) if newly else turn.due_at
    ), held


def after_render(
    page: Page, device: Device, evidence: Evidence, now: float, first_retry: float, interval: float
) -> Page:
    """`evidence` is the new copy's, against the baseline."""
    turn, copy = page.turn(device), page.copies[device]
    remaining = {field.id: turn.disputes[field.id] for field in evidence.disagreeing if field.id in turn.disputes}
    retried = {name: hold.but(retries=hold.retries + 1) for name, hold in remaining.items() if hold.retries}
    due_at = turn.due_at
    if retried:
        due_at = min(
            due_at, now + schedule.back_off(first_retry, min(hold.retries for hold in retried.values()) - 1, interval)
        )
        # A hold's retries never count for the guard.
        page = page.with_copy(device, copy.but(counted=" ".join(retried)))
    return page.with_turn(device, disputes=remaining | retried, due_at=due_at)


def within(page: Page, rule: Rule | None) -> Page:
    """Ends the disputes of fields that the page's rule no longer has, and all that a rule left if it has none."""
    assert page.target
    ids = {field.id for field in rule.fields} if rule else set()
    for device, turn in page.target.turns.items():
        if turn.disputes.keys() - ids:
            page = page.with_turn(device, disputes={name: turn.disputes[name] for name in turn.disputes.keys() & ids})
    return page if rule else page.with_target(call_failure=None)
