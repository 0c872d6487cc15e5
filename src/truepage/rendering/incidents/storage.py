"""Keeps a site's health as its renders are stored, and tries and releases the pages of an incident."""

import msgspec
import structlog

from truepage.config.values import Device
from truepage.db import nodes
from truepage.db.json_values import as_json
from truepage.db.session import Session
from truepage.model.findings import Wrong
from truepage.model.routes import Router
from truepage.model.schedule import LeasedJob
from truepage.model.structs import replace
from truepage.rendering.incidents import detection
from truepage.rendering.incidents.detection import Incident, Ruling, SiteHealth, Symptom
from truepage.rendering.outcome import Assessment

log = structlog.get_logger()
HEALTH = "health {site}"
_RELEASED_AT_ONCE = 100
"""Each released page's render releases more, so that no transaction is long."""
_NEVER_TRIED = 1e18
"""A page that had no good copy may be no page at all, so it is the last to be tried."""
_ENDINGS = {
    "healed": "the incident is over: its pages are being rendered again",
    "accepted": "the site's new answers are accepted",
    "false-alarm": "the incident was a false alarm: nearly all of the site's renders are good",
}


async def locked_health(session: Session, site: str) -> SiteHealth:
    return msgspec.json.decode(await session.locked_meta(HEALTH.format(site=site)) or "{}", type=SiteHealth)


async def under_way(session: Session, router: Router) -> dict[str, Incident]:
    sites = router.settings.sites
    stored = await session.metas(*(HEALTH.format(site=site) for site in sites))
    healths = (msgspec.json.decode(text or "{}", type=SiteHealth) for text in stored)
    return {site: health.incident for site, health in zip(sites, healths, strict=True) if health.incident}


async def has_spoilt(session: Session, url_id: str, device: Device) -> bool:
    """Whether an incident has spoilt a render of the page, which has yet to be released."""
    return bool(await session.sql.rows("is_incident_page", url_id=url_id, device=device))


async def weigh(
    session: Session, job: LeasedJob, unlocked: SiteHealth, symptom: Symptom | None, assessment: Assessment
) -> tuple[SiteHealth, Ruling]:
    """Returns the site's health before this render, and the ruling. A healthy site's renders take no lock."""
    matters = symptom and (symptom.was_good or symptom.was or symptom.read_at < unlocked.ended_at)
    if unlocked.is_quiet(session.now) and not matters:
        return unlocked, Ruling(unlocked)
    address, health = job.address, await locked_health(session, job.address.site)
    spoilt = health.incident and await has_spoilt(session, address.id, job.lease.device)
    return health, detection.rule_on(health, symptom, assessment, address.key, session.now, was_spoilt=bool(spoilt))


async def follow_up(session: Session, router: Router, job: LeasedJob, before: SiteHealth, ruling: Ruling) -> None:
    """Call this once the render's own page has been put."""
    site, health = job.address.site, ruling.health
    if ruling.spoilt:
        await session.flush()
        await _record_spoilt(session, ruling.spoilt, before)
    if health.incident:
        health = replace(health, incident=await _try_again(session, router, job, health.incident))
    elif health.releasing:
        await session.sql.rows("delete_incident_page", url_id=job.address.id, device=job.lease.device)
        health = await _release(session, site, health, just_ended=before.incident is not None)
    await _save(session, site, before, health)


async def accept(session: Session, site: str) -> bool:
    """Returns whether the site had an incident."""
    before = await locked_health(session, site)
    if before.incident:
        ended = detection.ended(before, "accepted", session.now)
        await _save(session, site, before, await _release(session, site, ended, just_ended=True))
    return before.incident is not None


async def _save(session: Session, site: str, before: SiteHealth, after: SiteHealth) -> None:
    if after != before:
        await session.set_meta(HEALTH.format(site=site), as_json(after))
    if after.incident and not before.incident:
        session.after_commit(log.error, "incident: good copies serve on", site=site, what=after.incident.summary(site))
    elif after.ending and after.ended_at != before.ended_at:
        session.after_commit(log.warning, _ENDINGS[after.ending], site=site)


async def _record_spoilt(session: Session, spoilt: tuple[Symptom, ...], before: SiteHealth) -> None:
    rows = [
        {"url_id": one.url_id, "device": one.device, "tried_at": one.read_at if one.was_good else _NEVER_TRIED}
        for one in spoilt
    ]
    await session.sql.each("save_incident_page", rows)
    if before.incident:
        return
    # The first pages to show the screen may have been stored, since nothing was known against it then.
    screens = {(one.url_id, one.device): one.read_at for one in spoilt if one.kind == "screen"}
    for page in await session.existing(url_id for url_id, _ in screens):
        for device, copy in page.copies.items():
            if copy.kind == "render" and screens.get((page.id, device)) == copy.read_at:
                without_summary = session.current(page.id).with_job(device, summary=None)
                session.apply(without_summary, Wrong(source="incident", devices=[device]))


async def _try_again(session: Session, router: Router, job: LeasedJob, incident: Incident) -> Incident:
    """The pages take turns, since any one of them may really have gone."""
    now, due = session.now, [one for one in incident.trying if one == (job.address.id, job.lease.device)]
    if now >= incident.next_try_at:
        due = await _least_tried(session, job.address.site, detection.TRIED_AT_ONCE)
        next_try_at = now + incident.wait(now, router.settings.render.retry_after)
        incident = replace(incident, next_try_at=next_try_at, trying=tuple(due))
        rows = [{"url_id": url_id, "device": device, "tried_at": now} for url_id, device in due]
        await session.sql.each("save_incident_page", rows)
    for url_id, device in due:
        for page in await session.existing([url_id]):
            session.put(detection.tried_at(page, device, incident.next_try_at, now))
    return incident


async def _release(session: Session, site: str, health: SiteHealth, *, just_ended: bool) -> SiteHealth:
    if just_ended:
        await nodes.outdate_scripts(session)
    rows = await _least_tried(session, site, _RELEASED_AT_ONCE)
    loaded = {page.id for page in await session.existing(url_id for url_id, _ in rows)}
    for url_id, device in rows:
        if url_id in loaded:
            session.put(detection.released(session.current(url_id), device, health.ending, session.now))
    await session.sql.each("delete_incident_page", [{"url_id": url_id, "device": device} for url_id, device in rows])
    return replace(health, releasing=len(rows) == _RELEASED_AT_ONCE)


async def _least_tried(session: Session, site: str, limit: int) -> list[tuple[str, Device]]:
    return await session.fetch(tuple[str, Device], "least_tried_incident_pages", site=site, limit=limit)
