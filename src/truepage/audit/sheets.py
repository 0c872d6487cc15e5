"""Asks now and then for each style sheet that stored pages link, since a deploy can take one away after the render."""

import asyncio
from collections.abc import Collection
from functools import partial

from truepage.config.settings import Settings
from truepage.db.json_values import id_list
from truepage.db.session import Session
from truepage.db.store import Store
from truepage.model import urls
from truepage.model.routes import CurrentRouter
from truepage.origin.client import OriginClient
from truepage.origin.style_sheets import problems_with

_ASK_EVERY = 900
_AT_ONCE = 5


async def problems(session: Session, sheets: Collection[str]) -> dict[str, str]:
    """Returns why each sheet is dead, or "" if it isn't. Those of which nothing is known are left out."""
    return dict(await session.fetch(tuple[str, str], "known_sheets", ids=id_list(map(urls.digest, sheets))))


async def note_linked(session: Session, sheets: Collection[str], round_number: int) -> None:
    rows = [{"id": urls.digest(url), "url": url, "now": session.now, "round": round_number} for url in sorted(sheets)]
    await session.sql.each("see_sheet", rows)


async def ask_due(store: Store, router: CurrentRouter, client: OriginClient, due_by: float | None = None) -> int:
    """Asks for a few of the sheets that are due, and returns how many."""
    due_by = due_by or store.now()
    if not await store.read(lambda session: session.sql.rows("due_sheets", now=due_by, limit=1)):
        return 0
    due, settings = await store.write(partial(_claim, due_by=due_by)), router().settings
    answers = await asyncio.gather(*(_ask(url, client, settings) for url in due))
    # No answer is no evidence, so what was known before still holds.
    rows = [{"id": urls.digest(url), "problem": why} for url, why in zip(due, answers, strict=True) if why is not None]
    await store.write(partial(_store, rows=rows))
    return len(due)


async def _claim(session: Session, due_by: float) -> list[str]:
    due = await session.column(str, "due_sheets", lock=True, now=due_by, limit=_AT_ONCE)
    await session.sql.each("delay_sheet", [{"id": urls.digest(url), "due_at": session.now + _ASK_EVERY} for url in due])
    return due


async def _ask(url: str, client: OriginClient, settings: Settings) -> str | None:
    found = await problems_with([url], client, settings)
    return next((f"{one.url} ({one.why})" for one in found if one.dead), None if found else "")


async def _store(session: Session, rows: list[dict[str, str]]) -> None:
    await session.sql.each("judge_sheet", rows)
