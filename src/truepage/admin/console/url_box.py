"""Works out which page is meant by what was typed or pasted into the URL box."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from fastapi import APIRouter, Request
from starlette.responses import RedirectResponse, Response

from truepage.admin.console.templating import html_reply, link
from truepage.admin.context import ThisNode
from truepage.model import urls
from truepage.model.routes import WHY_BAD, Address

routes = APIRouter()

_QUOTED = re.compile(r"""["'`<“”„‘’«]\s*(.*?)\s*["'`>“”‘’»]?[,;.]?""", re.DOTALL)
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_HOST = re.compile(r"localhost|.+:\d+|\d+(\.\d+){3}|.+\.(?!html?$|php$|aspx?$|jsp$)[^\W\d_]{2,}")


class Guess(NamedTuple):
    urls: list[str]
    other_site: str | None = None
    """The site that was named, if it is none of ours. `urls` then has the same path on each of ours."""


def unquoted(typed: str) -> str:
    text = typed.strip()[: urls.MAX_URL_BYTES + 1]
    return quoted[1] if (quoted := _QUOTED.fullmatch(text)) else text


def guess(typed: str, sites: Sequence[str]) -> Guess:
    """Returns the URLs on our sites that the text may mean."""
    text = unquoted(typed)
    if _SCHEME.match(text):
        url = urls.parse(text)
        if url is None or url.origin in sites:
            return Guess([text])
        return Guess([site + str(url).removeprefix(url.origin) for site in sites], url.origin)
    bare = text.removeprefix("//")
    host = re.split(r"[/?#]", bare, maxsplit=1)[0]
    rest = bare.removeprefix(host)
    if named := [site for site in sites if (url := urls.parse(f"//{host}", site)) and url.origin == site]:
        return Guess([site + rest for site in named])
    if _HOST.fullmatch(host.lower()):
        return Guess([f"{site}/{rest.removeprefix('/')}" for site in sites], host)
    return Guess([f"{site}/{text.removeprefix('/')}" for site in sites])


@routes.get("/find")
async def find(request: Request, node: ThisNode, url: str = "") -> Response:
    router = node.router()
    meant, other_site = guess(url, router.settings.sites)
    located = [router.locate(one) for one in meant]
    addresses = [one for one in located if isinstance(one, Address)]
    stored = await node.store.read(lambda session: session.existing(address.id for address in addresses))
    keys = [address.key for address in addresses]
    likely = [one.key for one in stored] or keys
    if len(likely) == 1 and not other_site:
        return RedirectResponse(link("/url", url=likely[0]), 303)
    problem = None if addresses else next(WHY_BAD[one] for one in located if isinstance(one, str))
    values = {"sites": router.settings.sites, "keys": keys, "other_site": other_site, "problem": problem}
    return html_reply(request, "find", 400 if problem or other_site else 200, live=False, **values)
