"""Hands the next job that is due to a worker, at the site's rate and with a fair share for each site."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from truepage.db import disk_space, nodes, rate_limits
from truepage.db.rate_limits import Rate
from truepage.db.session import WORK, Session
from truepage.model import schedule
from truepage.model.events import Event
from truepage.model.page import Page
from truepage.model.routes import Router
from truepage.model.schedule import Head, Lane, LeasedJob
from truepage.rendering.waiting import Capacity, is_too_late, no_longer_awaited


class Idle(NamedTuple):
    until: float | None
    """When there may be work, if that is known."""


async def claim(
    session: Session,
    router: Router,
    node: str,
    sites: Sequence[str] | None = None,
    *,
    unknown_has_its_share: bool = False,
    slow: Collection[str] = (),
    last_took: Mapping[str, float] | None = None,
) -> LeasedJob | Idle:
    """Looks only at the head of each lane that holds anything, so its cost does not grow with the queue.

    `sites` are those that may have a render now, the least served first. By default, all may. `last_took` says how
    many seconds each site's last render took.
    """
    if await paused(session) or await disk_space.is_full(session):
        return Idle(None)
    now, settings, rate = session.now, router.settings, render_rate(router)
    by_site, reopenings = await _heads(session, router, settings.sites if sites is None else sites)
    head = schedule.pick(by_site, now, unknown_has_its_share=unknown_has_its_share, slow=slow)
    if head is None:
        next_rank = await session.column(float, "next_rank", now=now)
        return Idle(min(filter(None, next_rank + reopenings), default=None))
    [page] = await session.existing([head.id])
    address, place = router.stored_at(page.key), schedule.position(page, now)
    if address is None:
        session.put(page.with_target(orphaned_at=now))
        return Idle(now)
    if is_unwanted(page, now, settings.page.max_age):
        session.delete(page, Event("unwanted"))
        return Idle(now)
    if place is None or place.device not in settings.devices:
        session.put(page.targeted(address, settings.devices, now))
        return Idle(now)
    if last_took and is_too_late(
        page.job(place.device), now, settings.ingress.render_wait, last_took.get(address.site, 0)
    ):
        session.put(no_longer_awaited(page, place.device, place.lane, now))
        return Idle(now)
    state = await rate_limits.locked_state(session, rate_name(address.site))
    if state.opens_at(rate) > now:
        return Idle(now)
    await rate_limits.save(session, rate_name(address.site), state.spent(now, rate))
    if page.target and not (
        page.target.listed or page.target.linked or page.target.discovered or page.target.wanted_at
    ):
        page = page.with_target(wanted_at=now)
    session.put(page := schedule.lease(page, place.device, node, now, settings.render.lease))
    assert page.target and page.target.lease
    # What spoilt the last render may be a broken script that the tabs still have.
    job = page.job(place.device)
    spoilt_at = job.read_at if job.failures or job.skip else None
    outdated_at = await nodes.scripts_outdated_at(session)
    return LeasedJob(address, page.target.lease, place.lane, max(outdated_at, spoilt_at or 0))


async def _heads(session: Session, router: Router, sites: Sequence[str]) -> tuple[dict[str, list[Head]], list[float]]:
    """Returns each site's heads that are due, and when the sites that are held back by their rate may go on."""
    heads: dict[str, list[Head]] = {site: [] for site in sites}
    opens_at = {}
    for name, lane in await session.fetch(tuple[str, Lane], "occupied_lanes"):
        _, site, route = name.split(" ")
        if site not in heads:
            continue
        if site not in opens_at:
            opens_at[site] = (await rate_limits.state(session, rate_name(site))).opens_at(render_rate(router))
        if opens_at[site] <= session.now:
            interval = router.routes[route].interval if route in router.routes else router.settings.page.interval
            found = await session.sql.rows("head", site=site, route=route, lane=int(lane), now=session.now)
            heads[site] += [Head(url_id, lane, rank, interval) for url_id, rank in found]
    return heads, [at for at in opens_at.values() if at > session.now]


def is_unwanted(page: Page, now: float, longest: float) -> bool:
    """Whether no sitemap or link leads to the page, and nobody has asked for it or named it for so long."""
    target = page.target
    if not target or target.listed or target.linked or target.discovered or not target.wanted_at or target.suppressed:
        return False
    settled = all(not job.waiting and (job.read_at or 0) >= target.wanted_at for job in target.jobs.values())
    return settled and now - max(target.wanted_at, target.asked_at) > longest


def rate_name(site: str) -> str:
    return f"render {site}"


def render_rate(router: Router) -> Rate:
    return Rate(router.settings.render.max_per_second, burst=0.25, slowest=10)


async def return_leases(session: Session, node: str) -> None:
    for page in await session.selected("leased_ids"):
        if page.target and page.target.lease and page.target.lease.node == node:
            session.put(schedule.release(page, page.target.lease))


async def paused(session: Session) -> bool:
    return await session.meta("paused") == "yes"


async def set_paused(session: Session, pause: bool) -> None:
    await session.set_meta("paused", "yes" if pause else "no")
    session.notify(WORK)


async def capacity(session: Session, router: Router, site: str, *, with_delay: bool = True) -> Capacity:
    """The delay costs a query for each lane, and matters only to a crawler that can be given an outdated copy."""
    lanes = await session.sql.rows(
        "totals_named", first=f"lane {site} ", last=f"lane {site}!", bucket=int(Lane.WAITING_UNKNOWN)
    )
    firsts = [
        rank
        for name, lane, count in lanes
        if count and with_delay
        for rank in await session.column(
            float, "first_rank", site=site, route=name.split(" ")[2], lane=lane, now=session.now
        )
    ]
    return Capacity(
        halted="store-full" if await disk_space.is_full(session) else "paused" if await paused(session) else None,
        slots={node.name: node.slots for node in await nodes.live_nodes(session)},
        waiting=sum(count for _, _, count in lanes),
        opens_at=(await rate_limits.state(session, rate_name(site))).opens_at(render_rate(router)),
        delay=session.now - min(firsts, default=session.now),
    )
