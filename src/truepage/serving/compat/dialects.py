"""Finds which URL a request asks for, in each of the forms that other prerenderers' clients use."""

import re
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import parse_qsl, unquote_to_bytes

import msgspec

from truepage.model import urls
from truepage.model.structs import replace
from truepage.serving.refusals import Refusal

# One slash is enough: a proxy may have merged the two, and the URL parser restores them.
_ABSOLUTE = re.compile(rb"/(?:p/)?(https?(?::/|(%3A%2F|%3A/|:%2F)).*)", re.IGNORECASE | re.DOTALL)
_OTHER_SCHEME = re.compile(rb"/(?:p/)?(?:[a-z][a-z0-9+.-]*(?::/|%3A%2F)|(?:about|data|javascript):)", re.IGNORECASE)
# CloudFront puts an encoded origin before the path, which it leaves as it came.
_ENCODED_ORIGIN = re.compile(rb"(https?%3A%2F%2F(?:[^/%]|%3A|%5B|%5D)+)(/.*)", re.IGNORECASE | re.DOTALL)
# nginx writes no other escapes in a path that it rewrote. A crawler's own `%2F` has become `%252F`.
_NOT_NGINX_ESCAPE = re.compile(rb"%(?![0189A-F][0-9A-F]|2[025]|3[CEF]|5[CE]|60|7[BCDF])")
_ENCODED_TWICE = re.compile(rb"%25[0-9A-Fa-f]{2}")
_PERCENT = ord("%")
_SHADY_DOM = "wc-inject-shadydom"
_DEFAULT_PORTS = {"https": ":443", "http": ":80"}


class AskedUrl(msgspec.Struct, frozen=True, gc=False):
    url: str
    """It has yet to be checked against `sites`."""
    device: bytes | None = None
    agent: bytes | None = None
    refresh: bool = False


def read(path: bytes, query: bytes, headers: dict[bytes, bytes], sites: tuple[str, ...]) -> AskedUrl:
    """`path` and `query` are raw."""
    if absolute := _ABSOLUTE.fullmatch(path):
        url = absolute[1]
        if not absolute[2]:
            encoded = not query and _PERCENT in url and _encoded_by_nginx(url, headers)
            return AskedUrl(_joined(unquote_to_bytes(url) if encoded else url, query))
        if parts := _ENCODED_ORIGIN.fullmatch(url):
            return AskedUrl(_joined(unquote_to_bytes(parts[1]) + parts[2], query))
        return AskedUrl(_without_shady_dom(_joined(unquote_to_bytes(url), query)))
    if not path.startswith(b"/"):
        return AskedUrl("")
    scheme = headers.get(b"x-forwarded-proto")
    if host := headers.get(b"x-forwarded-host"):
        # A host that isn't a site is never parsed: it could hold a path or credentials of its own.
        return AskedUrl((_site(sites, host, scheme) or "http://not-a-site.invalid") + _joined(path, query))
    if path == b"/render":
        return _prerender(_form(query))
    if path.startswith(b"/render/"):
        options = _form(query)
        device = b"mobile" if "mobile" in options else None
        refresh = options.get("refreshCache", "false").lower() != "false"
        return AskedUrl(rendertron_url(path.removeprefix(b"/render/")), device, refresh=refresh)
    if path.startswith(b"/screenshot/http"):
        raise Refusal("unsupported", "Only HTML is served. For a picture, run `truepage render URL --screenshot FILE`.")
    site = sites[0] if len(sites) == 1 else _site(sites, headers.get(b"host", b""), scheme)
    return AskedUrl(site + _joined(path, query) if site and not _OTHER_SCHEME.match(path) else "")


def posted(body: bytes) -> AskedUrl:
    """Reads prerender's `POST /render`, as JSON or as a form."""
    if not body.lstrip().startswith((b"{", b"[")):
        return _prerender(_form(body))
    try:
        return _prerender(msgspec.json.decode(body, type=dict[str, object]))
    except (ValueError, RecursionError, msgspec.DecodeError):
        raise Refusal("bad-request", 'The body must be a JSON object, such as {"url": "https://…"}.') from None


def rendertron_url(raw: bytes) -> str:
    plain = raw.lower().startswith((b"http:/", b"https:/")) and b"%3f" not in raw.lower()
    return _without_shady_dom(urls.from_bytes(raw if plain else unquote_to_bytes(raw)))


def _encoded_by_nginx(url: bytes, headers: dict[bytes, bytes]) -> bool:
    """Prerender.io's nginx configuration rewrites the URL into a path, which nginx then encodes."""
    if client := headers.get(b"x-prerender-int-type"):
        return client.lower().startswith(b"nginx")
    # Before 2024 it did not name itself, so it is known by what nginx writes.
    if _NOT_NGINX_ESCAPE.search(url):
        return False
    _, mark, query = url.partition(b"%3F")
    if b"=" in query or _ENCODED_TWICE.search(url):
        return True
    # `/why%3F` may well be a page's own path. nginx asks to close the connection, which few other clients do.
    return bool(mark) and headers.get(b"connection") == b"close"


def _prerender(options: Mapping[str, object]) -> AskedUrl:
    if options.get("renderType") not in (None, "", "html"):
        raise Refusal("unsupported", "The only `renderType` is html.")
    if options.get("javascript"):
        raise Refusal("unsupported", "`javascript` is not run: one copy serves everyone who asks for a URL.")
    url, agent = (_as_bytes(options.get(name)) for name in ("url", "userAgent"))
    return AskedUrl(urls.from_bytes(url.strip()), agent=agent or None)


def _form(raw: bytes) -> dict[str, str]:
    return dict(parse_qsl(urls.from_bytes(raw), keep_blank_values=True, errors="surrogateescape"))


def _as_bytes(option: object) -> bytes:
    return option.encode(errors="surrogateescape") if isinstance(option, str) else b""


def _joined(url: bytes, query: bytes) -> str:
    return urls.from_bytes(url + (b"&" if b"?" in url else b"?") + query if query else url)


def _without_shady_dom(url: str) -> str:
    """Rendertron's clients add this parameter to switch on a polyfill."""
    if _SHADY_DOM not in url or not (parsed := urls.parse(url)):
        return url
    kept = (pair for pair in parsed.query.split("&") if pair.partition("=")[0] != _SHADY_DOM)
    return str(replace(parsed, query="&".join(kept)))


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
