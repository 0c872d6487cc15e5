"""Reads and writes inputs, their answers, and the lessons of their endpoints."""

from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple, get_args

import msgspec
from isal import igzip

from truepage.checking.inputs import answers, noise, volatile
from truepage.checking.inputs.answers import Answer
from truepage.checking.inputs.decision import Evidence, Input, InputState
from truepage.checking.inputs.lessons import Lessons, Role
from truepage.checking.inputs.requests import Request
from truepage.checking.inputs.shown import Shown, may_be_money
from truepage.db.json_values import as_json, id_list
from truepage.db.session import Session
from truepage.model.copy import Copy
from truepage.model.page import Page

INPUTS = "inputs"
"""This topic is notified when an input is due to be asked, or has a change to spread."""
_FEWEST_FOR_WIDE, _ALWAYS_WIDE = 5, 1000
_CHANGES_KEPT = 32
"""Each holds two whole answers, and every copy may have had another version."""
_NOTHING_SHOWN = Shown("", None)


class _InputRow(NamedTuple):
    id: str
    endpoint: str
    request: str
    state: str


async def inputs(session: Session, ids: Iterable[str], *, lock: bool = False) -> dict[str, Input]:
    return {
        row.id: Input(
            row.id,
            row.endpoint,
            msgspec.json.decode(row.request, type=Request),
            msgspec.json.decode(row.state, type=InputState),
        )
        for row in await session.fetch(_InputRow, "inputs", lock=lock, ids=id_list(ids))
    }


async def lessons(session: Session, endpoints: Iterable[str], *, lock: bool = False) -> dict[str, Lessons]:
    rows = await session.fetch(tuple[str, str], "endpoint_states", lock=lock, ids=id_list(set(endpoints)))
    return {endpoint: decode_lessons(state) for endpoint, state in rows}


async def locked_lessons(session: Session, endpoint: str) -> Lessons:
    return (await lessons(session, [endpoint], lock=True)).get(endpoint, Lessons())


@lru_cache(256)
def decode_lessons(state: str) -> Lessons:
    return msgspec.json.decode(state, type=Lessons)


async def save_lessons(
    session: Session, endpoint: str, before: Lessons, after: Lessons, *, recheck: bool = False
) -> None:
    """With `recheck`, every page that may have relied on a lesson is judged again."""
    if after != before:
        await session.sql.rows("save_endpoint", id=endpoint, state=as_json(after))
    if recheck:
        await session.sql.rows("recheck_endpoint", id=endpoint, after="")
        session.notify(INPUTS)


async def answer_of(session: Session, input_id: str, version: str) -> Answer | None:
    return next(map(answers.unpack, await session.column(bytes, "answer", input_id=input_id, version=version)), None)


async def save_state(session: Session, one: Input, state: InputState) -> None:
    await session.sql.rows("save_input", id=one.id, version=state.version, state=as_json(state))
    if state.version != one.state.version:
        await session.sql.rows("delete_replaced_answers", input_id=one.id, replaced=one.state.version)


async def users(session: Session, input_id: str) -> int:
    return sum(await session.column(int, "count_input_users", input_id=input_id))


async def pages_with_inputs(session: Session, site: str) -> int:
    return sum(await session.column(int, "total", name=f"pages of {site}"))


async def is_wide(session: Session, one: Input) -> bool:
    """Whether most of its site's pages use the input, or so many that it would take long to render them."""
    count, pages = await users(session, one.id), await pages_with_inputs(session, one.request.site)
    return count >= _ALWAYS_WIDE or (count >= _FEWEST_FOR_WIDE and 2 * count > pages)


async def shown_by(session: Session, copy: Copy) -> Shown:
    bodies = await session.look_up("bodies", str(copy.body))
    return Shown(igzip.decompress(bodies[0][1]).decode(errors="replace") if bodies else "", copy.claims.record)


class EvidenceReader:
    """Reads what is stored about the inputs of copies, and each shared input only once."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._inputs: dict[str, Input] = {}
        self._lessons: dict[str, Lessons] = {}
        self._evidence: dict[tuple[str, str], Evidence] = {}
        self._last_shown: tuple[str | None, Shown] = None, _NOTHING_SHOWN
        self._stand_ins: dict[frozenset[str], Shown] = {}
        self._outdating: set[tuple[str, str]] = set()

    async def load_for(self, pages: Iterable[Page]) -> None:
        """Reads the inputs of all the pages at once, which saves `about` two statements for each."""
        recorded = [copy.inputs for page in pages for copy in page.copies.values() if copy.inputs]
        await self.load({use.id for inputs in recorded for use in inputs.uses})

    async def load(self, ids: Collection[str]) -> None:
        if unknown := [one for one in ids if one not in self._inputs]:
            self._inputs |= await inputs(self._session, unknown)
            endpoints = {self._inputs[one].endpoint for one in unknown if one in self._inputs}
            if endpoints := endpoints - self._lessons.keys():
                self._lessons |= await lessons(self._session, endpoints)

    async def about(self, copy: Copy) -> dict[str, Evidence]:
        assert copy.inputs
        await self.load([use.id for use in copy.inputs.uses])
        found = {}
        for use in (use for use in copy.inputs.uses if use.id in self._inputs):
            one = self._inputs[use.id]
            found[use.id] = Evidence(
                one, volatile.for_input(self._lessons.get(one.endpoint, Lessons()), one.state.volatile)
            )
            if one.state.version != use.version and one.state.asked_at >= copy.read_at:
                found[use.id] = await self._kept_or_read(found[use.id], use.version)
        return found

    async def shown(self, copy: Copy, evidence: Mapping[str, Evidence]) -> Shown:
        """Returns what the copy shows, as far as judging it needs that, since parsing a page is most of the cost.

        A wide change that is no price, and is noise on no page, outdates a copy whatever it shows. Then the text only
        says which values are public enough for the timeline, so the first such copy stands in for the others.
        """
        assert copy.inputs
        changed = [use for use in copy.inputs.uses if use.id in evidence and evidence[use.id].new]
        if not changed:
            return _NOTHING_SHOWN
        if any(use.dispute or use.own or (use.id, use.version) not in self._outdating for use in changed):
            return await self._shown_by(copy)
        if (ids := frozenset(use.id for use in changed)) not in self._stand_ins:
            self._stand_ins[ids] = await self._shown_by(copy)
        return self._stand_ins[ids]

    async def _shown_by(self, copy: Copy) -> Shown:
        """A page's devices often have the same body."""
        if self._last_shown[0] != copy.body:
            self._last_shown = copy.body, await shown_by(self._session, copy)
        return self._last_shown[1]

    async def _kept_or_read(self, evidence: Evidence, version: str) -> Evidence:
        key = evidence.input.id, version
        self._evidence[key] = found = self._evidence.pop(key, None) or await self._with_answers(evidence, version)
        if len(self._evidence) > _CHANGES_KEPT:
            del self._evidence[next(iter(self._evidence))]
        return found

    async def _with_answers(self, evidence: Evidence, version: str) -> Evidence:
        session, one = self._session, evidence.input
        old, new = await answer_of(session, one.id, version), await answer_of(session, one.id, one.state.version)
        evidence = evidence._replace(old=old, new=new, is_wide=await is_wide(session, one))
        if _outdates_every_page(evidence, session.now):
            self._outdating.add((one.id, version))
        return evidence


def _outdates_every_page(evidence: Evidence, now: float) -> bool:
    """What a page shows can keep a change from being noise, but never make it noise."""
    if not (evidence.is_wide and evidence.old and evidence.new):
        return False
    changes = answers.changes(evidence.old, evidence.new)
    # Only a list's element can be the product that a page is about.
    return not any("]" in change.path and may_be_money(change.old) for change in changes) and any(
        not any(noise.noise_in(change, evidence.lessons, _NOTHING_SHOWN, role=one, now=now) for one in get_args(Role))
        for change in changes
    )
