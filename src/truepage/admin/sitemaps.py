"""Handles the calls that add, list and remove sitemaps."""

from fastapi import APIRouter, HTTPException

from truepage.admin.context import Body, ThisNode
from truepage.admin.json_format import Json, to_json
from truepage.logs import masked
from truepage.model import urls
from truepage.model.routes import WHY_BAD
from truepage.sitemaps import storage as sitemap_storage

api = APIRouter()


class NewSitemap(Body):
    url: str
    wait: bool = False
    """Set to true to reply only when the sitemap has been read, with what it listed."""


@api.post("/sitemaps")
async def add(node: ThisNode, body: NewSitemap) -> Json:
    """Reads a sitemap now, and daily from now on."""
    url = _normalised(body.url)
    await node.store.write(lambda session: sitemap_storage.add(session, url, configured=False))
    if body.wait:
        return dict(masked(to_json(await node.run_to_completion(node.sitemaps.walk(url)))))
    node.spawn(node.sitemaps.walk(url))
    return {"url": masked(url)}


@api.get("/sitemaps")
async def known(node: ThisNode) -> Json:
    """Lists the sitemaps, each with the result of its last reading."""
    return {"sitemaps": masked(to_json(await node.store.read(sitemap_storage.known)))}


@api.delete("/sitemaps")
async def forget(node: ThisNode, url: str) -> Json:
    """Stops reading a sitemap. Its URLs are still tracked, but no longer count as listed."""
    given, listed = _normalised(url), [sitemap.url for sitemap in await node.store.read(sitemap_storage.known)]
    meant = [given] if given in listed else [one for one in listed if masked(one) == given] or [given]
    if len(meant) > 1:
        advice = "name one by its whole URL, in DELETE /prerender_admin/sitemaps?url="
        raise HTTPException(409, f"{len(meant)} sitemaps are shown as {given}; {advice}")
    [url] = meant
    if url in node.router().settings.sitemaps:
        raise HTTPException(400, f"{masked(url)} is in the `sitemaps` setting; remove it there")
    if not await node.run_to_completion(node.sitemaps.forget(url)):
        raise HTTPException(404, f"{masked(url)} is not a known sitemap")
    return {"url": masked(url), "forgotten": True}


def _normalised(url: str) -> str:
    if not (parsed := urls.parse(url)):
        raise HTTPException(400, f"url: {WHY_BAD['url-invalid']}")
    if len(str(parsed)) > urls.MAX_URL_BYTES:
        raise HTTPException(400, f"url: {WHY_BAD['url-too-long']}")
    return str(parsed)
