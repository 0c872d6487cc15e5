"""Reads the timelines of all URLs together, a bounded part at a time. These are the rows behind the charts."""

from typing import NamedTuple

import msgspec

from truepage.admin import labels, stored_urls
from truepage.admin.json_format import Json
from truepage.db import rate_limits
from truepage.db.session import Session
from truepage.serving import crawlers
from truepage.serving.access_counts import BORROWED

SERVES_READ, EVENTS_READ = 5000, 20_000


class Requests(NamedTuple):
    """One crawler's requests for one URL, which got the same answer within an hour."""

    url_id: str
    device: str
    detail: str
    bot: str
    times: int
    first_at: float
    last_at: float

    @property
    def answer(self) -> str:
        """A request that got no copy is recorded under the reason for that."""
        return self.detail if self.detail in labels.ANSWERS else "origin"


class RequestFilter(NamedTuple):
    since: float
    answer: str = ""
    crawler: str = ""
    route: str = ""


class _Event(NamedTuple):
    number: int
    url_id: str
    at: float
    detail: str


def crawler_name(bot: str) -> str:
    return "Unknown crawlers" if bot == "other" else crawlers.proper_name(bot)


async def latest_requests(session: Session, wanted: RequestFilter) -> tuple[list[Requests], bool]:
    """Returns those among the newest records, with the latest first, and whether older ones went unread."""
    rows = await session.fetch(Requests, "latest_serves", hour=rate_limits.hour(wanted.since), limit=SERVES_READ)
    return sorted(await _matching(session, rows, wanted), key=lambda row: -row.last_at), len(rows) == SERVES_READ


async def requests_after(session: Session, wanted: RequestFilter, after: str) -> tuple[list[Requests], str | None]:
    """Returns the next part of a walk over all records, and where to go on from, unless the walk has ended."""
    [(last,)] = await session.fetch(tuple[str | None], "end_of_serves", after=after, limit=SERVES_READ)
    if last is None:
        return [], None
    rows = await session.fetch(Requests, "serves_between", after=after, last=last)
    return await _matching(session, rows, wanted), last


async def _matching(session: Session, rows: list[Requests], wanted: RequestFilter) -> list[Requests]:
    bots = {bot for bot in {row.bot for row in rows} if wanted.crawler in ("", crawler_name(bot))}
    # A request that a product's copy answered is recorded under both URLs, and is listed under the product's.
    rows = [row for row in rows if row.last_at >= wanted.since and row.bot in bots and row.detail != BORROWED]
    rows = [row for row in rows if wanted.answer in ("", row.answer)]
    if not wanted.route:
        return rows
    urls = await stored_urls.of(session, (row.url_id for row in rows))
    on_route = {url.id for url in urls if url.route == wanted.route}
    return [row for row in rows if row.url_id in on_route]


async def events(
    session: Session, kind: str, since: float, last: int | None, limit: int
) -> tuple[list[Json], int | None]:
    """Looks at the events up to number `last`, the latest first. Also returns the next `last`, if there is one."""
    if last is None:
        [last] = await session.column(int, "last_event")
    asked = {"kind": kind, "since": since, "after": last - EVENTS_READ, "last": last, "limit": limit}
    rows = await session.fetch(_Event, "events_between", lock=False, **asked)
    found = [{"id": row.url_id, "at": row.at, "kind": kind, **msgspec.json.decode(row.detail)} for row in rows]
    further = rows[-1].number - 1 if len(rows) == limit else last - EVENTS_READ
    earlier = await session.fetch(tuple[int, float], "event_up_to", last=further)
    return found, next((number for number, at in earlier if at >= since), None)
