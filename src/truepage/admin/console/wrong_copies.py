"""Exports the copies behind "Served while wrong"."""

from fastapi import APIRouter
from starlette.responses import Response

from truepage.admin import found_wrong, labels, stored_urls
from truepage.admin.analytics import SPANS
from truepage.admin.console.csv_files import Batch, csv_reply
from truepage.admin.context import ThisNode
from truepage.admin.found_wrong import Detection
from truepage.admin.json_format import instant
from truepage.db.session import BATCH, Session

routes = APIRouter()

_COLUMNS = ("url", "device", "wrong_in", "found_by", "last_right_at", "found_at")


@routes.get("/found-wrong.csv")
async def export(node: ThisNode, range: str = "") -> Response:
    start = Detection(node.store.now() - SPANS.get(range, SPANS["30d"]).seconds)

    async def read(session: Session, after: Detection | None) -> Batch[Detection]:
        found = await found_wrong.after(session, after or start, BATCH)
        keys = await stored_urls.keys(session, (one.url_id for one in found))
        rows = [
            (key, one.device, labels.fact(one.field), one.detector, instant(one.right_at), instant(one.at))
            for one in found
            if (key := keys[one.url_id])
        ]
        return rows, found[-1] if found else None

    return await csv_reply(node.store, "found-wrong.csv", _COLUMNS, read)
