"""Reads the finished page out of its tab."""

import asyncio
import base64
from contextlib import suppress
from dataclasses import dataclass

from truepage.rendering.browser import scripts
from truepage.rendering.browser.devtools import Json, ProtocolError
from truepage.rendering.browser.tab import Tab
from truepage.rendering.snapshot import MAX_PAGE_BYTES

_TALLEST_SCREENSHOT = 16_000


@dataclass(frozen=True)
class SerialisedPage:
    html: str
    url: str
    base: str
    tags: list[tuple[str, str]]
    """The meta tags that bear on the status, as name and content."""
    has_late_timers: bool


async def capture(tab: Tab, key: str, unscrolled_url: str | None) -> SerialisedPage | None:
    """Returns None if the page is too large."""
    watched, context = await asyncio.gather(tab.session.ask("finish", unscrolled_url), tab.isolated_world(tab.frame))
    options = {"key": key, "limit": MAX_PAGE_BYTES, "sheets": None} | watched
    found = await _serialise(tab, context, options, [])
    if found.get("tooLarge"):
        return None
    closed_roots = await _closed_roots(tab, context)
    if closed_roots:
        found = await _serialise(tab, context, options, closed_roots)
    if wanted := found.get("sheetsWanted"):
        options["sheets"] = dict(zip(wanted, await asyncio.gather(*(_sheet(tab, url) for url in wanted)), strict=True))
        found = await _serialise(tab, context, options, closed_roots)
    if found.get("tooLarge") or len(found["html"].encode()) > MAX_PAGE_BYTES:
        return None
    tags = [(name, content) for name, content in found["tags"]]
    return SerialisedPage(found["html"], found["url"], found["base"], tags, watched["hasLateTimers"])


async def screenshot(tab: Tab) -> bytes:
    size = (await tab.session.call("Page.getLayoutMetrics"))["cssContentSize"]
    clip = {"x": 0, "y": 0, "width": size["width"], "height": min(size["height"], _TALLEST_SCREENSHOT), "scale": 1}
    picture = await tab.session.call("Page.captureScreenshot", format="png", clip=clip, captureBeyondViewport=True)
    return base64.b64decode(picture["data"])


async def _serialise(tab: Tab, context: int, options: Json, closed_roots: list[str]) -> Json:
    found: Json = await tab.session.run_script(
        "Runtime.callFunctionOn",
        functionDeclaration=scripts.SERIALISER,
        executionContextId=context,
        arguments=[{"value": options}, *({"objectId": root} for root in closed_roots)],
    )
    return found


async def _closed_roots(tab: Tab, context: int) -> list[str]:
    """Finds closed shadow roots, which no script can if the parser made them. The markup is a cheap first look."""
    page = tab.session
    document = (await page.call("Runtime.evaluate", expression="document", contextId=context))["result"]["objectId"]
    markup = await page.call("DOM.getOuterHTML", objectId=document, includeShadowDOM=True)
    if 'shadowrootmode="closed"' not in markup["outerHTML"]:
        return []
    # The nodes are fetched flat, since the protocol refuses to send a deep tree.
    await page.call("DOM.enable")
    nodes = (await page.call("DOM.getFlattenedDocument", depth=-1, pierce=True))["nodes"]
    roots = [root for node in nodes for root in node.get("shadowRoots", ())]
    closed = [root["backendNodeId"] for root in roots if root["shadowRootType"] == "closed"]
    found = await asyncio.gather(
        *(page.call("DOM.resolveNode", backendNodeId=root, executionContextId=context) for root in closed),
        return_exceptions=True,
    )
    page.tell("DOM.disable")
    return [root["object"]["objectId"] for root in found if isinstance(root, dict) and "objectId" in root["object"]]


async def _sheet(tab: Tab, url: str) -> str | None:
    """Returns a linked sheet as it was written, which the page itself may not be allowed to read."""
    with suppress(ProtocolError):
        reply = await tab.session.call("Page.getResourceContent", frameId=tab.frame, url=url)
        text: str = reply["content"]
        return base64.b64decode(text).decode(errors="replace") if reply["base64Encoded"] else text
    return None
