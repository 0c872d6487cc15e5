"""Lists the endpoints that pages call, with what is ignored in their answers, and lets an operator forget a lesson."""

import re
from collections.abc import Mapping
from typing import Annotated, NamedTuple

import msgspec
from fastapi import APIRouter, HTTPException, Query

from truepage.admin.context import ThisNode
from truepage.admin.json_format import Json
from truepage.checking.inputs import noise, storage
from truepage.db.json_values import id_list
from truepage.db.session import Session
from truepage.model.copy import Inputs

api = APIRouter()

_TOTAL = "endpoint "
_AN_ID = re.compile(r"[0-9a-f]{1,32}")
_TOTALS_READ = 5000
_SAMPLE = 200


class _Endpoint(NamedTuple):
    id: str
    label: str
    state: str


@api.get("/endpoints")
async def listed(node: ThisNode, limit: Annotated[int, Query(ge=1, le=200)] = 50) -> Json:
    """Returns the endpoints that the most pages call, each with what is ignored in its answers and why."""
    found = await node.store.read(lambda session: largest(session, limit + 1))
    return {"endpoints": found[:limit], "more": len(found) > limit}


@api.get("/endpoints/{endpoint_id}")
async def one_endpoint(node: ThisNode, endpoint_id: str) -> Json:
    """Returns one endpoint. `explain` gives the id of each input's endpoint."""

    async def read(session: Session) -> list[Json]:
        pages = await session.column(int, "total", name=_TOTAL + endpoint_id)
        return await _described(session, {endpoint_id: sum(pages)})

    if not (_AN_ID.fullmatch(endpoint_id) and (found := await node.store.read(read))):
        raise HTTPException(404, "no endpoint has that id")
    return found[0]


@api.delete("/endpoints/{endpoint_id}/ignored")
async def forget_lesson(node: ThisNode, endpoint_id: str, path: str) -> Json:
    """Stops ignoring changes at a path, and judges again every page that relied on that. It may be learned again."""

    async def write(session: Session) -> bool:
        before = (await storage.lessons(session, [endpoint_id], lock=True)).get(endpoint_id)
        # A path that is not ignored may hold a lesson that it does show, which must be kept.
        if before is None or path not in (ignored for ignored, _, _ in noise.ignored(before)):
            return False
        after = noise.forgotten(before, path, session.now)
        await storage.save_lessons(session, endpoint_id, before, after, recheck=True)
        return True

    is_forgotten = await node.store.write(write) if _AN_ID.fullmatch(endpoint_id) else False
    if not is_forgotten:
        raise HTTPException(404, "no endpoint with that id ignores that path; the lesson may be gone already")
    return {"forgotten": path}


async def largest(session: Session, limit: int) -> list[Json]:
    """Returns the endpoints with the most pages, the largest first."""
    pages = dict(await session.fetch(tuple[str, int], "endpoint_totals", limit=_TOTALS_READ))
    if len(pages) == _TOTALS_READ:
        # A site may have an endpoint for each page. Those that many pages share are then found from a sample of copies.
        sample = await session.fetch(tuple[str | None], "sample_of_inputs", limit=_SAMPLE)
        uses = (use for (text,) in sample if text for use in msgspec.json.decode(text, type=Inputs).uses)
        names = sorted({_TOTAL + use.endpoint for use in uses})
        pages |= dict(await session.fetch(tuple[str, int], "totals_of", ids=id_list(names)))
    most = sorted(pages, key=lambda name: -pages[name])[:limit]
    return await _described(session, {name.removeprefix(_TOTAL): pages[name] for name in most})


async def _described(session: Session, pages: Mapping[str, int]) -> list[Json]:
    rows = await session.fetch(_Endpoint, "labelled_endpoints", ids=id_list(pages))
    found = []
    for endpoint_id, label, state in sorted(rows, key=lambda row: (-pages[row.id], row.label)):
        lessons = storage.decode_lessons(state)
        found.append(
            {
                "id": endpoint_id,
                "label": label,
                "pages": pages[endpoint_id],
                "ignored": [{"path": path, "kind": kind, "why": why} for path, kind, why in noise.ignored(lessons)],
                "mistakes": lessons.mistakes,
                "onTimer": noise.stays_on_its_timer(lessons),
            }
        )
    return found
