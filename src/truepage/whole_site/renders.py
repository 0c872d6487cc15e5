"""Keeps each page's last render in a file, with what the store doesn't keep: skipped pages, and the site's document."""

import io
import math
from collections.abc import Container
from pathlib import Path

import msgspec
from isal import igzip
from w3lib.encoding import html_to_unicode

from truepage.config.values import Device
from truepage.errors import UserError
from truepage.model import urls
from truepage.model.copy import Copy
from truepage.model.routes import Address, Router
from truepage.model.structs import Frozen
from truepage.origin import client as origin
from truepage.origin.client import OriginClient, Unreachable
from truepage.origin.redaction import secret_mask
from truepage.rendering.not_found.screen import INVENTED_PATH
from truepage.rendering.snapshot import MAX_PAGE_BYTES, Headers, LoadError, NoSnapshot, Renderer, Snapshot
from truepage.whole_site.addresses import Addresses
from truepage.whole_site.files import PARTIAL, write_atomically

ROOT_PATHS = ("/", INVENTED_PATH)
"""The worker asks for these to learn the not-found screen, even if the site lies under a longer path."""


class SavedRender(Frozen, frozen=True):
    status: int
    html: str | None
    """It is None if the reply was no page, and empty for a redirect."""
    document: str | None
    """The HTML that the site sent, before any script ran. It is None if the server itself redirected."""
    location: str | None = None
    load_errors: tuple[LoadError, ...] = ()
    requests: tuple[str, ...] = ()
    """The site's own scripts, styles and data that the page got."""
    headers: Headers = ()
    data: tuple[str, ...] = ()
    """A digest of each data request that was answered, on any origin."""


class Renders:
    """A renderer that passes each render on to another."""

    def __init__(
        self, renderer: Renderer, router: Router, client: OriginClient, addresses: Addresses, folder: Path
    ) -> None:
        """The browser gets this `router`, since to it a redirect to the published site must lead elsewhere."""
        self._router = router
        self._renderer = renderer
        self._client = client
        self._addresses = addresses
        self._folder = folder
        self.leased: dict[str, Address] = {}
        """The addresses of the worker's own jobs. It also renders others, to learn the not-found screen."""
        self.rendered: set[str] = set()
        self.count = 0
        self.fault: UserError | None = None
        folder.mkdir(exist_ok=True)

    def last(self, url_id: str) -> SavedRender:
        return msgspec.json.decode(igzip.decompress((self._folder / url_id).read_bytes()), type=SavedRender)

    def has_kept(self, url_id: str, copy: Copy) -> bool:
        """Whether the last render is the one that became this copy. A run may have stopped before it was judged."""
        try:
            html = self.last(url_id).html or ""
        except (OSError, EOFError, msgspec.DecodeError):
            return False
        return urls.digest(html.encode(errors="replace")) == copy.body

    def keep_only(self, url_ids: Container[str]) -> None:
        for file in self._folder.iterdir():
            if file.name not in url_ids:
                file.unlink()

    async def render(
        self, router: Router, address: Address, device: Device, *, max_cache_age: float = math.inf
    ) -> Snapshot | NoSnapshot:
        if address.path in ROOT_PATHS and self._addresses.path != "/":
            return Snapshot(302, "", (("location", self._addresses.home + address.path[1:]),))
        snapshot = await self._renderer.render(self._router, address, device, max_cache_age=max_cache_age)
        if self.leased.get(address.id) is address:
            self.count += 1
            self.rendered.add(address.key)
            snapshot = await self._kept(router, address, snapshot) if isinstance(snapshot, Snapshot) else snapshot
        return snapshot

    async def _kept(self, router: Router, address: Address, snapshot: Snapshot) -> Snapshot | NoSnapshot:
        try:
            document = None if snapshot.html is None else await self._document(router, address, snapshot)
        except Unreachable as error:
            return NoSnapshot("unreachable", f"The site failed: {origin.in_words(error)}.")
        if snapshot.html and document is None:
            return NoSnapshot("unreachable", "The site did not send the same page a second time.")
        requests = [
            one.request.url
            for one in snapshot.fetched
            if one.kind in ("data", "asset") and one.status == 200 and one.request.url.startswith(f"{address.site}/")
        ]
        answered = [one.request for one in snapshot.fetched if one.kind == "data" and one.status == 200]
        render = SavedRender(
            snapshot.status,
            snapshot.html,
            document,
            dict(snapshot.headers).get("location"),
            snapshot.load_errors,
            tuple(requests),
            snapshot.headers,
            tuple(urls.digest(f"{one.url} {one.body}")[:12] for one in answered),
        )
        try:
            packed = io.BytesIO(igzip.compress(msgspec.json.encode(render)))
            write_atomically(self._folder / address.id, packed, self._folder / PARTIAL)
        except UserError as error:
            self.fault = error
            return NoSnapshot("crash", str(error))
        return snapshot

    async def _document(self, router: Router, address: Address, snapshot: Snapshot) -> str | None:
        """The browser keeps no document that is large, or that the page has left, so that one is asked for again."""
        text = next((one.reply for one in snapshot.fetched if one.kind == "document"), None)
        if not text and (url := urls.parse(address.key)):
            headers = origin.page_headers(address.route) | origin.CHECK_HEADERS
            async with await self._client.request(router.settings, url, headers=headers) as reply:
                if reply.status not in (200, 404, 410):
                    return None
                body = await origin.read_at_most(reply, MAX_PAGE_BYTES)
                text = None if body is None else html_to_unicode(reply.headers.get("Content-Type"), body)[1]
        return text and secret_mask(router.settings, address.route)(text.removeprefix("\ufeff"))
