"""Runs the plan for a request with nothing changed or fetched, to say what a crawler would get."""

from typing import NamedTuple

from truepage.checking import mass_change
from truepage.config.values import Device
from truepage.db.session import Session
from truepage.entities import storage as entities
from truepage.entities.serving import EntityOutcome
from truepage.invalidation import clears
from truepage.invalidation.url_pattern import UrlPattern
from truepage.model import findings
from truepage.model.findings import Cleared
from truepage.model.freshness import Hit, invalidation_times
from truepage.model.page import Page
from truepage.model.routes import Address, Router
from truepage.rendering import queue
from truepage.rendering.waiting import NoRender, wait_for_render
from truepage.retention import discovery
from truepage.serving.plan import Facts, PlannedReply, next_step, sibling_to_check, unless_in_doubt


class Prediction(NamedTuple):
    answer: PlannedReply
    facts: Facts
    entity_outcome: EntityOutcome | None


async def predict(
    session: Session, router: Router, address: Address, device: Device, *, writes_are_refused: bool = False
) -> Prediction:
    """A check is taken to find nothing wrong, and a render to succeed."""
    page, covers, entity_outcome = await session.page(address), await session.covers(), None
    facts = Facts(router, address, now=session.now, no_render="store-unavailable" if writes_are_refused else None)
    facts.mass_change_at = doubted_at = (await mass_change.read(session.look_up, address.site)).doubted_at
    if clear := await clears.running(session.look_up):
        facts.clear = clear.at, UrlPattern(clear.query)
    while isinstance(step := next_step(facts), str):
        facts.done += (step,)
        if step == "clear" and clear:
            page, _ = findings.apply(page, Cleared(at=clear.at), session.now)
        elif step == "check":
            facts.mass_change_at = 0
        elif step == "find-sibling":
            entity_outcome, sibling = await entities.evaluate(session.look_up, router, address, device, session.now)
            if not sibling_to_check(router, sibling, session.now, doubted_at, is_pending=False):
                entity_outcome = unless_in_doubt(router, entity_outcome, sibling, doubted_at)
            facts.sibling = sibling if entity_outcome == "served" else None
        elif step == "wait-for-render":
            facts.no_render = await _why_no_render(session, router, address, page, device)
        copy = page.copies.get(device)
        facts.hit = Hit(copy, invalidation_times(covers, address, copy.route)) if copy else None
    return Prediction(step, facts, entity_outcome)


async def _why_no_render(
    session: Session, router: Router, address: Address, page: Page, device: Device
) -> NoRender | None:
    settings, now = router.settings, session.now
    if not page.target and await entities.gate(session.look_up, router, address) == "gated":
        return "gated"
    if not page.target and not await discovery.has_room(session, settings.discovery):
        return "discovery-limit"
    page, capacity = page.targeted(address, settings.devices, now), await queue.capacity(session, router, address.site)
    return wait_for_render(page, device, capacity, now, now + settings.ingress.render_wait)[1]
