"""What follows from a crawler asking for a page that has no copy to serve."""

from typing import Literal, NamedTuple

from truepage.config.values import Device
from truepage.core import schedule
from truepage.core.pages import Page, Urgency
from truepage.core.routes import Address

NoRender = Literal[
    "failed",
    "late",
    "paused",
    "no-renderer",
    "too-many-waiting",
    "throttled",
    "back-off",
    "discovery-limit",
    "store-unavailable",
    "store-full",
    "gated",
]

_WAITING_PER_RENDERER = 16
_REOPEN_EVERY = 6 * 3600
_DISCOVERED_DUE_WITHIN = 120


class Fleet(NamedTuple):
    """The renderers of the whole cluster, as one site's crawler finds them."""

    halted: Literal["paused", "store-full"] | None
    slots: dict[str, int]
    """By live node."""
    waiting: int
    """The site's pages that crawlers are waiting for."""
    opens_at: float
    """When the site's rate next allows a render."""


def discovered(page: Page, address: Address, devices: tuple[Device, ...], now: float, *, at_once: bool) -> Page:
    due_at = now if at_once else now + _DISCOVERED_DUE_WITHIN * schedule.spread(page.id)
    return page.targeted(address, devices, now, due_at).with_target(discovered=True, asked_at=now)


def wait_for_render(
    page: Page, device: Device, fleet: Fleet, now: float, deadline: float
) -> tuple[Page, NoRender | None]:
    """Puts the crawler at the front of the queue, unless it would wait for a render that can't come."""
    assert page.target
    if (held := page.target.lease) and held.node not in fleet.slots:
        page = schedule.release(page, held)
    turn = page.turn(device)
    if obstacle := _obstacle(page, device, fleet, now, deadline):
        return schedule.hasten(page, device, now), obstacle
    if turn.waiting:
        return page, None
    return page.with_turn(device, waiting=True, due_at=now).with_target(asked_at=now), None


def _obstacle(page: Page, device: Device, fleet: Fleet, now: float, deadline: float) -> NoRender | None:
    assert page.target
    turn, held = page.turn(device), page.target.lease
    if held and held.device == device and held.at > turn.triggered_at and held.until > now:
        return None
    if schedule.backing_off(turn, now):
        return "back-off"
    if fleet.halted:
        return fleet.halted
    if not (slots := sum(fleet.slots.values())):
        return "no-renderer"
    if fleet.opens_at >= max(deadline, now):
        return "throttled"
    if not turn.waiting and fleet.waiting >= _WAITING_PER_RENDERER * slots:
        return "too-many-waiting"
    return None


def found_alive(page: Page, device: Device, now: float) -> Page:
    """The origin answered a proxied request for this target with 200 and HTML."""
    assert page.target
    gone = [
        held
        for held, turn in page.target.turns.items()
        if turn.verdict and turn.verdict.reason == "http-gone" and not turn.verdict.declared
    ]
    if device not in gone or now - page.target.reopened_at < _REOPEN_EVERY:
        return schedule.hasten(page, device, now)
    for held in gone:
        page = page.with_turn(held, verdict=None).with_copy(held, None)
    return schedule.file(page.with_target(reopened_at=now), now, Urgency.ASKED, gone)
