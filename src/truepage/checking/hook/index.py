"""Keeps up the index from a name to the pages and inputs that hold it, while there is a hook, and searches it.

A page holds the names in its URL and in its own inputs. Any other input holds its names itself, since it may have a
million pages.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from truepage.checking.hook import names
from truepage.checking.inputs import storage
from truepage.checking.inputs.answers import ORDER
from truepage.checking.inputs.capture import Captured
from truepage.checking.inputs.decision import Input
from truepage.db.session import Session
from truepage.model.copy import Use
from truepage.model.page import Page
from truepage.model.routes import Router

IN_THE_URL, IN_AN_INPUT = 0, 1
_TOO_COMMON = 100
"""A name that more pages or inputs hold than this, such as a brand's id, singles none of them out."""
_MOST_SHARED = 100
_MOST_ENDPOINTS = 500
_BUILT_UP_TO, _ALL = "hook index", "all"
_PAGES_AT_ONCE = 50


class Holders(NamedTuple):
    pages: dict[str, int]
    """The id of each page, with where it has the name."""
    inputs: list[str]


def is_kept(router: Router) -> bool:
    return router.checks and router.settings.change_probe.hook.secret is not None


async def holders(session: Session, name: str) -> Holders:
    pages = dict(await session.fetch(tuple[str, int], "pages_named", name=name, limit=_TOO_COMMON + 1))
    inputs = await session.column(str, "inputs_named", name=name, limit=_TOO_COMMON + 1)
    if len(pages) > _TOO_COMMON:
        pages = {url_id: steps for url_id, steps in pages.items() if steps == IN_THE_URL}
    return Holders(pages, inputs if len(inputs) <= _TOO_COMMON else [])


async def shared_inputs(session: Session) -> list[str]:
    """Returns the data requests that are about no single thing, such as menus and lists. The most used come first."""
    found = []
    for endpoint, pages in await session.fetch(tuple[str, int], "most_used_endpoints", limit=_MOST_ENDPOINTS):
        ids = await session.column(str, "inputs_of_endpoint", endpoint=endpoint, after="", limit=_MOST_SHARED + 1)
        if len(ids) > _MOST_SHARED or not (samples := await storage.inputs(session, ids[:1])):
            continue
        # The ids of one request's two devices differ only in their last letter.
        sample, requests = samples[ids[0]], len({one[:-1] for one in ids})
        if sample.request.kind == "data" and (requests == 1 or pages > requests or await _has_a_list(session, sample)):
            found.append((-pages / requests, requests, ids))
    return [one for *_, ids in sorted(found) for one in ids][:_MOST_SHARED]


async def _has_a_list(session: Session, one: Input) -> bool:
    answer = await storage.answer_of(session, one.id, one.state.version)
    return bool(answer and any(path.endswith(ORDER) for path in answer.values))


async def add_url(session: Session, router: Router, page: Page) -> None:
    if page.target and is_kept(router):
        rows = [{"url_id": page.id, "name": name} for name in names.in_url(page.key)]
        await session.sql.each("add_url_name", rows)


async def add_inputs(session: Session, url_id: str, captured: Sequence[Captured], uses: Sequence[Use]) -> None:
    """Call this once the inputs are stored, and before the new copy counts among the users of their answers."""
    own = []
    for one, use in zip(captured, uses, strict=True):
        if one.own:
            own += names.in_input(one.request, one.answer)
        elif not one.request.is_code and not await session.sql.rows("answer_in_use", id=use.id, version=use.version):
            await _set_input_names(session, use.id, names.in_input(one.request, one.answer))
    await _set_page_names(session, url_id, own)


async def _set_page_names(session: Session, url_id: str, held: Iterable[str]) -> None:
    stored, wanted = dict(await session.fetch(tuple[str, int], "names_of_page", url_id=url_id)), set(held)
    gone = [name for name, steps in stored.items() if steps == IN_AN_INPUT and name not in wanted]
    await session.sql.each("delete_page_name", [{"url_id": url_id, "name": name} for name in gone])
    await session.sql.each("add_page_name", [{"url_id": url_id, "name": name} for name in wanted - stored.keys()])


async def _set_input_names(session: Session, input_id: str, held: Iterable[str]) -> None:
    stored, wanted = set(await session.column(str, "names_of_input", id=input_id)), set(held)
    await session.sql.each("delete_input_name", [{"id": input_id, "name": name} for name in sorted(stored - wanted)])
    await session.sql.each("add_input_name", [{"id": input_id, "name": name} for name in sorted(wanted - stored)])


async def is_up_to_date(session: Session, router: Router) -> bool:
    return (await session.meta(_BUILT_UP_TO) or "") == (_ALL if is_kept(router) else "")


async def catch_up(session: Session, router: Router) -> None:
    """Adds the next few of the pages that were rendered while there was no hook."""
    after = await session.locked_meta(_BUILT_UP_TO)
    if not is_kept(router):
        return await session.set_meta(_BUILT_UP_TO, "")
    ids = [] if after == _ALL else await session.column(str, "target_ids_after", after=after, limit=_PAGES_AT_ONCE)
    pages = [page for page in await session.existing(ids) if page.target]
    stored = await storage.inputs(session, {use.id for page in pages for use in _uses(page)})

    async def held_by(use: Use) -> list[str]:
        one = stored.get(use.id)
        answer = one and not one.request.is_code and await storage.answer_of(session, use.id, use.version)
        return names.in_input(one.request, answer) if one and answer else []

    for use in {use.id: use for page in pages for use in _uses(page) if not use.own and use.id in stored}.values():
        await _set_input_names(session, use.id, await held_by(use))
    for page in pages:
        await add_url(session, router, page)
        await _set_page_names(session, page.id, chain(*[await held_by(use) for use in _uses(page) if use.own]))
    return await session.set_meta(_BUILT_UP_TO, ids[-1] if len(ids) == _PAGES_AT_ONCE else _ALL)


def _uses(page: Page) -> set[Use]:
    return {use for copy in page.copies.values() if copy.inputs for use in copy.inputs.uses}
