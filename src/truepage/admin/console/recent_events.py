"""Lists the events of one kind on all pages, and exports them."""

from collections.abc import AsyncIterator
from functools import partial

from fastapi import APIRouter, HTTPException, Request
from starlette.responses import Response

from truepage.admin import analytics, recent, timeline
from truepage.admin.console.csv_files import as_csv, csv_reply
from truepage.admin.console.rendering import page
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


def _known(kind: str) -> str:
    if kind not in _KINDS:
        raise HTTPException(400, f"There is no list of such events. The kinds are {', '.join(_KINDS)}.")
    return kind


async def _described(
    session: Session, kind: str, since: float, last: int | None, limit: int
) -> tuple[list[Json], int | None]:
    found, further = await recent.events(session, kind, since, last, limit)
    keys = await recent.keys(session, (event["id"] for event in found))
    return [{"url": keys[event["id"]], "at": event["at"]} | timeline.describe(event) for event in found], further


@routes.get("/events")
async def show(request: Request, node: ThisNode, kind: str = "render", range: str = "") -> Response:
    async def read(session: Session) -> Json:
        span = await analytics.span_named(session, range)
        events, further = await _described(session, kind, span.start(session.now), None, _SHOWN)
        return {"span": span, "events": events, "is_cut": further is not None}

    return page(request, "events", kind=_known(kind), kinds=_KINDS, **await node.store.read(read))


@routes.get("/events.csv")
async def export(node: ThisNode, kind: str = "render", range: str = "") -> Response:
    # This is read before the reply starts, so that a store which is down can still be reported.
    span = await node.store.read(partial(analytics.span_named, name=range))
    read = partial(_described, kind=_known(kind), since=span.start(node.store.now()), limit=BATCH)

    async def lines(last: int | None) -> AsyncIterator[str]:
        yield as_csv([("url", "at", "event")])
        while True:
            events, last = await node.store.read(partial(read, last=last))
            yield as_csv((one["url"], instant(one["at"]), " ".join([one["text"], *one["lines"]])) for one in events)
            if last is None:
                return

    return csv_reply(f"{kind}.csv", lines(None))
