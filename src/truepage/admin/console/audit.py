"""Shows what the audit has found, and exports it as CSV."""

import re
from functools import partial

from fastapi import APIRouter, HTTPException, Request
from starlette.responses import Response

from truepage.admin.console.csv_files import Batch, csv_reply
from truepage.admin.console.templating import html_reply
from truepage.admin.context import ThisNode
from truepage.admin.json_format import Json
from truepage.audit import report
from truepage.audit.checks import CHECKS
from truepage.db import totals
from truepage.db.session import BATCH, Session

routes = APIRouter()

_OF_EACH, _OF_ONE = 3, 50
_CURSOR = re.compile(r"([0-9]{1,18})-([0-9a-f]{32})")
_COLUMNS = ("level", "check", "finding", "url", "crawls", "detail", "fix")


def _require_known(check: str) -> None:
    if check and check not in CHECKS:
        raise HTTPException(404, f"there is no such check; the checks are {', '.join(CHECKS)}")


@routes.get("/audit")
async def show(request: Request, node: ThisNode, check: str = "", after: str = "") -> Response:
    _require_known(check)
    cursor = (int(found[1]), found[2]) if (found := _CURSOR.fullmatch(after)) else report.START

    async def read(session: Session) -> Json:
        whole = await report.read(session, _OF_EACH)
        pages = await report.pages_failing(session, check, cursor, _OF_ONE + 1) if check else []
        return {
            "report": whole,
            "targets": (await totals.counts(session)).targets,
            "blind_spots": list(report.blind_spots(whole.tally)),
            "pages": pages[:_OF_ONE],
            "more_after": "{}-{}".format(*pages[_OF_ONE - 1].cursor) if len(pages) > _OF_ONE else None,
        }

    asked = {"name": check, "checks": CHECKS, "follows_links": node.router().settings.discovery.follow_links}
    return html_reply(request, "audit_check" if check else "audit", **asked, **await node.store.read(read))


@routes.get("/audit.csv")
async def export(node: ThisNode, check: str = "") -> Response:
    _require_known(check)
    findings = (await node.store.read(partial(report.read, most_pages=0))).findings
    readers = [partial(_failing, name=one.name) for one in findings if check in ("", one.name)]
    return await csv_reply(node.store, f"audit-{check}.csv" if check else "audit.csv", _COLUMNS, *readers)


async def _failing(session: Session, name: str, after: report.Cursor | None) -> Batch[report.Cursor]:
    check, pages = CHECKS[name], await report.pages_failing(session, name, after or report.START, BATCH)
    rows = [(check.level, name, check.title, one.url, one.crawls, one.detail, check.fix) for one in pages]
    return rows, pages[-1].cursor if pages else None
