"""Lists the copies that were found wrong. They are remembered for a week."""

from typing import NamedTuple

from truepage.db.session import Session


class Detection(NamedTuple):
    at: float
    url_id: str = ""
    device: str = ""
    right_at: float = 0
    """These four put the detections in order."""
    detector: str = ""
    field: str = ""


async def latest_pages(session: Session, since: float, limit: int) -> list[tuple[str, float]]:
    """Returns the keys of the pages that were last found wrong, each with the time."""
    latest = dict(reversed(await session.fetch(tuple[str, float], "latest_detections", since=since, limit=4 * limit)))
    pages = await session.existing(sorted(latest, key=lambda url_id: -latest[url_id])[:limit])
    return [(page.key, latest[page.id]) for page in pages]


async def after(session: Session, last: Detection, limit: int) -> list[Detection]:
    place = {"at": last.at, "url_id": last.url_id, "device": last.device, "right_at": last.right_at}
    return await session.fetch(Detection, "detections_after", lock=False, **place, limit=limit)
