"""Relates the address at which a site is rendered to the one at which it is published."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import quote

from truepage.config.settings import Settings
from truepage.errors import UserError
from truepage.model import urls
from truepage.model.routes import Address, BadUrl, Router
from truepage.model.structs import replace
from truepage.rendering.not_found.screen import INVENTED_PATH

FOLDER_ORIGIN = "http://truepage-export.localhost"
"""Pages of a folder see this origin whatever port serves them. Like an https one, it is a secure context."""
_LOCAL = re.compile(r"https?://(?:(?:[\w.-]+\.)?localhost|127\.[\d.]+|\[::1\]|0\.0\.0\.0)(?::\d+)?")
_HOST_ENDS = r"(?![\w-]|\.\w|:\d|%3A\d)"
_SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    lambda text: text.replace("/", r"\/"),
    lambda text: quote(text, safe=""),
)


@dataclass(frozen=True)
class Addresses:
    site: str
    """The origin that is rendered."""
    base: str | None
    """The origin that is published. It is unknown for a folder with no `--base`."""
    path: str = "/"
    """The path that the output folder stands for, on both origins. It ends in a slash."""

    @classmethod
    def of(cls, site: str | None, base: str | None) -> "Addresses":
        """Takes the command line's URLs. A folder has no `site`."""
        (site, site_path), (base, base_path) = _split(site or FOLDER_ORIGIN), _split(base) if base else (None, None)
        if base_path and site_path not in ("/", base_path):
            raise UserError(f"the site is at {site_path} and --base is at {base_path}; an app can't change its path")
        return cls(site, base or (None if site == FOLDER_ORIGIN else site), base_path or site_path)

    @property
    def home(self) -> str:
        return self.site + self.path

    @property
    def invented(self) -> str:
        """An address at which the site has no page."""
        return self.home + INVENTED_PATH[1:]

    @property
    def is_local(self) -> bool:
        """Whether the published address is one that only this machine can reach."""
        return bool(self.base and is_loopback(self.base))

    def holds(self, url: urls.Url) -> bool:
        return url.origin == self.site and f"{url.path}/".startswith(self.path)

    def published(self, text: str) -> str:
        """Replaces the rendered origin with the published one. With none, its URLs become paths from the root."""
        if self.base == self.site:
            return text
        text = _moved(text, self.site, self.base or "")
        if is_loopback(self.site):
            host, new_host = (origin.partition("://")[2] for origin in (self.site, self.base or ""))
            # Without a port, `localhost` may be only a word.
            if ":" in host or self.site == FOLDER_ORIGIN:
                text = re.sub(rf"{re.escape(host)}(?!\d)", new_host, text)
                text = re.sub(rf"{re.escape(quote(host, safe=''))}(?!\d)", quote(new_host, safe=""), text)
        return text

    def rendered(self, text: str) -> str:
        """Does the reverse."""
        return _moved(text, self.base, self.site) if self.base and self.base != self.site else text


class BothNames(Router):
    """A link, a canonical URL or a sitemap's entry that names the published site means the one that is rendered."""

    def __init__(self, settings: Settings, addresses: Addresses) -> None:
        super().__init__(settings)
        self._addresses = addresses

    def locate(self, text: str, base: str | None = None) -> Address | BadUrl:
        if len(text) <= urls.MAX_URL_BYTES and (url := urls.parse(text, base)) and url.origin == self._addresses.base:
            text = str(replace(url, origin=self._addresses.site))
        return super().locate(text, base)


def is_loopback(origin: str) -> bool:
    return bool(_LOCAL.fullmatch(origin))


def _split(text: str) -> tuple[str, str]:
    if not (url := urls.parse(text)) or url.query or url.hashbang:
        raise UserError(f"{text!r} is not a site's address; write it like https://www.example.com")
    return url.origin, url.path.removesuffix("/index.html").rstrip("/") + "/"


def _moved(text: str, old: str, new: str) -> str:
    for spelled in _SPELLINGS:
        found = re.compile(f"{re.escape(spelled(old))}{_HOST_ENDS}")
        if not new:
            # An origin by itself is the home page.
            text = re.sub(f"{found.pattern}(?:{re.escape(spelled('/'))})?", spelled("/").replace("\\", r"\\"), text)
        text = found.sub(spelled(new).replace("\\", r"\\"), text)
    return text
