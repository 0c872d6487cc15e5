"""Pages to rows and back."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from msgspec import structs

from truepage.config.values import Device
from truepage.core import urls
from truepage.core.pages import Baseline, CallFailure, Copy, Lease, Page, Target, Turn
from truepage.core.schedule import Lane
from truepage.core.value import Value
from truepage.store.database import Row, as_json


class _State(Value, frozen=True):
    created_at: float
    turns: dict[Device, Turn]
    lease: Lease | None = None
    lastmod: float | None = None
    reopened_at: float = 0
    lastmod_was_ahead: bool = False
    call_failure: CallFailure | None = None
    wanted_at: float = 0


_decode_state = msgspec.json.Decoder(_State).decode
_decode_baseline = msgspec.json.Decoder(Baseline).decode


class Stored(NamedTuple):
    """A page with its place in the queue, which depends on when it was written."""

    page: Page
    lane: int | None = None
    rank: float | None = None
    condition: str | None = None


def stored_pages(targets: Sequence[Row], copies: Sequence[Row], baselines: Sequence[Row]) -> dict[str, Stored]:
    found, baseline_of = {}, {url_id: _decode_baseline(state) for url_id, state in baselines}
    for (
        url_id,
        key,
        lane,
        rank,
        condition,
        site,
        route,
        listed,
        discovered,
        orphaned_at,
        asked_at,
        crawls,
        checked_at,
        entity,
        state,
    ) in targets:
        target = Target(
            site=site,
            route=route,
            listed=bool(listed),
            discovered=bool(discovered),
            orphaned_at=orphaned_at,
            asked_at=asked_at,
            crawls=crawls,
            checked_at=checked_at,
            entity=entity,
            **structs.asdict(_decode_state(state)),
        )
        found[url_id] = Stored(Page(url_id, key, target, {}, baseline_of.get(url_id)), lane, rank, condition)
    for url_id, key, device, *fields in copies:
        if url_id not in found:
            found[url_id] = Stored(Page(url_id, key, None, {}, baseline_of.get(url_id)))
        found[url_id].page.copies[device] = Copy(*fields)
    return found


def target_row(stored: Stored) -> dict[str, object]:
    page, target = stored.page, stored.page.target
    assert target
    return structs.asdict(target) | {
        "id": page.id,
        "key": page.key,
        "lane": stored.lane,
        "rank": stored.rank,
        "condition": stored.condition,
        "leased_until": target.lease and target.lease.until,
        "suppressed": target.suppressed,
        "held": bool(target.held),
        "state": as_json(_State(*(getattr(target, name) for name in _State.__struct_fields__))),
    }


def only_moved(before: Stored, after: Stored) -> bool:
    """Whether a target differs only in its turns and its lease, and in nothing that is searched by."""
    old, new = before.page.target, after.page.target
    assert old and new
    searched = (before.condition, old.suppressed, bool(old.held)) == (after.condition, new.suppressed, bool(new.held))
    return searched and new == old.but(turns=new.turns, lease=new.lease)


def copy_row(page: Page, device: Device) -> dict[str, object]:
    copy = page.copies[device]
    names_itself = copy.canonical == urls.document_id(page.key)
    return structs.asdict(copy) | {"url_id": page.id, "key": page.key, "device": device, "names_itself": names_itself}


def stamps(copy: Copy) -> dict[str, object]:
    """The parts of a copy that a check changes when all is well. No total depends on them."""
    return {
        "confirmed_at": copy.confirmed_at,
        "verified_at": copy.verified_at,
        "checked_at": copy.checked_at,
        "check_after": copy.check_after,
        "check_state": copy.check_state,
        "canonical_at": copy.canonical_at,
        "serves": copy.serves,
        "counted": copy.counted,
    }


def count(totals: Counter[tuple[str, int]], stored: Stored, sign: int) -> None:
    """Adds this page's share of the `totals` table, or takes it away."""
    if target := stored.page.target:
        totals["count targets", 0] += sign
        totals["count listed", 0] += sign * target.listed
        totals["count discovered", 0] += sign * target.discovered
        totals["count suppressed", 0] += sign * bool(target.suppressed)
        totals["count held", 0] += sign * bool(target.held)
        totals[f"condition {stored.condition}", 0] += sign
        totals["count orphaned", 0] += sign * (target.orphaned_at is not None)
        if stored.lane is not None and stored.rank is not None:
            totals["count waiting", 0] += sign * (stored.lane <= Lane.WAITING_UNKNOWN)
            totals[f"lane {target.site} {target.route}", stored.lane] += sign
            totals["minute", max(0, int(stored.rank // 60))] += sign
    for copy in stored.page.copies.values():
        for route in {copy.route, target.route if target else copy.route}:
            totals[f"scope {route}", 0] += sign
        if copy.kind == "render":
            totals["count copies", 0] += sign
            totals["count copy_bytes", 0] += sign * copy.size
            totals["count wrong", 0] += sign * (copy.wrong_at is not None)
        else:
            totals["count expiring", 0] += sign
            totals["count expiring_bytes", 0] += sign * copy.size


def turns_in(state: str) -> dict[Device, Turn]:
    return _decode_state(state).turns
