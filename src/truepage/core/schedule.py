"""When each target is rendered, and which goes first.

1. A waiting crawler comes first, then a page known to be wrong (most crawled first), then one that was asked for.
2. The rest go by lateness relative to their interval, listed URLs first.
3. A discovered URL is left out until a crawler asks for it again.
"""

import math
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from truepage.config.values import Device
from truepage.core.pages import Lease, Page, Target, Turn, Urgency

_JITTER = 0.1
_UNASKED_RETRIES = 2


class Lane(IntEnum):
    WAITING = 0
    WAITING_UNKNOWN = 1
    WRONG = 2
    ASKED = 3
    LISTED = 4
    UNLISTED = 5


class Position(NamedTuple):
    lane: Lane
    rank: float
    """The order within the lane. A target may be leased once its rank is no later than the time."""
    device: Device


class Head(NamedTuple):
    """The first target of one site, route and lane."""

    id: str
    lane: Lane
    rank: float
    interval: float


def position(page: Page, now: float) -> Position | None:
    """Where the target stands in the queue; None while it is left out."""
    target = page.target
    if target is None or target.orphaned_at is not None:
        return None
    turns = [
        Position(_lane(page, target, turn), turn.due_at, device)
        for device, turn in target.turns.items()
        if not _left_out(target, turn)
    ]
    if not turns:
        return None
    first = min(turns, key=lambda turn: (max(turn.rank, now), turn.lane, turn.rank))
    if target.lease and target.lease.until > now:
        return first._replace(rank=target.lease.until)
    if first.lane is Lane.WRONG and first.rank <= now:
        return first._replace(rank=-target.crawls)
    return first


def _lane(page: Page, target: Target, turn: Turn) -> Lane:
    if turn.waiting:
        unknown = target.discovered and not any(copy.kind == "render" for copy in page.copies.values())
        return Lane.WAITING_UNKNOWN if unknown else Lane.WAITING
    if turn.urgency is Urgency.ROUTINE:
        return Lane.LISTED if target.listed else Lane.UNLISTED
    return Lane.WRONG if turn.urgency is Urgency.WRONG else Lane.ASKED


def _left_out(target: Target, turn: Turn) -> bool:
    return (
        target.discovered
        and turn.read_at is not None
        and max(target.asked_at, turn.filed_at) < turn.read_at
        and not turn.waiting
        and not 0 < turn.setbacks <= _UNASKED_RETRIES
        and not target.suppressed
    )


def pick(
    by_site: Mapping[str, Sequence[Head]], now: float, *, unknown_has_its_share: bool, slow: Collection[str] = ()
) -> Head | None:
    """The first site with a waiting crawler is served, or else the first with any work. A `slow` one keeps its turn.

    `unknown_has_its_share`: one more miss on an unknown URL would give those over half of the renderers.
    """
    if unknown_has_its_share and any(head.lane is Lane.WRONG for heads in by_site.values() for head in heads):
        by_site = {
            site: [head for head in heads if head.lane is not Lane.WAITING_UNKNOWN] for site, heads in by_site.items()
        }
    awaited = (
        heads
        for site, heads in by_site.items()
        if site not in slow and any(head.lane <= Lane.WAITING_UNKNOWN for head in heads)
    )
    heads = next(awaited, None) or next(filter(None, by_site.values()), ())

    def order(head: Head) -> tuple[int, float]:
        if head.lane >= Lane.LISTED:
            return head.lane, (head.rank - now) / head.interval
        return max(head.lane, Lane.WAITING_UNKNOWN), head.rank

    return min(heads, key=order, default=None)


def lease(page: Page, device: Device, node: str, now: float, length: float) -> Page:
    turn = page.turn(device)
    # It follows every filing that it has seen, even if the clock stood still or stepped back.
    at = max(now, math.nextafter(max(turn.filed_at, turn.triggered_at), math.inf))
    return page.with_turn(device, owed=None).with_target(lease=Lease(node, device, at, now + length))


def release(page: Page, held: Lease) -> Page:
    return page.with_target(lease=None) if page.target and page.target.lease == held else page


def file(page: Page, now: float, urgency: Urgency, devices: Iterable[Device] | None = None) -> Page:
    """Due now, whatever its back-off. A render already under way does not count."""
    assert page.target
    instant = _after_lease(page.target, now)
    for device in page.target.turns if devices is None else devices:
        turn = page.turn(device)
        due_at, urgent = min(turn.due_at, now), min(turn.urgency, urgency)
        page = page.with_turn(device, due_at=due_at, urgency=urgent, filed_at=instant)
    return page


def trigger(
    page: Page, now: float, devices: Sequence[Device] | None = None, owed: dict[str, str | None] | None = None
) -> Page:
    """Marks the copies wrong, voids any render under way, and files the target.

    A render under way is still good if its record shows `owed`, and nothing else was filed since it began.
    """
    for device in page.devices() if devices is None else devices:
        if copy := page.copies.get(device):
            page = page.with_copy(device, copy.but(wrong_at=now, wrong_by=None))
        if (target := page.target) and device in target.turns:
            held = target.lease
            first = held and held.device == device and held.at > target.turns[device].filed_at
            page = file(page, now, Urgency.WRONG, [device])
            page = page.with_turn(device, triggered_at=_after_lease(target, now), owed=owed if first else None)
    return page


def unfile_trigger(page: Page, device: Device) -> Page:
    """Takes back the render that the last trigger asked for. Anything filed since, such as a revalidation, stands."""
    turn = page.turn(device)
    return page.with_turn(device, filed_at=0, urgency=Urgency.ROUTINE) if turn.filed_at == turn.triggered_at else page


def _after_lease(target: Target, now: float) -> float:
    return max(now, target.lease.at) if target.lease else now


def hasten(page: Page, device: Device, now: float) -> Page:
    """A crawler wanted a newer copy than there is. That moves the turn up, but not out of a back-off."""
    turn = page.turn(device)
    if (turn.setbacks and turn.due_at > now) or turn.verdict:
        return page
    return page.with_turn(device, due_at=min(turn.due_at, now), urgency=min(turn.urgency, Urgency.ASKED))


def backing_off(turn: Turn, now: float) -> bool:
    return turn.error is not None and turn.due_at > now


def back_off(first: float, repeats: int, longest: float) -> float:
    return float(min(first * 4 ** min(repeats, 30), longest))


def next_due(url_id: str, read_at: float, interval: float) -> float:
    """A little early, by a share of its own, so that pages rendered together don't come back together."""
    return read_at + interval * (1 - _JITTER * spread(url_id))


def spread(url_id: str) -> float:
    """A number from 0 to 1 that stands in for a random one."""
    return zlib.crc32(url_id.encode()) / 2**32
