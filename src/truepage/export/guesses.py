"""Decides which files may be asked for although only a script names them.

Such a name is a guess: its code may never run, and it may be a private file or an action.
"""

import re

from truepage.checking.inputs.parts import DataRequest
from truepage.checking.inputs.requests import may_repeat
from truepage.export import references
from truepage.links.robots_txt import AGENT, RobotsTxt
from truepage.model import urls

_CODE = re.compile(rf"\.(?:{references.CODE_TYPES})$", re.IGNORECASE)
_MEDIA = re.compile(rf"\.(?:{references.MEDIA_TYPES})$", re.IGNORECASE)
_DATA = re.compile(rf"\.(?:{references.DATA_TYPES})$", re.IGNORECASE)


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
    if not may_repeat(DataRequest("GET", str(url), {})):
        return "it is named like an action"
    return None
