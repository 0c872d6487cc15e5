"""Follows redirects one request at a time, so that each gets only the secrets and the access of its own origin."""

from collections.abc import Awaitable, Callable

import aiohttp

from truepage.model import urls

_MOST_REDIRECTS = 5


class BadRedirect(Exception):
    """Says why no final reply was reached."""


async def follow_redirects(
    address: str, ask: Callable[[urls.Url], Awaitable[aiohttp.ClientResponse]]
) -> tuple[urls.Url, aiohttp.ClientResponse]:
    """Returns the last URL and its reply, which is no redirect. Use the reply as a context manager."""
    url = urls.parse(address)
    for _ in range(_MOST_REDIRECTS + 1):
        if url is None:
            raise BadRedirect("not an http(s) URL")
        reply = await ask(url)
        if reply.status // 100 != 3 or "Location" not in reply.headers:
            return url, reply
        async with reply:
            url = urls.parse(reply.headers["Location"], str(url))
    raise BadRedirect(f"more than {_MOST_REDIRECTS} redirects")
