"""Finds the URL behind an id. Timelines hold only ids, which are digests, so only a stored URL can be found."""

from collections.abc import Iterable
from typing import NamedTuple

from truepage.db.json_values import id_list
from truepage.db.session import Session


class StoredUrl(NamedTuple):
    id: str
    key: str | None
    route: str | None
    """Both are None if the URL is not stored."""


async def of(session: Session, ids: Iterable[str]) -> list[StoredUrl]:
    return await session.fetch(StoredUrl, "stored_urls", ids=id_list(set(ids)))


async def keys(session: Session, ids: Iterable[str]) -> dict[str, str | None]:
    return {url.id: url.key for url in await of(session, ids)}
