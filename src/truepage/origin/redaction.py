"""Masks the operator's secrets in a page or a reply, since a site may echo the headers that it was sent.

A secret becomes as many asterisks as it had bytes. That keeps HTML, JSON, URLs and a `Content-Length` valid.
"""

import base64
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, reduce
from html.entities import html5
from urllib.parse import quote

from truepage.config.settings import Settings
from truepage.model.routes import RouteSettings

_SHORTEST = 4
_SHORTEST_ALONE = 6
_SHORTEST_SECRET_COOKIE = 16
_PUBLIC_NAME = re.compile(
    r"accept(-.*)?|cache-control|content-(type|language)|host|origin|pragma|referer|user-agent"
    r"|x-requested-with|x-forwarded-(host|port|proto)"
)
_SECRET_NAME = re.compile("access|auth|credential|jwt|key|pass|secret|sess|(?<![a-z])sig|token|verif")
_IDENTIFIER_NAME = re.compile(r".*[-_](domain|host|id|tenant|version)")
_CHANGE_OF_KIND = re.compile(r"[a-z](?=[A-Z0-9])|[A-Z](?=[0-9])|[0-9](?=[A-Za-z])")
_WORD = re.compile(r"[A-Za-z][a-z]{0,13}|[A-Z]{1,14}|.{1,7}")
_PLAIN_PART = r"(?:[A-Za-z][a-z]{0,13}|[A-Z]{1,14}|[a-z]?[0-9]{1,4})"
_PHRASE = re.compile(rf"{_PLAIN_PART}(?:[-_ .,/:]{{1,3}}{_PLAIN_PART})*/?")

# One encoding may lie inside another, as JSON does in an attribute or a URL.
_BACKSLASHES = r"(?:\\|%5c){0,7}"
_AMPERSAND = r"(?:&|u0026|%26)(?:amp;){0,2}"
_LONGEST_ESCAPE = 64
# This is what may lie between a header's name and its value: punctuation, escapes and tags.
_GAP = r"(?:</?\w[^<>]{0,80}>|&#?\w{2,6};|%[0-9a-f]{2}|\\u00[0-9a-f]{2}|value|content|\W){1,40}+"
_LONGEST_LEAD = 4096


@dataclass(frozen=True)
class Redactor:
    patterns: tuple[re.Pattern[bytes], ...]
    """The last group of each is the secret."""
    longest: int
    """The most bytes that a secret can take up in any encoding."""

    @staticmethod
    def of(settings: Settings, origin: str | None = None) -> "Redactor":
        """Masks the secrets that are sent to one origin, or by default to any."""
        access = settings.origin
        hosts = [host for name, host in access.hosts.items() if origin in (None, name)]
        headers = [(name, value, False) for host in hosts for name, value in host.headers.items()]
        if access.bypass.header and access.bypass.value and (origin is None or origin in settings.sites):
            headers.append((access.bypass.header, access.bypass.value, True))
        return _compiled(tuple((name.lower(), value.get_secret_value(), bypass) for name, value, bypass in headers))

    def data(self, data: bytes) -> bytes:
        # All are found before any is masked, because secrets may overlap.
        spans = [found.span(pattern.groups) for pattern in self.patterns for found in pattern.finditer(data)]
        if not spans:
            return data
        masked = bytearray(data)
        for start, end in spans:
            masked[start:end] = b"*" * (end - start)
        return bytes(masked)

    def text(self, text: str) -> str:
        if not self.patterns:
            return text
        return self.data(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")


def secret_mask(settings: Settings, route: RouteSettings) -> Callable[[str], str]:
    """Masks the operator's headers, and those of the route's cookies that are long enough to be secrets."""
    redactor = Redactor.of(settings)
    cookies = [value for value in route.cookies.values() if len(value) >= _SHORTEST_SECRET_COOKIE]
    forms = [form for cookie in cookies for form in (cookie, quote(cookie, safe=""))]
    return lambda text: reduce(lambda masked, form: masked.replace(form, "***"), forms, redactor.text(text))


class StreamRedactor:
    """Masks a body that arrives in chunks, wherever they divide it."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._sent = b""
        self._waiting = b""

    def feed(self, chunk: bytes, *, last: bool = False) -> bytes:
        """Returns what is safe to send. The end of an unfinished line waits, since it may begin a secret."""
        data, start, longest = self._sent + self._waiting + chunk, len(self._sent), self._redactor.longest
        end = len(data) if last else max(start, len(data) - longest, data.rfind(b"\n") + 1)
        self._sent, self._waiting = data[max(0, end - longest - _LONGEST_LEAD) : end], data[end:]
        return self._redactor.data(data)[start:end]


@lru_cache(maxsize=256)
def _compiled(headers: tuple[tuple[str, str, bool], ...]) -> Redactor:
    patterns = dict.fromkeys(
        pattern
        for name, value, bypass in headers
        if bypass or not _PUBLIC_NAME.fullmatch(name)
        for label, part in _parts(name, value)
        if len(part) >= _SHORTEST
        for pattern in _patterns(label, part, credential=bypass or bool(_SECRET_NAME.search(label)))
    )
    longest = max((len(value) + 1 for _, value, _ in headers), default=0) * _LONGEST_ESCAPE
    return Redactor(tuple(re.compile(pattern.encode()) for pattern in patterns), longest)


def _parts(name: str, value: str) -> Iterator[tuple[str, str]]:
    """Yields the names and values that a site may take out of a header and show by themselves."""
    if name == "cookie" and "=" in value:
        for cookie in value.split(";"):
            label, _, content = cookie.strip().partition("=")
            yield label.lower(), content.strip('"')
        return
    yield name, value
    scheme, _, token = value.partition(" ")
    if name.endswith("authorization") or scheme.lower() in ("basic", "bearer"):
        yield name, token.strip().rstrip("=")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            login = base64.b64decode(token).decode("ascii")
            yield from ((name, login), ("password", login.partition(":")[2]))


def _patterns(name: str, value: str, *, credential: bool) -> Iterator[str]:
    """A value that a page could hold anyway, such as `production`, is masked only where it is plainly an echo."""
    encoded = f"({''.join(map(_encodings, value))})"
    if not _WORD.fullmatch(value) and (credential or _looks_like_a_key(name, value)):
        yield encoded
        return
    words = re.findall("[a-z0-9]+", name)
    # After a name such as `Store` or `Currency`, the value may well be the page's own text.
    if credential or len(words) > 1 or not (_WORD.fullmatch(value) or _PHRASE.fullmatch(value)):
        yield rf"(?i:{'[-_]?'.join(words)}{_GAP}){encoded}(?![A-Za-z0-9])"
    if credential and len(value) >= _SHORTEST_ALONE:
        yield rf"""(?:\A|[>"'])\s{{0,80}}{encoded}(?=[<"'\\\r\n]|\Z)"""


def _looks_like_a_key(name: str, value: str) -> bool:
    """A shop's own name or number is in its links and pictures, where masking would break them."""
    random = len(_CHANGE_OF_KIND.findall(value)) >= 4 or re.search("[A-Za-z0-9]{20}", value)
    return bool(random) and not _IDENTIFIER_NAME.fullmatch(name)


def _encodings(character: str) -> str:
    """Matches a character as it is, or escaped for HTML, JSON, JavaScript or a URL."""
    if character.isalnum():
        return character
    code = ord(character)
    names = [name for name, meaning in html5.items() if meaning == character and name.endswith(";")]
    entities = "|".join([*names, f"#0{{0,4}}{code};", f"#x0{{0,4}}{code:x};"])
    forms = [f"{_AMPERSAND}(?:{entities})", f"%(?:25){{0,2}}{code:02x}", f"(?:u00|x){code:02x}", re.escape(character)]
    if character == " ":
        forms += [r"\+", "%2b"]
    return f"(?i:{_BACKSLASHES}(?:{'|'.join(forms)}))"
