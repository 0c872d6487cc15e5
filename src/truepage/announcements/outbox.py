"""Keeps the URLs that are to be announced, and says when each host's turn has come."""

from typing import NamedTuple

import msgspec

from truepage.announcements import news
from truepage.config.settings import IndexNow, Settings
from truepage.db.json_values import as_json
from truepage.db.session import BATCH, Session
from truepage.model import schedule, urls
from truepage.model.page import Page
from truepage.model.structs import Frozen, replace

MOST_URLS = 10_000
"""The protocol allows this many in one request."""
KEPT_FOR = 7 * 86400
LEASE = 40
_WAITS_FOR_A_RENDER = 600
_LONGEST_BACK_OFF, _LONGEST_RETRY_AFTER = 3600, 86400


class Announcement(NamedTuple):
    url_id: str
    key: str
    changes: int


class SendFailure(Frozen, frozen=True):
    problem: str
    fix: str
    retry_after: float = 0


class LastAttempt(Frozen, frozen=True):
    """How the last announcement for one host went."""

    settings: str = ""
    """A digest of the key and the endpoint. A back-off holds only for these."""
    at: float = 0
    leased_until: float = 0
    failures: int = 0
    failure: SendFailure | None = None

    def next_at(self, interval: float) -> float:
        wait = schedule.back_off(interval, self.failures, max(interval, _LONGEST_BACK_OFF))
        asked_for = min(self.failure.retry_after, _LONGEST_RETRY_AFTER) if self.failure else 0
        return max(self.at + max(wait, asked_for), self.leased_until)


def hosts(settings: Settings) -> list[str]:
    return list(dict.fromkeys(map(_host_of, settings.sites)))


def _host_of(site: str) -> str:
    return site.partition("://")[2]


async def note_render(session: Session, settings: Settings, before: Page) -> None:
    """Call this once the render's page has been put."""
    after = session.current(before.id)
    is_on = settings.index_now.key is not None
    if (
        is_on
        and before.target
        and (news.is_news(before, after) or await _was_named_as_new(session, settings, before, after))
    ):
        host = _host_of(before.target.site)
        await session.sql.rows("add_announcement", url_id=before.id, key=before.key, host=host, now=session.now)
    if after.target and after.target.is_new and any(map(after.rendered, after.target.jobs)):
        session.put(after.with_target(is_new=False))


async def _was_named_as_new(session: Session, settings: Settings, before: Page, after: Page) -> bool:
    """An operator who names a page that no sitemap or link has brought has added it. Without those, it is a warm-up."""
    target = before.target
    if not target or target.listed or target.linked or target.discovered or not news.is_first_copy(before, after):
        return False
    return settings.discovery.follow_links or await session.total("listed") > 0


async def is_due(session: Session, settings: IndexNow, host: str) -> bool:
    """The first change waits for an interval too, so that those which came with it go in the same request."""
    oldest = await session.column(float, "oldest_announcement", host=host)
    if not oldest or oldest[0] + settings.interval > session.now:
        return False
    return _last_attempt(await session.meta(_name(host)), settings).next_at(settings.interval) <= session.now


async def take(session: Session, settings: IndexNow, host: str) -> list[Announcement]:
    """Takes the host's turn, if it has come. The entries stay until `finish` says that they have arrived."""
    last, now = _last_attempt(await session.locked_meta(_name(host)), settings), session.now
    if not await is_due(session, settings, host):
        return []
    overdue = now - _WAITS_FOR_A_RENDER
    if entries := await session.fetch(
        Announcement, "ready_announcements", host=host, now=now, overdue=overdue, limit=MOST_URLS
    ):
        await session.set_meta(_name(host), as_json(replace(last, at=now, leased_until=now + LEASE)))
    return entries


async def finish(
    session: Session, settings: IndexNow, host: str, entries: list[Announcement], failure: SendFailure | None
) -> None:
    last = _last_attempt(await session.locked_meta(_name(host)), settings)
    failures = last.failures + 1 if failure else 0
    await session.set_meta(_name(host), as_json(LastAttempt(last.settings, session.now, 0, failures, failure)))
    if not failure:
        await session.sql.each(
            "delete_announcement", [{"url_id": one.url_id, "changes": one.changes} for one in entries]
        )


async def drop_old(session: Session) -> int:
    return len(await session.sql.rows("delete_old_announcements", before=session.now - KEPT_FOR, limit=BATCH))


async def failures(session: Session, settings: Settings) -> list[SendFailure]:
    """Returns why the last announcement failed, for each host that still has URLs waiting."""
    found = []
    for host in hosts(settings) if settings.index_now.key else ():
        failure = _last_attempt(await session.meta(_name(host)), settings.index_now).failure
        if failure and await session.column(float, "oldest_announcement", host=host):
            found.append(failure)
    return found


def _name(host: str) -> str:
    return f"announcements {host}"


def _last_attempt(stored: str | None, settings: IndexNow) -> LastAttempt:
    assert settings.key
    digest = urls.digest(f"{settings.key.get_secret_value()} {settings.endpoint}")
    last = msgspec.json.decode(stored or "{}", type=LastAttempt)
    return last if last.settings == digest else LastAttempt(digest)
