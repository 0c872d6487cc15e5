"""From a raw request to its address, remembered, since parsing the URL is a sixth of a hit."""

from truepage.core.routes import Address, Router
from truepage.serve import dialects
from truepage.serve.dialects import Asked
from truepage.serve.refusals import Refusal

Located = tuple[Asked, Address]
Spelling = tuple[bytes, bytes, bytes | None, bytes | None, bytes | None, bytes | None]

_MOST_BYTES = 64_000_000
_ENTRY_BYTES = 800
"""What an entry costs besides its text."""


def spelling(path: bytes, query: bytes, headers: dict[bytes, bytes]) -> Spelling:
    """All of a request that decides its address."""
    get = headers.get
    return path, query, get(b"host"), get(b"x-forwarded-host"), get(b"x-forwarded-proto"), get(b"x-prerender-int-type")


class Addresses:
    """For one router, so that a reload starts afresh."""

    def __init__(self, router: Router, most_bytes: int = _MOST_BYTES) -> None:
        self._router = router
        self._most_bytes = most_bytes
        self._bytes = 0
        self._known: dict[Spelling, Located] = {}
        self.known = self._known.get

    def learn(self, spelled: Spelling, headers: dict[bytes, bytes]) -> Located:
        asked, address = located = self.locate(dialects.read(*spelled[:2], headers, self._router.settings.sites))
        size = _ENTRY_BYTES + sum(map(len, filter(None, spelled))) + len(asked.url) + 2 * len(address.key)
        self._bytes += size
        if self._bytes > self._most_bytes:
            # Keeping an order of use would cost every hit.
            self._known.clear()
            self._bytes = size
        self._known[spelled] = located
        return located

    def locate(self, asked: Asked) -> Located:
        address = self._router.locate(asked.url)
        if isinstance(address, str):
            raise Refusal(address, url=asked.url)
        return asked, address
