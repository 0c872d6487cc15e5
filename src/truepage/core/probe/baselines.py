"""The last observation of a URL, and what differs in the next."""

from typing import Literal, NamedTuple

from truepage.core.pages import Baseline
from truepage.core.probe.observations import Observation, kept
from truepage.core.probe.rules import Rule

SIGNAL = "signal"

_MOST_COUNTED = 10


class Difference(NamedTuple):
    start: Literal["seeded", "rebaselined"] | None
    """Set when there was nothing to compare with."""
    slots: list[str]
    """All that changed, ignored ones included. SIGNAL stands for a move to or from a literal."""
    shown: dict[str, str]
    """The old value of each changed path that the page may show."""


def difference(rule: Rule, baseline: Baseline | None, seen: Observation) -> Difference:
    if baseline is None:
        return Difference("seeded", [], {})
    if baseline.signature != seen.signature:
        return Difference("rebaselined", [], {})
    if baseline.literal != seen.literal:
        return Difference(None, [SIGNAL], {SIGNAL: ""})
    known = {slot: path for slot, path in rule.slots.items() if path in baseline.values}
    if seen.literal is None and not known:
        return Difference("seeded", [], {})
    slots = [slot for slot, path in known.items() if baseline.values[path][0] != kept(seen.values[path])]
    return Difference(
        None, slots, {known[slot]: baseline.values[known[slot]][0] for slot in slots if slot not in rule.ignored}
    )


def advanced(rule: Rule, baseline: Baseline | None, seen: Observation, found: Difference, *, dry_run: bool) -> Baseline:
    """A dry run adds what is new, but leaves every change for a real pass to find."""
    same_call = baseline if baseline and baseline.signature == seen.signature else None
    if same_call and dry_run and same_call.literal != seen.literal:
        return same_call
    earlier, values = same_call.values if same_call else {}, {}
    for path, value in seen.values.items():
        stays = path in earlier and (dry_run or earlier[path][0] == kept(value))
        values[path] = earlier[path] if stays else (kept(value), seen.asked_at)
    read_at = same_call.read_at if same_call and dry_run else seen.asked_at
    if same_call is None:
        # Another call may well give the same values, and a cache may still lag behind the last change of one.
        known = baseline.values if baseline else {}
        moved = {path for path in known.keys() & values.keys() if known[path][0] != values[path][0]}
        changed = tuple(sorted(moved.union(baseline.changed if baseline else ()) & values.keys()))
        return Baseline(seen.signature, read_at, values, seen.literal, rule.label, changed)
    changed, in_a_row = same_call.changed, same_call.changes_in_a_row
    if not dry_run:
        in_a_row = min(in_a_row + 1, _MOST_COUNTED) if found.shown else 0
        changed = tuple(sorted({*changed, *found.shown} & values.keys())) if found.shown else changed
    return Baseline(seen.signature, read_at, values, seen.literal, rule.label, changed, in_a_row)
