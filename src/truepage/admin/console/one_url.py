"""Shows why one URL got its answer."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request
from isal import igzip
from starlette.responses import Response

from truepage.admin import explain
from truepage.admin.console.actions import DONE
from truepage.admin.console.rendering import SECURITY_HEADERS, page
from truepage.admin.context import ThisNode
from truepage.config.values import Device
from truepage.db.session import Session

routes = APIRouter()

_HTML_SHOWN = 20_000


@routes.get("/url")
async def show(
    request: Request,
    node: ThisNode,
    url: str = "",
    before: Annotated[float | None, Query(gt=0, lt=1e11)] = None,
    done: str = "",
) -> Response:
    typed = url.strip()
    whole = node.router().settings.sites[0] + typed if typed.startswith("/") else typed
    explained = await explain.explain(node, whole, before)
    sources = {device: await _stored_html(node, explained["key"], device) for device in explained["copies"]}
    starts = {device: html[:_HTML_SHOWN].decode(errors="replace") for device, html in sources.items() if html}
    return page(request, "url", done=DONE.get(done), page=explained, sources=starts)


@routes.get("/url/source")
async def source(node: ThisNode, url: str, device: Device) -> Response:
    """Sends the stored HTML as text, because the site's markup must never run on the console's origin."""
    if (html := await _stored_html(node, url, device)) is None:
        raise HTTPException(404, "There is no stored copy of this URL for that device.")
    headers = {"Content-Security-Policy": "sandbox; default-src 'none'", **SECURITY_HEADERS}
    return Response(html, media_type="text/plain", headers=headers)


async def _stored_html(node: ThisNode, url: str, device: Device) -> bytes | None:
    address = node.router().locate(url)

    async def read(session: Session) -> bytes | None:
        copy = None if isinstance(address, str) else (await session.page(address)).copies.get(device)
        found = [body for _, body in await session.look_up("bodies", copy.body)] if copy and copy.body else ()
        return bytes(igzip.decompress(found[0])) if found else None

    return await node.store.read(read)
