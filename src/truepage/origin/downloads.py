"""Downloads a file that the operator named, following its redirects."""

import contextlib
from collections.abc import AsyncIterator, Callable

import aiohttp

from truepage.config.settings import Settings
from truepage.errors import UserError
from truepage.model import urls
from truepage.origin.client import OriginClient, Unreachable, in_words, is_an_outage, retry_after
from truepage.origin.redirects import BadRedirect, follow_redirects


class DownloadError(UserError):
    """With `may_pass`, the server is in trouble, which says nothing about the file."""

    def __init__(
        self, message: str, retry_after: float | None = None, status: int | None = None, *, may_pass: bool = False
    ) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.status = status
        self.may_pass = may_pass


@contextlib.asynccontextmanager
async def download(
    client: OriginClient,
    settings: Settings,
    address: str,
    allowed: Callable[[str], bool] = lambda _: True,
    *,
    vet: Callable[[urls.Url], None] = lambda _: None,
    secrets: bool = True,
) -> AsyncIterator[aiohttp.ClientResponse]:
    """Yields the 200 reply. Before anything is sent to a URL, `vet` may raise, and `allowed` is asked of its origin."""

    async def ask(url: urls.Url) -> aiohttp.ClientResponse:
        vet(url)
        if not allowed(url.origin):
            raise DownloadError(f"{url} is outside `sites`; to trust it, add it as a sitemap of its own")
        return await client.request(settings, url, secrets=secrets)

    try:
        _, reply = await follow_redirects(address, ask)
        async with reply:
            if reply.status != 200:
                wait = retry_after(reply.headers.get("Retry-After")) if reply.status in (429, 503) else None
                may_pass = is_an_outage(reply.status)
                raise DownloadError(f"the server answered {reply.status}", wait, reply.status, may_pass=may_pass)
            yield reply
    except BadRedirect as error:
        raise DownloadError(str(error)) from None
    except Unreachable as error:
        raise DownloadError(f"cannot reach the server: {in_words(error)}", may_pass=True) from None
