"""Decides which files may be asked for although only a script names them.

Such a name is a guess: its code may never run, and it may be a private file or an action.
"""

import re

from truepage.export import references
from truepage.export.file_names import is_private
from truepage.links.robots_txt import AGENT, RobotsTxt
from truepage.model import urls

_CODE = re.compile(rf"\.(?:{references.CODE_TYPES})$", re.IGNORECASE)
_MEDIA = re.compile(rf"\.(?:{references.MEDIA_TYPES})$", re.IGNORECASE)
_DATA = re.compile(rf"\.(?:{references.DATA_TYPES})$", re.IGNORECASE)
_COMMAND = re.compile(
    r"(?:/cart/(?:add|change|update)|[/?&=](?:(?:log|sign)[_-]?out|unsubscribe"
    r"|(?:clear|delete|destroy|flush|purge|remove|reset|revoke)(?:[_-]?all)?))(?:[/.&=]|$)",
    re.IGNORECASE,
)
"""Data is asked for as any crawler might ask, so only a bare order counts. `cart.json` or `login.html` is a topic."""


def is_code(path: str) -> bool:
    return bool(_CODE.search(path))


def is_data(path: str) -> bool:
    """A site may keep data to itself, or act when it is asked for it, so such a guess gets none of our secrets."""
    return not (is_code(path) or _MEDIA.search(path))


def objection(url: urls.Url, robots: RobotsTxt) -> str | None:
    """Says why the guess must not be tried."""
    if not is_data(url.path):
        return None
    if not _DATA.search(url.path):
        return "apps don't usually load this type of file"
    if not robots.allows(AGENT, str(url)):
        return "robots.txt disallows it"
    if _COMMAND.search(f"{url.path}?{url.query}"):
        return "it is named like a command"
    return None


def may_follow(guess: urls.Url, to: urls.Url, robots: RobotsTxt) -> bool:
    """Whether a guess may be redirected to this URL of the same site."""
    if is_private(to.path):
        return False
    if not is_data(guess.path):
        # It is asked for with our secrets, which must fetch no data.
        return not is_data(to.path)
    # Many hosts redirect /a.html to /a. Any other redirect, as to a login page, must pass as a guess itself.
    return to.path.rstrip("/") == guess.path.removesuffix(".html").removesuffix("/index") or not objection(to, robots)
