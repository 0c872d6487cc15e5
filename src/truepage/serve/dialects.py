"""Which URL a request to the crawler port asks for."""

import re
from functools import lru_cache

_ABSOLUTE = re.compile(r"/(?:p/)?(https?://.*)", re.IGNORECASE | re.DOTALL)
_DEFAULT_PORTS = {"https": ":443", "http": ":80"}


def requested_url(target: str, headers: dict[bytes, bytes], sites: tuple[str, ...]) -> str:
    """`target` is the raw path and query. What comes back is yet to be checked against `sites`."""
    if absolute := _ABSOLUTE.fullmatch(target):
        return absolute[1]
    if not target.startswith("/"):
        return ""
    scheme = headers.get(b"x-forwarded-proto")
    if host := headers.get(b"x-forwarded-host"):
        # A host that isn't a site is never parsed: it could hold a path or credentials of its own.
        return (_site(sites, host, scheme) or "http://not-a-site.invalid") + target
    site = sites[0] if len(sites) == 1 else _site(sites, headers.get(b"host", b""), scheme)
    return site + target if site else ""


@lru_cache(256)
def _site(sites: tuple[str, ...], host: bytes, scheme: bytes | None) -> str | None:
    for candidate in [_first(scheme)] if scheme else _DEFAULT_PORTS:
        origin = f"{candidate}://{_first(host).removesuffix(_DEFAULT_PORTS.get(candidate, ''))}"
        if origin in sites:
            return origin
    return None


def _first(values: bytes) -> str:
    """Each proxy on the way may add a value; the first is the crawler's own."""
    return values.decode("latin-1").partition(",")[0].strip().lower()
