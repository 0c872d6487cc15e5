"""A wrong mapping disagrees on nearly every page, and a right one on almost none."""

from collections.abc import Collection

from truepage.config.probe import MappingGuard
from truepage.core import schedule
from truepage.core.pages import Page, Urgency
from truepage.core.value import Value


class Guard(Value, frozen=True):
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
        # Halving keeps the rate recent.
        scale = 0.5 if witnessed >= 10 * settings.min_witnessed else 1
        return Guard(witnessed * scale, disagreed * scale, armed)


def pardoned(page: Page, disarmed: Collection[str], interval: float) -> Page:
    """Lifts the wrong marks that only disarmed fields caused."""
    for device, copy in page.copies.items():
        if copy.wrong_by and all(field in disarmed for field in copy.wrong_by.split()):
            page = page.with_copy(device, copy.but(wrong_at=None, wrong_by=None))
            # Anything filed since, such as a revalidation, still stands.
            if page.target and (turn := page.turn(device)).filed_at == turn.triggered_at:
                due_at = turn.due_at if turn.waiting else schedule.next_due(page.id, copy.read_at, interval)
                page = page.with_turn(device, urgency=Urgency.ROUTINE, due_at=due_at, disputes={})
    return page
