"""Shows which pages each crawler fetches most, and which it doesn't fetch."""

from functools import partial

from fastapi import APIRouter, HTTPException, Request
from starlette.responses import Response

from truepage.admin import fetched
from truepage.admin.console.csv_files import Batch, csv_reply
from truepage.admin.console.templating import html_reply
from truepage.admin.context import ThisNode
from truepage.admin.fetched import FetchCount
from truepage.admin.json_format import Json, instant
from truepage.db import totals
from truepage.db.session import Session

routes = APIRouter()

_SHOWN, _SHOWN_OF_EACH_KIND = 25, 10
_LOOKED_AT = 5000
_BATCH = 2000
_COLUMNS = ("crawler", "url", "fetches", "first_at", "last_at")


def _require_valid(who: str) -> None:
    if who and not fetched.WHO.fullmatch(who):
        raise HTTPException(400, "That is no crawler's name. Choose one from the list under Crawlers.")


@routes.get("/crawlers")
async def show(request: Request, node: ThisNode, who: str = "") -> Response:
    _require_valid(who)
    chosen = [who] if who else list(fetched.KINDS)

    async def read(session: Session) -> Json:
        looked_at = await fetched.pages(session, who, "", _LOOKED_AT)
        served = [one for one in looked_at if one.is_active]
        bots = sorted(
            {*await fetched.bots(session), *chosen} - {*fetched.KINDS}, key=lambda bot: fetched.name(bot).lower()
        )
        return {
            "bots": {bot: fetched.name(bot) for bot in bots},
            "rankings": {
                one: await fetched.most(session, one, _SHOWN if who else _SHOWN_OF_EACH_KIND) for one in chosen
            },
            "looked_at": len(served),
            "is_sample": (await totals.counts(session)).targets > _LOOKED_AT,
            "unfetched": sorted(one.url for one in served if not one.was_fetched),
            "sampled": await fetched.were_sampled(session),
        }

    counting = node.router().settings.timeline.max_events > 0
    values = await node.store.read(read)
    return html_reply(request, "crawlers", who=who, kinds=fetched.KINDS, shown=_SHOWN, counting=counting, **values)


@routes.get("/crawlers.csv")
async def export(node: ThisNode, who: str = "", unfetched: bool = False) -> Response:
    _require_valid(who)
    if unfetched:
        return await csv_reply(node.store, "unfetched.csv", ("url",), partial(_unfetched, who=who))
    chosen = [who] if who else [*fetched.KINDS, *await node.store.read(fetched.bots)]
    return await csv_reply(node.store, "fetched.csv", _COLUMNS, *(partial(_fetched, who=one) for one in chosen))


async def _fetched(session: Session, who: str, after: FetchCount | None) -> Batch[FetchCount]:
    name, counts = fetched.name(who), await fetched.most(session, who, _BATCH, after)
    rows = [(name, one.url, one.times, instant(one.first_at), instant(one.last_at)) for one in counts if one.url]
    return rows, counts[-1] if counts else None


async def _unfetched(session: Session, who: str, after: str | None) -> Batch[str]:
    pages = await fetched.pages(session, who, after or "", _BATCH)
    return [(one.url,) for one in pages if one.is_active and not one.was_fetched], pages[-1].id if pages else None
