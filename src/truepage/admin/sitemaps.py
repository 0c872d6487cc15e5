"""Adding, reading and forgetting sitemaps."""

from fastapi import APIRouter, HTTPException

from truepage.admin.context import Body, Node
from truepage.admin.json_format import Json, to_json
from truepage.logs import masked
from truepage.model import urls
from truepage.model.routes import WHY_BAD
from truepage.sitemaps import storage as sitemap_storage

api = APIRouter()


class NewSitemap(Body):
    url: str
    wait: bool = False
    """Reply when the walk ends, with what it found."""


@api.post("/sitemaps")
async def add(node: Node, body: NewSitemap) -> Json:
    """Reads a sitemap now, and daily from now on."""
    url = _tidy(body.url)
    await node.store.write(lambda session: sitemap_storage.add(session, url, configured=False))
    if body.wait:
        return dict(masked(to_json(await node.to_the_end(node.sitemaps.walk(url)))))
    node.spawn(node.sitemaps.walk(url))
    return {"url": masked(url)}


@api.get("/sitemaps")
async def known(node: Node) -> Json:
    return {"sitemaps": masked(to_json(await node.store.read(sitemap_storage.known)))}


@api.delete("/sitemaps")
async def forget(node: Node, url: str) -> Json:
    """Stops reading a sitemap. Its URLs stay as targets, unlisted."""
    given, listed = _tidy(url), [sitemap.url for sitemap in await node.store.read(sitemap_storage.known)]
    meant = [given] if given in listed else [one for one in listed if masked(one) == given] or [given]
    if len(meant) > 1:
        advice = "name one by its whole URL, in DELETE /prerender_admin/sitemaps?url="
        raise HTTPException(409, f"{len(meant)} sitemaps are shown as {given}; {advice}")
    [url] = meant
    if url in node.router().settings.sitemaps:
        raise HTTPException(400, f"{masked(url)} is in the `sitemaps` setting; remove it there")
    if not await node.to_the_end(node.sitemaps.forget(url)):
        raise HTTPException(404, f"{masked(url)} is not a known sitemap")
    return {"url": masked(url), "forgotten": True}


def _tidy(url: str) -> str:
    if not (parsed := urls.parse(url)):
        raise HTTPException(400, f"url: {WHY_BAD['url-invalid']}")
    if len(str(parsed)) > urls.MAX_URL_BYTES:
        raise HTTPException(400, f"url: {WHY_BAD['url-too-long']}")
    return str(parsed)
