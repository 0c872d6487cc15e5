"""Leasing work, and the counts of what is stored and due."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from truepage.core import listing, schedule
from truepage.core.misses import Fleet
from truepage.core.pace import Rate
from truepage.core.pages import Lease, Page
from truepage.core.routes import Address, Router
from truepage.core.schedule import Head, Lane
from truepage.store import cluster, limits, room
from truepage.store.session import WORK, Session


class Job(NamedTuple):
    address: Address
    lease: Lease
    lane: Lane
    scripts_outdated_at: float = 0
    """The render may use no script that was cached before this."""
    has_baseline: bool = False
    """The page's rule was asked about it just before the render."""


class Idle(NamedTuple):
    until: float | None
    """When there may be work, if that is known."""


class Counts(NamedTuple):
    targets: int = 0
    listed: int = 0
    discovered: int = 0
    suppressed: int = 0
    orphaned: int = 0
    copies: int = 0
    copy_bytes: int = 0
    wrong: int = 0
    held: int = 0
    expiring: int = 0
    expiring_bytes: int = 0
    serves: int = 0
    waiting: int = 0
    due: int = 0
    leased: int = 0


async def claim(
    session: Session,
    router: Router,
    node: str,
    sites: Sequence[str] | None = None,
    *,
    unknown_has_its_share: bool = False,
    slow: Collection[str] = (),
) -> Job | Idle:
    """Looks at the head of each lane that holds anything, so its cost does not grow with the queue.

    `sites` are those that may have a render now, in their turn. Unset, all may.
    """
    if await paused(session) or await room.is_full(session):
        return Idle(None)
    now, render = session.now, router.settings.render
    by_site, reopenings = await _heads(session, router, router.settings.sites if sites is None else sites)
    head = schedule.pick(by_site, now, unknown_has_its_share=unknown_has_its_share, slow=slow)
    if head is None:
        [(next_rank,)] = await session.sql.rows("next_rank", now=now)
        return Idle(min(filter(None, [next_rank, *reopenings]), default=None))
    [page] = await session.existing([head.id])
    address, place = router.stored_at(page.key), schedule.position(page, now)
    if address is None:
        session.put(page.with_target(orphaned_at=now))
        return Idle(now)
    if listing.is_unwanted(page, now, router.settings.page.max_age):
        session.put(Page(page.id, page.key))
        session.note(page.id, "unwanted")
        return Idle(now)
    if place is None or place.device not in router.settings.devices:
        session.put(page.targeted(address, router.settings.devices, now))
        return Idle(now)
    pace = await limits.locked_pace(session, render_pace(address.site))
    if pace.opens_at(render_rate(router)) > now:
        return Idle(now)
    await limits.set_pace(session, render_pace(address.site), pace.spent(now, render_rate(router)))
    page = schedule.lease(listing.with_wanted_at(page, now), place.device, node, now, render.lease)
    session.put(page)
    assert page.target and page.target.lease
    turn = page.turn(place.device)
    # What spoilt the last render may be a broken script that the tabs still have.
    spoilt_at = turn.read_at if turn.setbacks or turn.verdict else None
    outdated_at = float(await cluster.meta(session, cluster.SCRIPTS_OUTDATED_AT) or 0)
    return Job(address, page.target.lease, place.lane, max(outdated_at, spoilt_at or 0))


async def _heads(session: Session, router: Router, sites: Sequence[str]) -> tuple[dict[str, list[Head]], list[float]]:
    """Each site's heads that are due, and when the sites that their rate holds back reopen."""
    heads: dict[str, list[Head]] = {site: [] for site in sites}
    opens_at = {}
    for name, lane in await session.sql.rows("occupied_lanes"):
        _, site, route = name.split(" ")
        if site not in heads:
            continue
        if site not in opens_at:
            opens_at[site] = (await limits.pace(session, render_pace(site))).opens_at(render_rate(router))
        if opens_at[site] <= session.now:
            interval = router.routes[route].interval if route in router.routes else router.settings.page.interval
            found = await session.sql.rows("head", site=site, route=route, lane=lane, now=session.now)
            heads[site] += [Head(url_id, Lane(lane), rank, interval) for url_id, rank in found]
    return heads, [at for at in opens_at.values() if at > session.now]


def render_pace(site: str) -> str:
    return f"render {site}"


def render_rate(router: Router) -> Rate:
    return Rate(router.settings.render.max_per_second, burst=0.25, slowest=10)


async def return_leases(session: Session, node: str) -> None:
    for page in await session.existing(url_id for (url_id,) in await session.sql.rows("leased_ids")):
        if page.target and page.target.lease and page.target.lease.node == node:
            session.put(schedule.release(page, page.target.lease))


async def paused(session: Session) -> bool:
    return await cluster.meta(session, "paused") == "yes"


async def set_paused(session: Session, pause: bool) -> None:
    await cluster.set_meta(session, "paused", "yes" if pause else "no")
    session.announce(WORK)


async def fleet(session: Session, router: Router, site: str) -> Fleet:
    lanes = {"first": f"lane {site} ", "last": f"lane {site}!", "bucket": int(Lane.WAITING_UNKNOWN)}
    waiting = await session.sql.rows("totals_named", **lanes)
    return Fleet(
        halted="store-full" if await room.is_full(session) else "paused" if await paused(session) else None,
        slots={node.name: node.slots for node in await cluster.live_nodes(session)},
        waiting=sum(count for _, _, count in waiting),
        opens_at=(await limits.pace(session, render_pace(site))).opens_at(render_rate(router)),
    )


async def counts(session: Session) -> Counts:
    minute = int(session.now // 60)
    rows = await session.sql.rows("counts", now=session.now, minute=minute, minute_began=minute * 60.0)
    return Counts(**{name.removeprefix("count "): n for name, n in rows})
