"""Decides whether a crawler that sends `If-Modified-Since` already has a copy's content."""

from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any

from truepage.db import rate_limits
from truepage.db.database import StoreUnavailable
from truepage.db.store import Store
from truepage.model.copy import Copy
from truepage.serving.request import CrawlerRequest

_CLOCKS_DIFFER_BY = 5


async def has_content(store: Store, request: CrawlerRequest, copy: Copy, since: bytes) -> bool:
    """Some crawlers send the time of their last visit, and not the date that they were given.

    That visit may have got the site's empty shell, from an edge that fell back or had no recipe yet. A 304 would keep
    the shell in the index, so a later date counts only if the timeline shows that the visit got this copy.
    """
    try:
        date = parsedate_to_datetime(since.decode("latin-1"))
        at = date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return False
    if not copy.modified_at or at <= copy.modified_at:
        return at == copy.modified_at
    start, end = at - _CLOCKS_DIFFER_BY, at + _CLOCKS_DIFFER_BY
    visit: dict[str, Any] = {"url_id": request.address.id, "device": request.device, "bot": request.bot}
    visit |= {"start": start, "end": end, "hour": rate_limits.hour(start), "next_hour": rate_limits.hour(end + 3600)}
    try:
        given = await store.read(lambda session: session.column(float, "copies_given", **visit))
    except StoreUnavailable:
        return False
    return set(given) == {copy.read_at}
