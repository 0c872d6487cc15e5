"""Keeping a site's health as its renders land, and trying and releasing the pages of an incident."""

from typing import NamedTuple

import structlog

from truepage.core import incidents, schedule
from truepage.core.incidents import Health, Turned, Weighed
from truepage.core.results import Assessment
from truepage.core.routes import Router
from truepage.store import cluster, sites
from truepage.store.queue import Job
from truepage.store.session import Session

log = structlog.get_logger()

_RELEASED_AT_ONCE = 100
"""Each released page's render releases more, so that no transaction is long."""
_NEVER_TRIED = 1e18
"""A page that had no good copy may be no page at all, so it is the last to be tried."""
_ENDINGS = {
    "healed": "the incident is over: its pages are being rendered again",
    "accepted": "the site's new answers are accepted",
    "false-alarm": "the incident was a false alarm: nearly all of the site's renders are good",
}


class Change(NamedTuple):
    site: str
    before: Health
    after: Health

    def publish(self) -> None:
        if self.after.incident and not self.before.incident:
            log.error("incident: good copies serve on", site=self.site, what=self.after.incident.summary(self.site))
        elif self.after.ending and self.after.ended_at != self.before.ended_at:
            log.warning(_ENDINGS[self.after.ending], site=self.site)


async def weigh(
    session: Session, job: Job, unlocked: Health, one: Turned | None, assessment: Assessment
) -> tuple[Health, Weighed]:
    """Returns the site's health before this render too. A healthy site's renders take no lock."""
    if unlocked.is_quiet(session.now) and not (one and (one.was_good or one.was or one.read_at < unlocked.ended_at)):
        return unlocked, Weighed(unlocked)
    health = await sites.locked_health(session, job.address.site)
    spoilt = health.incident and await session.sql.rows(
        "is_incident_page", url_id=job.address.id, device=job.lease.device
    )
    return health, incidents.weigh(health, one, assessment, job.address.key, session.now, was_spoilt=bool(spoilt))


async def follow_up(session: Session, router: Router, job: Job, before: Health, weighed: Weighed) -> Change:
    """Runs once the render's own page has been put."""
    site, health = job.address.site, weighed.health
    if weighed.spoilt:
        await session.flush()
        await _note_spoilt(session, weighed.spoilt, before)
    if health.incident:
        health = await _try_again(session, router, job, health)
    elif health.releasing:
        await session.sql.rows("delete_incident_page", url_id=job.address.id, device=job.lease.device)
        health = await _release(session, site, health, just_ended=before.incident is not None)
    if health != before:
        await sites.set_health(session, site, health)
    return Change(site, before, health)


async def accept(session: Session, site: str) -> Change | None:
    """None if the site has no incident."""
    before = await sites.locked_health(session, site)
    if not before.incident:
        return None
    health = await _release(session, site, incidents.ended(before, "accepted", session.now), just_ended=True)
    await sites.set_health(session, site, health)
    return Change(site, before, health)


async def _note_spoilt(session: Session, spoilt: tuple[Turned, ...], before: Health) -> None:
    rows = [
        {"url_id": one.url_id, "device": one.device, "tried_at": one.read_at if one.was_good else _NEVER_TRIED}
        for one in spoilt
    ]
    await session.sql.each("save_incident_page", rows)
    if before.incident:
        return
    # The first pages to show the screen may have been stored, since nothing was known against it then.
    screens = {(one.url_id, one.device): one.read_at for one in spoilt if one.way == "screen"}
    for page in await session.existing(url_id for url_id, _ in screens):
        for device, copy in page.copies.items():
            if copy.kind == "render" and screens.get((page.id, device)) == copy.read_at:
                without = session.current(page.id).with_turn(device, substance=None)
                session.put(schedule.trigger(without, session.now, [device]))
                session.note(page.id, "trigger", by="incident", devices=[device])


async def _try_again(session: Session, router: Router, job: Job, health: Health) -> Health:
    """The pages take turns, since any one of them may really have gone."""
    incident, now = health.incident, session.now
    assert incident
    due = [one for one in incident.trying if one == (job.address.id, job.lease.device)]
    if now >= incident.next_try_at:
        rows = await session.sql.rows(
            "least_tried_incident_pages", site=job.address.site, limit=incidents.TRIED_AT_ONCE
        )
        due = [(url_id, device) for url_id, device in rows]
        next_try_at = now + incident.wait(now, router.settings.render.retry_after)
        incident = incident.but(next_try_at=next_try_at, trying=tuple(due))
        await session.sql.each(
            "save_incident_page", [{"url_id": url_id, "device": device, "tried_at": now} for url_id, device in due]
        )
    for url_id, device in due:
        for page in await session.existing([url_id]):
            session.put(incidents.tried_at(page, device, incident.next_try_at, now))
    return health.but(incident=incident)


async def _release(session: Session, site: str, health: Health, *, just_ended: bool) -> Health:
    if just_ended:
        await cluster.outdate_scripts(session)
    rows = await session.sql.rows("least_tried_incident_pages", site=site, limit=_RELEASED_AT_ONCE)
    loaded = {page.id for page in await session.existing(url_id for url_id, _ in rows)}
    for url_id, device in rows:
        if url_id in loaded:
            session.put(incidents.released(session.current(url_id), device, health.ending, session.now))
    await session.sql.each("delete_incident_page", [{"url_id": url_id, "device": device} for url_id, device in rows])
    return health.but(releasing=len(rows) == _RELEASED_AT_ONCE)
