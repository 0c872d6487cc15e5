"""Notices when many of a site's pages change at once, as in a repricing, from what the checks before serving find.

Every copy from before that moment is then in doubt, however lately it was checked. It is checked again before it is
next served, beginning with the endpoint that has had most of the changes.

Until that is sure, crawlers would get wrong pages. So the first signs already put the copies in doubt, for the few
checks that it takes to tell.
"""

import math
from collections.abc import Collection
from functools import partial

import msgspec
import structlog

from truepage.db.json_values import as_json
from truepage.db.lookups import LookUp
from truepage.db.session import Session
from truepage.model.structs import Frozen, replace

log = structlog.get_logger()
_CHECKS_KEPT, _MANY = 32, 6
_USUAL_OVER, _DEVIATIONS = 512, 4
_LATEST_CHECKS, _UNLIKELY = 4, 0.01
_FIRST_USUAL, _LEAST_USUAL = 0.02, 0.005
"""The usual share falls no further, so the checks of a quiet site have nothing to write."""
_FADING = 0.9
_FORGOTTEN_UNDER = 0.1


class MassChange(Frozen, frozen=True):
    """One site's last mass change, and the signs of the next."""

    at: float = 0
    swept_at: float = 0
    """When one last called for a sweep."""
    suspected_at: float = 0
    """Since when the latest checks have found more changes than is likely. It is 0 while they don't."""
    recent: int = 0
    """One bit for each of the last checks of a copy that was not in doubt, which is set if the page had changed."""
    usual: float = _FIRST_USUAL
    """The share of such checks that find a change, over the last several hundred."""
    suspects: dict[str, float] = {}
    """How many changes each endpoint has lately had."""

    @property
    def doubted_at(self) -> float:
        """A copy is in doubt unless it has been fully checked since then."""
        return max(self.at, self.suspected_at)

    def enough(self) -> float:
        """Returns how many changes among the recent checks are more than chance, on a site as lively as this one."""
        expected = _CHECKS_KEPT * self.usual
        return max(_MANY, expected + _DEVIATIONS * math.sqrt(expected * (1 - self.usual)))

    def likeliest(self, endpoints: Collection[str]) -> str | None:
        return max(self.suspects.keys() & endpoints, key=lambda one: (self.suspects[one], one), default=None)


def after_check(before: MassChange, changed: Collection[str], now: float, *, was_in_doubt: bool) -> MassChange:
    """`changed` are the endpoints at which the check found its page changed."""
    suspects = before.suspects
    if changed:
        faded = {one: round(_FADING * count, 2) for one, count in suspects.items() if count >= _FORGOTTEN_UNDER}
        suspects = faded | {one: faded.get(one, 0) + 1 for one in changed}
    # A copy in doubt is expected to have changed, so it is no sign of another mass change.
    if was_in_doubt:
        return replace(before, suspects=suspects)
    recent = (before.recent << 1 | bool(changed)) % 2**_CHECKS_KEPT
    usual = max(_LEAST_USUAL, before.usual + (bool(changed) - before.usual) / _USUAL_OVER)
    is_unlikely = before.usual ** (recent % 2**_LATEST_CHECKS).bit_count() < _UNLIKELY
    suspected_at = (before.suspected_at or now) if is_unlikely else 0
    after = replace(before, recent=recent, usual=usual, suspects=suspects, suspected_at=suspected_at)
    return noticed(after, now) if recent.bit_count() >= before.enough() else after


def noticed(before: MassChange, now: float) -> MassChange:
    return replace(before, at=now, recent=0, suspected_at=0)


async def read(look_up: LookUp, site: str) -> MassChange:
    return _decode(next((stored for _, stored in await look_up("named_values", _name(site))), ""))


async def locked(session: Session, site: str) -> MassChange:
    return _decode(await session.locked_meta(_name(site)))


async def save(session: Session, site: str, before: MassChange, after: MassChange) -> None:
    if after.at != before.at:
        session.after_commit(partial(log.info, "many pages have changed at once", site=site))
    await session.set_meta(_name(site), as_json(after))


def _name(site: str) -> str:
    return f"mass change {site}"


def _decode(stored: str) -> MassChange:
    return msgspec.json.decode(stored or "{}", type=MassChange)
