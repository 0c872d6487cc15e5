"""Tells a deploy from scripts that go back and forth, as in an A/B test or while a deploy is rolled out.

Once they have turned a few times in quick succession, a change between those two versions costs no render until they
have been still for a while. That while doubles whenever they start again, so a rolling deploy is soon followed, and a
long test costs few renders.
"""

from collections.abc import Mapping

from truepage.model.structs import Frozen

_TURNS = 3
_SHORTEST_HOLD, _LONGEST_HOLD = 300, 86400
_PAIRS_KEPT = 20


class Flips(Frozen, frozen=True):
    """The changes between one pair of versions."""

    last_at: float
    last_to: str
    turns: int = 0
    hold: float = _SHORTEST_HOLD


def after_flip(flips: Mapping[str, Flips], old: str, new: str, now: float) -> dict[str, Flips]:
    """Several inputs may see the same deploy, so only a change of direction counts as a turn."""
    pair = _pair(old, new)
    before = flips.get(pair)
    if before is None or now - before.last_at > 2 * _LONGEST_HOLD:
        after = Flips(now, new)
    elif now - before.last_at >= before.hold:
        after = Flips(now, new, hold=min(2 * before.hold, _LONGEST_HOLD))
    else:
        after = Flips(now, new, before.turns + (before.last_to != new), before.hold)
    return dict([*((other, one) for other, one in flips.items() if other != pair), (pair, after)][-_PAIRS_KEPT:])


def between(flips: Mapping[str, Flips], old: str, new: str, now: float) -> bool:
    return _holds(flips.get(_pair(old, new)), now)


def involves(flips: Mapping[str, Flips], version: str, now: float) -> bool:
    return any(version in pair.split() and _holds(one, now) for pair, one in flips.items())


def _holds(flips: Flips | None, now: float) -> bool:
    return flips is not None and flips.turns >= _TURNS and now - flips.last_at < flips.hold


def _pair(old: str, new: str) -> str:
    return " ".join(sorted((old, new)))
