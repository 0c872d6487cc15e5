"""Shows all that is ignored in one endpoint's answers, and some of its pages."""

from functools import partial

from fastapi import APIRouter, Request
from starlette.responses import Response

from truepage.admin import endpoints, stored_urls
from truepage.admin.console.templating import html_reply
from truepage.admin.context import ThisNode
from truepage.db.session import Session

routes = APIRouter()

_PAGES_SHOWN = 25


async def _pages(session: Session, endpoint_id: str) -> list[str]:
    ids: set[str] = set()
    for input_id in await session.column(str, "endpoint_inputs", endpoint=endpoint_id, limit=_PAGES_SHOWN):
        if room := _PAGES_SHOWN - len(ids):
            ids.update(await session.column(str, "first_users", input_id=input_id, limit=room))
    return sorted(filter(None, (await stored_urls.keys(session, ids)).values()))


@routes.get("/endpoint")
async def show(request: Request, node: ThisNode, id: str = "") -> Response:
    endpoint = await endpoints.one_endpoint(node, id)
    return html_reply(
        request, "endpoint", endpoint=endpoint, pages=await node.store.read(partial(_pages, endpoint_id=id))
    )
