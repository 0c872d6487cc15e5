"""Shows the search for pages with its CSV export, the sitemaps, and what can be done to a whole scope."""

import re
import typing
from functools import partial
from urllib.parse import quote

from fastapi import APIRouter, Request
from starlette.responses import Response

from truepage.admin import page_search
from truepage.admin.console import page_rows, url_box
from truepage.admin.console.csv_files import Batch, csv_reply
from truepage.admin.console.page_rows import PageRow
from truepage.admin.console.queue import FAILING
from truepage.admin.console.templating import html_reply
from truepage.admin.context import ThisNode
from truepage.admin.json_format import Json
from truepage.admin.page_search import Cursor
from truepage.config.settings import EVERY_ROUTE
from truepage.db.session import BATCH, Session
from truepage.invalidation import scopes
from truepage.model import urls
from truepage.model.page import Condition
from truepage.model.routes import Router
from truepage.sitemaps import storage as sitemap_storage

routes = APIRouter()

STATES: dict[str, tuple[str, tuple[str, ...]]] = {
    "": ("Any state", typing.get_args(Condition)),
    "good": ("Good, outdated or withheld", ("good",)),
    "outdated": ("Outdated", ("outdated",)),
    "wrong": ("Known wrong", ("wrong", "wrong-failing")),
    "failing": ("Failing", FAILING),
    "held": ("Still differs", ("held",)),
    "unchecked": ("Can't be checked", ("unchecked",)),
    "pending": ("Not rendered yet", ("pending",)),
    "suppressed": ("Skipped", ("suppressed",)),
    "orphaned": ("Outside the settings", ("orphaned",)),
}
_SHOWN = 25


def _prefixes(typed: str, router: Router) -> list[str]:
    """Returns the prefixes of keys that the typed text may mean. A path is looked for on every site."""
    text = url_box.unquoted(typed)
    if not text:
        return [""]
    guesses = [site + text for site in router.settings.sites] if text.startswith("/") else [text]
    if "://" not in guesses[0]:
        guesses = [f"https://{text}", f"http://{text}", *(f"{site}/{text}" for site in router.settings.sites)]
    parsed = [(guess, guess.count("/") > 2 and urls.parse(guess)) for guess in guesses]
    return [
        str(url.keeping(None)) if url else quote(guess.lower(), safe=":/[]", errors="replace") for guess, url in parsed
    ]


async def _search(
    session: Session, router: Router, prefix: str, state: str, after: Cursor | None, limit: int
) -> dict[Cursor, PageRow]:
    conditions = STATES.get(state, STATES[""])[1]
    found = {
        page_search.cursor(one): one
        for start in _prefixes(prefix, router)
        for one in await page_search.search(session, start, conditions, after, limit)
        if one.target
    }
    covers = await session.covers()
    return {place: page_rows.row(found[place], router, covers, session.now) for place in sorted(found)[:limit]}


async def _results(session: Session, router: Router, prefix: str, state: str, after: str) -> Json:
    last = await session.existing([after]) if re.fullmatch(r"[0-9a-f]{32}", after) else []
    found = await _search(session, router, prefix, state, page_search.cursor(last[0]) if last else None, _SHOWN + 1)
    counts = await page_search.counts(session)
    states = {name: (label, sum(counts.get(one, 0) for one in among)) for name, (label, among) in STATES.items()}
    prefixes = _prefixes(prefix, router)
    is_counted_here = prefixes != [""] or state == "outdated"
    matches = await page_search.count(session, prefixes, STATES[state][1]) if prefixes != [""] else states[state][1]
    return {
        "found": list(found.values())[:_SHOWN],
        "more_after": list(found)[_SHOWN - 1][1] if len(found) > _SHOWN else None,
        "is_first_page": not last,
        "matches": matches,
        "is_count_cut": is_counted_here and matches > page_search.MOST_COUNTED,
        "most_counted": page_search.MOST_COUNTED,
        "states": states,
    }


def _has_rule(router: Router, key: str) -> bool:
    return bool(router.checks and (address := router.stored_at(key)) and router.rule_for(address))


@routes.get("/pages")
async def show(
    request: Request,
    node: ThisNode,
    prefix: str = "",
    state: str = "",
    after: str = "",
    scope: str = "",
    reason: str = "",
    verifiable: bool = False,
    again: str = "",
) -> Response:
    """`scope` previews an invalidation, and `again` a new render of a scope."""
    router, state = node.router(), state if state in STATES else ""
    previewed = node.scope(scope or again) if scope or again else None

    async def read(session: Session) -> Json:
        return await _results(session, router, prefix, state, after) | {
            "sitemaps": await sitemap_storage.known(session),
            "invalidations": await scopes.in_force(session),
            "copies_in_scope": await scopes.copies_in(session, previewed) if previewed else None,
        }

    asked = {"prefix": prefix, "state": state, "scope": scope, "reason": reason, "verifiable": verifiable}
    choices = {"scopes": [EVERY_ROUTE, *router.routes], "probing": router.checks, "again": again}
    return html_reply(
        request, "pages", **asked, **choices, has_rule=partial(_has_rule, router), **await node.store.read(read)
    )


@routes.get("/pages.csv")
async def export(node: ThisNode, prefix: str = "", state: str = "") -> Response:
    router = node.router()

    async def read(session: Session, after: Cursor | None) -> Batch[Cursor]:
        found = await _search(session, router, prefix, state, after, BATCH)
        return found.values(), max(found, default=None)

    return await csv_reply(node.store, "pages.csv", PageRow._fields, read)
