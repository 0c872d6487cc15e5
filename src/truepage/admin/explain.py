"""Reports all that is known about one URL, and what a crawler would get for it now."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, HTTPException, Query

from truepage.admin import copy_inputs, labels, stored_html, timeline
from truepage.admin.comparison import comparison
from truepage.admin.context import ThisNode
from truepage.admin.coverage import freshness_of
from truepage.admin.json_format import Json, instant, to_json
from truepage.config.values import Device
from truepage.db.mapping import copy_row
from truepage.db.session import Session
from truepage.entities import storage as entity_storage
from truepage.extract import record as records
from truepage.model import schedule
from truepage.model.job import RenderJob
from truepage.model.page import Page
from truepage.model.routes import WHY_BAD, Address, Router
from truepage.model.structs import replace
from truepage.rendering.advice import advice
from truepage.rendering.waiting import NoRender
from truepage.serving.prediction import Prediction, predict

api = APIRouter()

_MOST_URLS = 20
_INTERNAL_KEYS = (
    *("urlId", "key", "device", "namesItself", "entity", "canonical", "fullyCheckedAt"),
    *("counted", "vouched", "wrongBy", "checkAfter", "checkState", "inputs", "changeGap"),
    *("earlierServes", "servedAt", "pendingServes", "pendingAt", "suspectedBy"),
)
_NO_RENDER_ON_A_MISS = "its route is set not to render while a crawler waits (`onMiss: origin`)"
_FRESHNESS = {
    "fresh": "its copy is recent, and nothing is known against it",
    "stale": "its copy is due for a new render, but is not known to be wrong",
    "brief": "its last render is not kept as a page of its own, but answers for a short while",
    "raw": "the site's own HTML is stored",
    "negative": "the site's 404 is stored",
    "outdated": "its copy is outdated, as something that it may show has changed",
    "wrong": "its copy is known to be wrong",
    "invalidated": "its copy is withheld by an invalidation",
    "verified": "its copy was invalidated, but a check has since found it right",
    "unverified": "its copy is withheld by an invalidation until a check finds it right",
    "expired": "its copy has expired",
    "too-old": "no render or check has shown its copy to be right within `page.maxAge`",
    None: "it has no copy",
}
_NO_RENDER: dict[NoRender, str] = {
    "gated": "its product already has a tracked page, so `ingress.entityGate` stops a render of this URL",
    "store-full": "the store is full",
    "store-unavailable": "the store refuses writes, so no copy is served",
    "paused": "rendering is paused",
    "no-renderer": "no renderer is running",
    "too-many-waiting": "too many crawlers are waiting for renders",
    "throttled": "the site asked truepage to slow down",
    "back-off": "its last render failed or looked wrong, and the next is not due yet",
    "discovery-limit": "no sitemap lists it, and the `discovery` limit on such URLs has been reached",
}


@api.get("/explain")
async def explain(node: ThisNode, url: str, before: Annotated[float | None, Query(gt=0, lt=1e11)] = None) -> Json:
    """Returns a URL's route, state, copies, inputs and timeline, and what a crawler would get now and why."""
    router = node.router()
    address = router.locate(url)
    if isinstance(address, str):
        raise HTTPException(400, f"{url[:200]}: {WHY_BAD[address]}")
    return await node.store.read(lambda session: _explain(session, router, address, before, node.store.refuses_writes))


async def _explain(session: Session, router: Router, address: Address, before: float | None, refuses: bool) -> Json:
    page, route, covers = await session.page(address), address.route, await session.covers()
    states = {device: freshness_of(copy, address, router, covers, session.now) for device, copy in page.copies.items()}
    history = await timeline.of(session, address, before or session.now + 1)
    inputs = await copy_inputs.of(session, router, address, page)
    answers, borrowed = {}, {}
    for device in router.settings.devices:
        prediction = await predict(session, router, address, device, writes_are_refused=refuses)
        answer = _answer(prediction)
        answers[device] = answer | {"given": _given(answer, page, device), "entityOutcome": prediction.entity_outcome}
        for owner in await session.existing([prediction.answer.url_id] if "copyOf" in answer else []):
            if device in owner.copies:
                borrowed[device] = await _copy(session, owner, device)
    return {
        "key": address.key,
        "site": address.site,
        "route": {
            "label": route.label,
            "mode": "passthrough" if route.passthrough else "prerender",
            "onMiss": "render" if route.renders_on_miss else "origin",
            "intervalSeconds": route.interval,
        },
        "answers": answers,
        "target": _target(page, session.now),
        "copies": {
            device: await _copy(session, page, device) | {"standing": states[device]} | inputs[device]
            for device in page.copies
        },
        "borrowed": borrowed,
        "baseline": await comparison(session, router, address, page, history.entries),
        "entity": await _entity(session, address),
        "events": [entry for entry in history.entries if entry["kind"] != "served"],
        "timeline": history.entries,
        "timelineSampled": history.sampled,
        "timelineContinuesBefore": history.continues_before,
    }


def _target(page: Page, now: float) -> Json | None:
    if page.target is None:
        return None
    place = schedule.position(page, now)
    jobs = {device: _job(job) for device, job in page.target.jobs.items()}
    state = {"suppressed": page.target.suppressed, "lane": place and place.lane, "held": page.target.held}
    fields = msgspec.structs.asdict(page.target)
    del fields["jobs"]
    return dict(to_json(fields | state | {"turns": jobs}))


def _job(job: RenderJob) -> Json:
    """Leaves out the checksums, which mean nothing to a reader."""
    shown = to_json(replace(job, must_show=None, disputes={}, pending_loss=None))
    del shown["firstSight"], shown["version"], shown["links"], shown["remedy"], shown["backOff"]
    if job.summary:
        shown["substance"] = {name: shown["substance"][name] for name in ("h1", "product", "textLength", "canonical")}
    shown["advice"] = advice(job.error, job.remedy)._asdict() if job.error else None
    if job.skip:
        shown["verdict"]["briefUntil"] = instant(job.skip.brief_until)
    return dict(shown)


async def _copy(session: Session, page: Page, device: Device) -> Json:
    row = copy_row(page, device)
    zipped = (row.body and await stored_html.gzipped(session, row.body)) or b""
    return {name: value for name, value in to_json(row).items() if name not in _INTERNAL_KEYS} | {
        "htmlBytes": stored_html.length(zipped),
        "gzippedBytes": len(zipped),
        "headers": row.headers.splitlines(),
        "record": row.record and msgspec.to_builtins(records.unpack(row.record)),
    }


def _given(answer: Json, page: Page, device: Device) -> str:
    given = labels.ANSWERS.get(answer["detail"], "a 503, to try again later")
    if answer["detail"] != "brief":
        return given
    job = page.job(device) if page.target else None
    outcome = "http-error" if job and job.error else job.skip.reason if job and job.skip else ""
    return f"{labels.SKIPPED.get(outcome, given)} (status {answer['status']})"


def _answer(prediction: Prediction) -> Json:
    answer, facts, entity_outcome = prediction
    state, route = facts.freshness(), facts.address.route
    why = "a cache clear is removing its copy" if "clear" in facts.done else _FRESHNESS[state]
    if answer.detail == "stale" and state in ("fresh", "verified"):
        why = "its copy is in doubt, as many pages have changed at once and its check has had no answer"
    if "check" in facts.done:
        why += "; it would be checked first"
    if answer.action == "bypass":
        return {"detail": "origin", "why": "its route is set to pass every request on to the site"}
    if facts.sibling and answer.detail == "entity":
        key = facts.sibling.key
        return {"detail": "entity", "status": 200, "why": f"it is another URL of {key}", "copyOf": key}
    if entity_outcome in labels.NOT_BORROWED and entity_outcome not in ("no-prefix", "has-target"):
        why += f" (no other URL's copy stands in, as {labels.NOT_BORROWED[entity_outcome]})"
    if state == "outdated" and answer.hit and answer.detail == "stale":
        why += f", but {_NO_RENDER[facts.no_render] if facts.no_render else _NO_RENDER_ON_A_MISS}"
    if answer.hit:
        return {"detail": answer.detail, "status": answer.hit.copy.status, "why": why}
    if state == "negative":
        why += ", but only for a dry run"
    if facts.no_render:
        return {"detail": facts.router.settings.ingress.fallback, "why": f"{why}, and {_NO_RENDER[facts.no_render]}"}
    if answer.detail == "render":
        return {"detail": "render", "why": f"{why}, so the crawler would wait for a render"}
    is_file = route.renders_on_miss or (state == "brief" and facts.hit and facts.hit.copy.body is None)
    return {"detail": "origin", "why": "it is not HTML" if is_file else f"{why}, and {_NO_RENDER_ON_A_MISS}"}


async def _entity(session: Session, address: Address) -> Json | None:
    if not (entity := address.entity):
        return None
    entry = (await entity_storage.entities(session, [entity])).get(entity)
    active = await entity_storage.active_keys(session.look_up, entity)
    return dict(to_json(entry) if entry else {"canonical": None}, inRotation=active[:_MOST_URLS])
