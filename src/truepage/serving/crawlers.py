"""Tells a crawler's name and device from its user agent."""

import re
from functools import lru_cache

import crawleruseragents

from truepage.config.values import Device
from truepage.middleware.crawler_names import CRAWLER_NAMES

_LONGEST_AGENT = 400
_MOBILE = re.compile(rb"Mobile|iPhone|Android")
_PATTERN_SYNTAX = re.compile(r"\(\^\| \)|\(\[\^.*|\[(\w)\w*\]|\\[a-zA-Z][+*]?")


def _name(pattern: str) -> str:
    """The name comes from the list's pattern and never from the request, so that the set of names is closed."""
    words = _PATTERN_SYNTAX.sub(lambda found: found[1] or " ", pattern)
    return "-".join(re.findall(r"[a-z0-9]+", words.lower())[:4])


_BOTS = [(re.compile(bot["pattern"]), _name(bot["pattern"])) for bot in crawleruseragents.CRAWLER_USER_AGENTS_DATA]
# The recipes send some crawlers that the package doesn't know yet.
_BOTS += [
    (re.compile(re.escape(name), re.IGNORECASE), _name(name)) for names in CRAWLER_NAMES.values() for name in names
]


@lru_cache(4096)
def _identify(agent: bytes) -> tuple[str, Device]:
    # People testing by hand send a bare name, where the list expects a version after it.
    text = agent.decode("latin-1") + "/"
    bot = next((name for pattern, name in _BOTS if pattern.search(text)), "other")
    return bot, "mobile" if _MOBILE.search(agent) else "desktop"


def identify(agent: bytes, stated_device: bytes | None, devices: tuple[Device, ...]) -> tuple[str, Device]:
    bot, guessed = _identify(agent[:_LONGEST_AGENT])
    wanted = stated_device.decode("latin-1").strip().lower() if stated_device else guessed
    return bot, wanted if wanted in devices else devices[0]
