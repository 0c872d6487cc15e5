"""Makes targets of the waiting links, the surest first, within the limits of `discovery`."""

from collections.abc import Sequence

from truepage.db import rate_limits
from truepage.db.json_values import id_list
from truepage.db.session import BATCH
from truepage.links import extraction, problems, traps
from truepage.links.frontier import Frontier, Link
from truepage.links.problems import Problem
from truepage.model import schedule
from truepage.model.job import Urgency
from truepage.model.page import Page
from truepage.model.routes import Address, Router


async def admit(frontier: Frontier) -> bool:
    """Keeps one batch in the render queue. Returns whether any link is still to be rendered."""
    session, router, crawl = frontier.session, frontier.router, frontier.crawl
    [(queued, nearest)] = await session.fetch(tuple[int, int | None], "queued_links")
    waiting = await session.fetch(Link, "waiting_links", sites=id_list(frontier.rules), limit=max(0, BATCH - queued))
    admitted, dropped = list[tuple[Link, Address]](), 0
    for link in waiting:
        if link.steps >= traps.DEEP and nearest is not None and link.steps > nearest:
            break
        if not (address := extraction.page_at(link.key, router)) or address.key != link.key:
            await frontier.move([link], None)
            dropped += 1
        elif frontier.is_disallowed(link.key):
            await frontier.move([link], "disallowed")
            dropped += 1
        elif problem := await _limit_reached(frontier, link, address, crawl.followed + len(admitted)):
            if not any(one.kind == problem.kind and one.site == problem.site for one in crawl.problems):
                crawl.report(session, problem)
            break
        else:
            admitted.append((link, address))
            nearest = link.steps if nearest is None else min(nearest, link.steps)
    else:
        # All that waited has found room.
        if admitted and len(waiting) + queued < BATCH:
            crawl.solve("max-targets", "max-per-hour")
    await _queue(frontier, admitted)
    return bool(queued or admitted or dropped)


async def _limit_reached(frontier: Frontier, link: Link, address: Address, followed: int) -> Problem | None:
    session, limits = frontier.session, frontier.router.settings.discovery
    if followed >= traps.room_for(link.steps, limits.max_targets):
        return problems.out_of_room(address, limits.max_targets, session.now)
    if limits.max_per_hour is None or await rate_limits.spend_budget(session, "links", limits.max_per_hour):
        return None
    return problems.hour_is_spent(address, limits.max_per_hour, session.now)


async def _queue(frontier: Frontier, admitted: Sequence[tuple[Link, Address]]) -> None:
    session, listed, queued = frontier.session, list[Link](), list[Link]()
    for (link, address), page in zip(admitted, await session.pages([one for _, one in admitted]), strict=True):
        if page.target and page.target.listed:
            listed.append(link)
        else:
            queued.append(link)
            session.put(_linked(page, address, frontier.router, link.is_new, session.now))
    await frontier.move(listed, None)
    await frontier.move(queued, "queued")


def _linked(page: Page, address: Address, router: Router, is_new: bool, now: float) -> Page:
    known = page.target
    is_new = is_new if known is None or known.discovered else known.is_new
    page = page.targeted(address, router.settings.devices, now).with_target(
        linked=True, discovered=False, is_new=is_new
    )
    page = page.without_negatives()
    return read_again(page, now) if known else page


def read_again(page: Page, now: float) -> Page:
    """Queues a render of a page that is stored already, since only a render reports links."""
    assert page.target
    rendered = [device for device, job in page.target.jobs.items() if job.read_at is not None]
    for device in rendered:
        page = page.with_job(device, links=None)
    return schedule.enqueue(page, now, Urgency.ROUTINE, rendered)
