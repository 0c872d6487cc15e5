"""Lists the pages behind each of Overview's shares, and exports them."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from fastapi import APIRouter, HTTPException, Request
from starlette.responses import Response

from truepage.admin import coverage
from truepage.admin.console.csv_files import Batch, csv_reply
from truepage.admin.console.templating import html_reply
from truepage.admin.context import ThisNode
from truepage.admin.coverage import PageCoverage
from truepage.db.session import Session

routes = APIRouter()

_SHOWN = 100
_NO_CHECK, _RENEWED = "no-check", "renewed"


class GroupLabel(NamedTuple):
    title: str
    meaning: str


GROUPS = {
    "right": GroupLabel("Known right", "A check compared them with the site in the last 24 hours, and they matched."),
    "uncompared": GroupLabel(
        "Waiting for a check",
        "They are served, but no check has confirmed them since their render or in the last 24 hours.",
    ),
    "unchecked": GroupLabel("Served with no check", "They are served, and rendered again at each interval."),
    "withheld": GroupLabel(
        "Withheld",
        "They are wrong, outdated, invalidated or too old, and wait for a new render. "
        "An outdated one is served if no new render can be had.",
    ),
    "doubtful": GroupLabel(
        "In doubt", "They are served, although their render met errors. They will be rendered again."
    ),
    "placeholder": GroupLabel("Placeholders", "They show “Loading…”, an error or nothing, in place of their content."),
    _NO_CHECK: GroupLabel("Not checked", "Nothing checks them, so only their next render shows a change."),
    _RENEWED: GroupLabel("Spared a render", "They came due, but their data was unchanged, so their copies were kept."),
}
"""Each stored page is in exactly one group, and perhaps in the last two as well."""


def _require_known(group: str) -> None:
    if group not in GROUPS:
        raise HTTPException(400, "There is no such group of pages. Choose one on the Overview.")


def _members(group: str, pages: Iterable[PageCoverage]) -> list[tuple[str, str]]:
    """Returns their keys, each with the reason if the group has several."""
    if group == _RENEWED:
        return sorted((one.key, "") for one in pages if one.was_renewed)
    if group == _NO_CHECK:
        return sorted((one.key, one.why_unchecked) for one in pages if one.why_unchecked)
    return sorted(
        (one.key, one.why_unchecked if group == "unchecked" else one.why_withheld)
        for one in pages
        if one.group == group
    )


@routes.get("/stored")
async def show(request: Request, node: ThisNode, group: str = "withheld") -> Response:
    _require_known(group)
    pages, is_sampled = await node.store.read(partial(coverage.sample, router=node.router()))
    members = _members(group, pages)
    found = {"members": members[:_SHOWN], "count": len(members), "looked_at": len(pages), "is_sampled": is_sampled}
    return html_reply(request, "stored", group=group, groups=GROUPS, **found)


@routes.get("/stored.csv")
async def export(node: ThisNode, group: str = "withheld") -> Response:
    _require_known(group)
    router = node.router()

    async def read(session: Session, after: str | None) -> Batch[str]:
        pages, last = await coverage.batch(session, router, after or "")
        return _members(group, pages), last

    return await csv_reply(node.store, f"{group}.csv", ("url", "reason"), read)
