"""Shows why one URL got its answer."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request
from isal import igzip
from starlette.responses import RedirectResponse, Response

from truepage.admin import explain, stored_html
from truepage.admin.console.templating import SECURITY_HEADERS, html_reply, link
from truepage.admin.context import ThisNode
from truepage.admin.json_format import Json
from truepage.config.values import Device
from truepage.db.session import Session

routes = APIRouter()

_HTML_SHOWN = 20_000
_DIGEST = "^[0-9a-f]{32}$"


@routes.get("/url")
async def show(
    request: Request, node: ThisNode, url: str = "", before: Annotated[float | None, Query(gt=0, lt=1e11)] = None
) -> Response:
    if isinstance(node.router().locate(url), str):
        return RedirectResponse(link("/find", url=url), 303)
    explained = await explain.explain(node, url, before)

    async def read(session: Session) -> dict[str, Json]:
        sources = {}
        for device, answer in explained["answers"].items():
            copy = explained["borrowed"].get(device) or explained["copies"].get(device)
            if copy and copy["body"] and (zipped := await stored_html.gzipped(session, copy["body"])):
                sources[device] = {
                    "url": answer.get("copyOf", explained["key"]),
                    "start": stored_html.start(zipped, _HTML_SHOWN),
                }
        return sources

    return html_reply(request, "url", page=explained, sources=await node.store.read(read))


@routes.get("/url/source")
async def source(node: ThisNode, url: str, device: Device) -> Response:
    address = node.router().locate(url)

    async def read(session: Session) -> bytes | None:
        if isinstance(address, str) or not (copy := (await session.page(address)).copies.get(device)):
            return None
        return await stored_html.gzipped(session, copy.body) if copy.body else None

    return await _as_text(await node.store.read(read), "There is no stored copy of this URL for that device.")


@routes.get("/url/sent")
async def sent(node: ThisNode, body: Annotated[str, Query(pattern=_DIGEST)]) -> Response:
    zipped = await node.store.read(lambda session: stored_html.gzipped(session, body))
    return await _as_text(zipped, "That HTML is no longer kept. timeline.maxHtmlBytes sets the space for it.")


async def _as_text(zipped: bytes | None, if_missing: str) -> Response:
    """The site's markup must never run on the console's origin."""
    if zipped is None:
        raise HTTPException(404, if_missing)
    headers = {"Content-Security-Policy": "sandbox; default-src 'none'", **SECURITY_HEADERS}
    return Response(await asyncio.to_thread(igzip.decompress, zipped), media_type="text/plain", headers=headers)
