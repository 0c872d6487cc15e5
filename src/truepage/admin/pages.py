"""Everything about one URL, and what a crawler would get for it now."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, HTTPException, Query

from truepage.admin import timeline
from truepage.admin.comparison import comparison
from truepage.admin.context import Node
from truepage.admin.spelling import Json, instant, spelled
from truepage.config.values import Device
from truepage.core import invalidation, misses, schedule
from truepage.core.facts import record as records
from truepage.core.misses import NoRender
from truepage.core.pages import Copy, Page, Turn
from truepage.core.routes import WHY_BAD, Address, Router
from truepage.core.standing import RENDERED, SERVABLE, standing
from truepage.store import invalidations, limits, lookups, queue, registry
from truepage.store.session import Session

api = APIRouter()

_SPELLINGS = 20
_STANDINGS = {
    "fresh": "its copy is recent, and nothing is known against it",
    "stale": "its copy is past its interval, but not known to be wrong",
    "brief": "the last render's answer is kept for a short while",
    "raw": "the origin's own HTML is kept",
    "negative": "the origin's 404 is kept",
    "wrong": "its copy is known to be wrong",
    "invalidated": "its copy is refused by an invalidation",
    "verified": "its copy is under an invalidation, but the probe has since found it right",
    "unverified": "its copy is refused by an invalidation until the probe verifies it",
    "expired": "its copy has expired",
    "too-old": "its copy was neither rendered nor confirmed within page.maxAge",
    None: "it has no copy",
}
_OBSTACLES: dict[NoRender, str] = {
    "gated": "its product already has a target, so the gate makes none of this spelling",
    "store-full": "the store is full",
    "paused": "rendering is paused",
    "no-renderer": "no renderer is running",
    "too-many-waiting": "too many crawlers are waiting for renders",
    "throttled": "the site asked us to slow down",
    "back-off": "its last render failed or was not believed, and the next is not due yet",
    "discovery-limit": "it is in no sitemap, and `discovery` allows no more such URLs now",
}


@api.get("/explain")
async def explain(node: Node, url: str, before: Annotated[float | None, Query(gt=0, lt=1e11)] = None) -> Json:
    """The key, route, target, copies and timeline of a URL, and what a crawler would get now and why."""
    router = node.router()
    address = router.locate(url)
    if isinstance(address, str):
        raise HTTPException(400, f"{url[:200]}: {WHY_BAD[address]}")
    return await node.store.read(lambda session: _explain(session, router, address, before))


async def _explain(session: Session, router: Router, address: Address, before: float | None) -> Json:
    page, route, covers = await session.page(address), address.route, await invalidations.covers(session)
    standings = {
        device: standing(
            copy,
            session.now,
            route,
            router.settings,
            invalidation.latest(covers, address, copy.route),
        )
        for device, copy in page.copies.items()
    }
    story = await timeline.of(session, address, before or session.now + 1)
    return {
        "key": address.key,
        "site": address.site,
        "route": {
            "label": route.label,
            "mode": "passthrough" if route.passthrough else "prerender",
            "onMiss": "render" if route.renders_on_miss else "origin",
            "intervalSeconds": route.interval,
        },
        "answers": {
            device: await _answer(session, router, address, page, device, standings.get(device))
            for device in router.settings.devices
        },
        "target": _target(page, session.now),
        "copies": {device: _copy(copy) | {"standing": standings[device]} for device, copy in page.copies.items()},
        "baseline": await comparison(session, router, address, page),
        "entity": await _entity(session, address),
        "events": [entry for entry in story.entries if entry["kind"] != "served"],
        "timeline": story.entries,
        "timelineSampled": story.sampled,
        "timelineContinuesBefore": story.continues_before,
    }


def _target(page: Page, now: float) -> Json | None:
    if page.target is None:
        return None
    place = schedule.position(page, now)
    turns = {device: _turn(turn) for device, turn in page.target.turns.items()}
    state = {
        "suppressed": page.target.suppressed,
        "lane": place and place.lane,
        "held": page.target.held,
        "turns": turns,
    }
    return dict(spelled(msgspec.structs.asdict(page.target) | state))


def _turn(turn: Turn) -> Json:
    """Without the checksums, which say nothing to a reader."""
    shown = spelled(turn.but(owed=None, disputes={}, first_sight=None))
    del shown["firstSight"]
    if turn.substance:
        shown["substance"] = {name: shown["substance"][name] for name in ("h1", "product", "textLength", "canonical")}
    if turn.verdict:
        shown["verdict"]["briefUntil"] = instant(turn.verdict.brief_until)
    return dict(shown)


def _copy(copy: Copy) -> Json:
    inner_workings = ("counted", "vouched", "wrongBy", "checkAfter", "checkState", "canonical", "entity")
    return {name: value for name, value in spelled(copy).items() if name not in inner_workings} | {
        "headers": copy.headers.splitlines(),
        "doubtful": bool(copy.doubtful),
        "record": copy.record and msgspec.to_builtins(records.unpack(copy.record)),
    }


async def _answer(
    session: Session, router: Router, address: Address, page: Page, device: Device, state: str | None
) -> Json:
    settings, why = router.settings, _STANDINGS[state]
    if address.route.passthrough:
        return {"detail": "origin", "why": "its route is passthrough"}
    if state not in RENDERED and address.route.serves_entities:
        outcome, sibling = await registry.evaluate(lookups.alone(session.sql), router, address, device, session.now)
        if outcome == "served" and sibling:
            return {"detail": "entity", "status": 200, "why": f"it is a spelling of {sibling.key}"}
        why += f" (entity serve: {outcome})"
    if state == "negative" and settings.negative_cache.dry_run:
        why += ", but only for a dry run"
    elif state in SERVABLE:
        if page.copies[device].body is None:
            return {"detail": "origin", "why": "it is not HTML"}
        return {"detail": state, "status": page.copies[device].status, "why": why}
    if not address.route.renders_on_miss:
        return {"detail": "origin", "why": f"{why}, and its route has onMiss: origin"}
    if obstacle := await _obstacle(session, router, address, page, device):
        return {"detail": settings.ingress.fallback, "why": f"{why}, and {_OBSTACLES[obstacle]}"}
    return {"detail": "render", "why": f"{why}, so the crawler would wait for a render"}


async def _obstacle(session: Session, router: Router, address: Address, page: Page, device: Device) -> NoRender | None:
    settings, now = router.settings, session.now
    if not page.target:
        if await registry.gate(session.sql.rows, router, address) == "gated":
            return "gated"
        if (
            not settings.discovery.max_targets
            or await limits.spent(session, "discovery") >= settings.discovery.max_per_hour
        ):
            return "discovery-limit"
    page, fleet = page.targeted(address, settings.devices, now), await queue.fleet(session, router, address.site)
    return misses.wait_for_render(page, device, fleet, now, now + settings.ingress.render_wait)[1]


async def _entity(session: Session, address: Address) -> Json | None:
    if not (entity := address.entity):
        return None
    entry = (await registry.entries(session, [entity])).get(entity)
    in_rotation = await registry.in_rotation(session.sql.rows, entity)
    return dict(spelled(entry) if entry else {"canonical": None}, inRotation=in_rotation[:_SPELLINGS])
