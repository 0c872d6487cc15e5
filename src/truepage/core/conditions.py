"""One word for how a target is doing, to search by."""

from typing import Literal

from truepage.core.pages import Page

Condition = Literal["orphaned", "suppressed", "wrong-failing", "wrong", "failing", "held", "pending", "good"]


def condition(page: Page) -> Condition | None:
    if (target := page.target) is None:
        return None
    if not target.in_rotation:
        return "suppressed" if target.orphaned_at is None else "orphaned"
    failing = any(turn.error for turn in target.turns.values())
    copies = [copy for device in target.turns if (copy := page.rendered(device))]
    if any(copy.wrong_at for copy in copies):
        return "wrong-failing" if failing else "wrong"
    if failing:
        return "failing"
    if target.held:
        return "held"
    return "good" if copies else "pending"
