"""Says what is known about the stored pages. Overview's shares and the lists behind them both come from here."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

from truepage.db.session import Session
from truepage.model.copy import Copy, Trust
from truepage.model.freshness import RENDERED, Cover, Freshness, freshness, invalidation_times
from truepage.model.routes import Address, Router

Group = Literal["placeholder", "doubtful", "withheld", "unchecked", "uncompared", "right"]
"""A page is in the first of these that any of its copies is in."""
LATELY = 86400
_SAMPLE, _MOST_READ = 2000, 20_000
_GROUPS: tuple[Group, ...] = get_args(Group)
_AFTER_EVERY_ID = "g"
_WITHHELD = {
    "wrong": "it is known to be wrong",
    "invalidated": "an invalidation covers it",
    "unverified": "an invalidation covers it until a check finds it right",
    "too-old": "nothing has shown it to be right within `page.maxAge`",
    "outdated": "something that it may show has changed",
}


class Coverage(NamedTuple):
    pages: Counter[Group]
    unchecked: int = 0
    """How many of the pages nothing checks, whatever their group."""
    is_sampled: bool = False

    def share(self, group: Group) -> float:
        return self.pages[group] / (self.pages.total() or 1)


class PageCoverage(NamedTuple):
    key: str
    group: Group
    why_withheld: str
    why_unchecked: str
    """Each reason is empty if it doesn't apply."""
    was_renewed: bool = False
    """A check has stood in for a render since one of its copies was rendered."""


class _Row(NamedTuple):
    key: str
    route: str
    read_at: float
    wrong_at: float | None
    confirmed_at: float
    verified_at: float
    outdated_at: float | None
    doubtful: bool
    placeholder: bool
    has_inputs: bool
    unchecked: str | None
    renewed_at: float


async def read(session: Session, router: Router) -> Coverage:
    pages, is_sampled = await sample(session, router)
    return Coverage(Counter(one.group for one in pages), sum(bool(one.why_unchecked) for one in pages), is_sampled)


async def sample(session: Session, router: Router) -> tuple[list[PageCoverage], bool]:
    """Returns some pages, at a cost that does not grow with the store, and whether there are others."""
    rows = await _rows(session, "", _AFTER_EVERY_ID, _SAMPLE)
    return await _pages(session, router, rows), len(rows) < await session.total("copies")


async def batch(session: Session, router: Router, after: str) -> tuple[list[PageCoverage], str | None]:
    """Returns the next pages of a walk over all of them, and where to go on from, unless the walk has ended."""
    if not (ids := await session.column(str, "ids_of_copies", after=after, limit=_SAMPLE)):
        return [], None
    return await _pages(session, router, await _rows(session, after, ids[-1], _MOST_READ)), ids[-1]


async def _rows(session: Session, after: str, last: str, limit: int) -> list[_Row]:
    return await session.fetch(_Row, "coverage_of_copies", after=after, last=last, limit=limit, most_read=_MOST_READ)


async def _pages(session: Session, router: Router, rows: Sequence[_Row]) -> list[PageCoverage]:
    covers, by_key = await session.covers(), dict[str, list[_Row]]()
    for row in rows:
        by_key.setdefault(row.key, []).append(row)
    return [
        _page(copies, address, router, covers, session.now)
        for key, copies in by_key.items()
        if (address := router.stored_at(key))
    ]


def _page(
    copies: Sequence[_Row], address: Address, router: Router, covers: Sequence[Cover], now: float
) -> PageCoverage:
    why_unchecked = _why_unchecked(copies, address, router)
    states = [freshness_of(_copy(row), address, router, covers, now) for row in copies]
    groups = [_group(copy, state, now) for copy, state in zip(copies, states, strict=True)]
    groups.append("unchecked" if why_unchecked else "right")
    why_withheld = next((why for state, why in _WITHHELD.items() if state in states), "")
    was_renewed = any(copy.renewed_at > copy.read_at for copy in copies)
    return PageCoverage(address.key, min(groups, key=_GROUPS.index), why_withheld, why_unchecked, was_renewed)


def _why_unchecked(copies: Sequence[_Row], address: Address, router: Router) -> str:
    if not router.checks:
        return "checks are turned off"
    if router.rule_for(address):
        return ""
    if not router.checks_inputs:
        return "it has no rule, and `changeProbe.inputs.enabled` is false"
    if not all(copy.has_inputs for copy in copies):
        return "it was stored with no record of its requests, which its next render will make"
    return next((copy.unchecked for copy in copies if copy.unchecked), "")


def _copy(row: _Row) -> Copy:
    """Returns as much of the copy as its freshness depends on."""
    trust = Trust(row.wrong_at, row.confirmed_at, row.verified_at, outdated_at=row.outdated_at)
    return Copy("render", 200, "", None, row.read_at, row.route, trust=trust)


def freshness_of(copy: Copy, address: Address, router: Router, covers: Sequence[Cover], now: float) -> Freshness:
    return freshness(copy, now, address.route, router.settings, invalidation_times(covers, address, copy.route))


def _group(row: _Row, state: Freshness, now: float) -> Group:
    if state not in RENDERED:
        return "withheld"
    if row.placeholder or row.doubtful:
        return "placeholder" if row.placeholder else "doubtful"
    # A copy's own render compares it with nothing.
    return "right" if row.confirmed_at > max(row.read_at, now - LATELY) else "uncompared"
