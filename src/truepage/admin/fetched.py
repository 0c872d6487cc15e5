"""Reads the counts of which crawler fetches which page. `who` is a bot's id, or a kind of bot."""

import re
from typing import NamedTuple

from truepage.db.session import Session
from truepage.retention.cleanup import HISTORY_KEPT_FOR
from truepage.serving import crawlers
from truepage.serving.fetches import SAMPLED_AT, of_kind

WHO = re.compile(r"(kind:)?[a-z0-9-]{1,100}")
KINDS = {
    of_kind("search"): "Search engines",
    of_kind("ai"): "AI crawlers",
    of_kind("preview"): "Link previews",
    of_kind("other"): "Other crawlers",
}
_PAST_EVERY_COUNT = 2**62


class FetchCount(NamedTuple):
    id: str
    url: str | None
    """This is None if the page was deleted while its fetch was being counted."""
    times: int
    first_at: float
    last_at: float


class KnownPage(NamedTuple):
    id: str
    url: str
    is_active: bool
    was_fetched: bool


def name(who: str) -> str:
    return KINDS.get(who) or crawlers.proper_name(who)


async def bots(session: Session) -> list[str]:
    return [who for who in await session.column(str, "fetchers") if who not in KINDS]


async def most(session: Session, who: str, limit: int, after: FetchCount | None = None) -> list[FetchCount]:
    times, url_id = (after.times, after.id) if after else (_PAST_EVERY_COUNT, "")
    return await session.fetch(FetchCount, "most_fetched", who=who, times=times, id=url_id, limit=limit)


async def pages(session: Session, who: str, after: str, limit: int) -> list[KnownPage]:
    """Returns pages in the order of their ids. Those are digests, so the first few are a fair sample."""
    since = session.now - HISTORY_KEPT_FOR
    return await session.fetch(KnownPage, "pages_with_fetches", who=who, since=since, after=after, limit=limit)


async def were_sampled(session: Session) -> bool:
    return float(await session.meta(SAMPLED_AT) or 0) > session.now - HISTORY_KEPT_FOR
