"""Lists the events of one kind on all pages, and exports them."""

from functools import partial

from fastapi import APIRouter, HTTPException, Request
from starlette.responses import Response

from truepage.admin import analytics, recent, stored_urls, timeline
from truepage.admin.console.csv_files import Batch, csv_reply
from truepage.admin.console.templating import html_reply
from truepage.admin.context import ThisNode
from truepage.admin.json_format import Json, instant
from truepage.db.session import BATCH, Session

routes = APIRouter()

_SHOWN = 50
_KINDS = {
    "render": "Renders",
    "caught-up": "Changes that the copy already showed",
    "verified": "Invalidated copies that proved right",
    "moved": "Products that moved",
    "adopted": "New product URLs that were queued",
}


def _require_known(kind: str) -> None:
    if kind not in _KINDS:
        raise HTTPException(400, f"There is no list of such events. The kinds are {', '.join(_KINDS)}.")


async def _described(
    session: Session, kind: str, since: float, last: int | None, limit: int
) -> tuple[list[Json], int | None]:
    found, further = await recent.events(session, kind, since, last, limit)
    keys = await stored_urls.keys(session, (event["id"] for event in found))
    return [{"url": keys[event["id"]], "at": event["at"]} | timeline.describe(event) for event in found], further


@routes.get("/events")
async def show(request: Request, node: ThisNode, kind: str = "render", range: str = "") -> Response:
    _require_known(kind)

    async def read(session: Session) -> Json:
        span = await analytics.span_named(session, range)
        events, further = await _described(session, kind, span.start(session.now), None, _SHOWN)
        return {"span": span, "events": events, "is_cut": further is not None}

    return html_reply(request, "events", kind=kind, kinds=_KINDS, **await node.store.read(read))


@routes.get("/events.csv")
async def export(node: ThisNode, kind: str = "render", range: str = "") -> Response:
    _require_known(kind)
    since = (await node.store.read(partial(analytics.span_named, name=range))).start(node.store.now())

    async def read(session: Session, after: int | None) -> Batch[int]:
        events, further = await _described(session, kind, since, after, BATCH)
        return [(one["url"], instant(one["at"]), " ".join([one["text"], *one["lines"]])) for one in events], further

    return await csv_reply(node.store, f"{kind}.csv", ("url", "at", "event"), read)
