"""Asks whether the style sheets of a stored page are still there. A deploy with hashed names takes them away."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from truepage.config.settings import Settings
from truepage.extract.style_sheets import imports_of
from truepage.model import urls
from truepage.model.copy import GONE
from truepage.origin.client import OriginClient, Unreachable, in_words
from truepage.origin.redirects import BadRedirect, follow_redirects

MOST_SHEETS = 30
SECONDS = 15

_BYTES_WITH_IMPORTS = 65536
_HEADERS = {"Accept": "text/css,*/*;q=0.1"}


class SheetProblem(NamedTuple):
    url: str
    why: str
    dead: bool = False
    """Otherwise nothing was learned of it."""


async def problems_with(sheets: Iterable[str], client: OriginClient, settings: Settings) -> list[SheetProblem]:
    """Follows their imports too. It asks only where a render may, and passes over what `render.block` names."""
    # Each sheet starts with the problem that it keeps if the time runs out.
    problems: dict[str, SheetProblem | None] = {}

    async def ask(url: str) -> None:
        answer = await _ask(url, client, settings)
        if isinstance(answer, SheetProblem):
            problems[url] = answer
        else:
            problems[url] = None
            start(answer)

    def start(named: Iterable[str]) -> None:
        for url in named:
            if url in problems or urls.matches_any(settings.render.block, url):
                continue
            if len(problems) < MOST_SHEETS:
                problems[url] = SheetProblem(url, "it did not answer in time")
                asking.create_task(ask(url))
            else:
                problems[url] = SheetProblem(url, f"only {MOST_SHEETS} sheets are asked for")

    with suppress(TimeoutError):
        async with asyncio.timeout(SECONDS), asyncio.TaskGroup() as asking:
            start(sheets)
    return [problem for problem in problems.values() if problem]


async def _ask(sheet: str, client: OriginClient, settings: Settings) -> list[str] | SheetProblem:
    """Returns what a sound sheet imports."""
    try:
        url, reply = await follow_redirects(sheet, partial(client.request, settings, headers=_HEADERS, guarded=True))
        async with reply:
            if reply.status != 200:
                return SheetProblem(sheet, f"it answers {reply.status}", dead=reply.status in GONE)
            if "html" in reply.content_type:
                return SheetProblem(sheet, "it answers with HTML", dead=True)
            try:
                start = await reply.content.readexactly(_BYTES_WITH_IMPORTS)
            except asyncio.IncompleteReadError as shorter:
                start = shorter.partial
            return imports_of(start.decode(errors="replace"), str(url))
    except BadRedirect:
        return SheetProblem(sheet, "its redirects lead nowhere", dead=True)
    except Unreachable as error:
        return SheetProblem(sheet, in_words(error))
