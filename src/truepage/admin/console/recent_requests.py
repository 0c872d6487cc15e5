"""Lists the requests behind the charts of traffic, and exports them."""

from functools import partial

from fastapi import APIRouter, Request
from starlette.responses import Response

from truepage.admin import analytics, fetched, recent, stored_urls
from truepage.admin.console.csv_files import Batch, csv_reply
from truepage.admin.console.templating import html_reply
from truepage.admin.context import ThisNode
from truepage.admin.json_format import Json, instant
from truepage.admin.recent import RequestFilter
from truepage.db.session import Session

routes = APIRouter()

_SHOWN = 100
_COLUMNS = ("url", "answer", "crawler", "device", "requests", "first_at", "last_at")


@routes.get("/requests")
async def show(
    request: Request, node: ThisNode, range: str = "", answer: str = "", crawler: str = "", route: str = ""
) -> Response:
    async def read(session: Session) -> Json:
        span = await analytics.span_named(session, range)
        wanted = RequestFilter(span.start(session.now), answer, crawler, route)
        rows, is_cut = await recent.latest_requests(session, wanted)
        return {
            "span": span,
            "wanted": wanted,
            "crawlers": sorted(map(recent.crawler_name, await fetched.bots(session)), key=str.lower),
            "rows": rows[:_SHOWN],
            "keys": await stored_urls.keys(session, (row.url_id for row in rows[:_SHOWN])),
            "total": sum(row.times for row in rows),
            "more": len(rows) - _SHOWN,
            "is_cut": is_cut,
        }

    known = {"crawler_name": recent.crawler_name, "most_read": recent.SERVES_READ, "routes": node.router().routes}
    return html_reply(request, "requests", **known, **await node.store.read(read))


@routes.get("/requests.csv")
async def export(node: ThisNode, range: str = "", answer: str = "", crawler: str = "", route: str = "") -> Response:
    span = await node.store.read(partial(analytics.span_named, name=range))
    wanted = RequestFilter(span.start(node.store.now()), answer, crawler, route)

    async def read(session: Session, after: str | None) -> Batch[str]:
        rows, last = await recent.requests_after(session, wanted, after or "")
        keys = await stored_urls.keys(session, (row.url_id for row in rows))
        return [
            (keys[url_id], detail, recent.crawler_name(bot), device, times, instant(first_at), instant(last_at))
            for url_id, device, detail, bot, times, first_at, last_at in rows
        ], last

    return await csv_reply(node.store, "requests.csv", _COLUMNS, read)
