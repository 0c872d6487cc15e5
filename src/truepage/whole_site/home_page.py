"""Fetches the home page before anything else, so that a site which can't be reached is reported at once."""

import contextlib
from collections.abc import AsyncIterator

import aiohttp

from truepage.config.settings import Settings
from truepage.errors import UserError
from truepage.origin.client import OriginClient
from truepage.origin.downloads import DownloadError, download
from truepage.whole_site.addresses import Addresses


@contextlib.asynccontextmanager
async def home_page(
    client: OriginClient, settings: Settings, addresses: Addresses, command: str
) -> AsyncIterator[aiohttp.ClientResponse]:
    """Yields the 200 reply. A `DownloadError`, even from the caller's block, is given the page's URL."""

    def stays(origin: str) -> bool:
        if origin != addresses.site:
            raise DownloadError(f"it redirects to {origin}, so {command} that instead")
        return True

    try:
        async with download(client, settings, addresses.home, stays) as reply:
            yield reply
    except DownloadError as error:
        raise UserError(f"{addresses.home}: {error}") from None
