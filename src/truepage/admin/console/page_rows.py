"""Describes a page in one row, for the Pages view and its CSV."""

from collections.abc import Sequence
from typing import NamedTuple

from truepage.admin.coverage import freshness_of
from truepage.admin.json_format import instant
from truepage.config.values import Device
from truepage.extract.record import Record, unpack
from truepage.model.freshness import Cover, Freshness
from truepage.model.page import Page
from truepage.model.routes import Router
from truepage.rendering import advice

# A page whose renders go well is good only if its copies are served. The first state that one of them has is shown.
_NOT_GOOD = {"invalidated": "withheld", "unverified": "withheld", "too-old": "too-old", "outdated": "outdated"}


class PageRow(NamedTuple):
    url: str
    title: str
    state: str
    source: str
    route: str
    crawls: int
    rendered_at: str
    problem: str


def row(page: Page, router: Router, covers: Sequence[Cover], now: float) -> PageRow:
    target = page.target
    assert target
    newest = max(filter(None, map(page.rendered, page.copies)), key=lambda copy: copy.read_at, default=None)
    record = unpack(newest.claims.record) if newest and newest.claims.record else Record()
    return PageRow(
        page.key,
        record.title or "",
        _state(page, router, covers, now),
        "sitemap" if target.listed else "link" if target.linked else "crawler" if target.discovered else "other",
        target.route,
        target.crawls,
        instant(newest.read_at if newest else None) or "",
        target.suppressed or next((advice.problem(job.error) for job in target.jobs.values() if job.error), ""),
    )


def freshness_by_device(page: Page, router: Router, covers: Sequence[Cover], now: float) -> dict[Device, Freshness]:
    """Returns the freshness of each rendered copy that the settings have a place for."""
    if not (address := router.stored_at(page.key)):
        return {}
    return {
        device: freshness_of(copy, address, router, covers, now)
        for device in router.settings.devices
        if (copy := page.rendered(device))
    }


def _state(page: Page, router: Router, covers: Sequence[Cover], now: float) -> str:
    if (condition := str(page.condition())) not in ("good", "held"):
        return condition
    found = freshness_by_device(page, router, covers, now).values()
    return next((state for freshness, state in _NOT_GOOD.items() if freshness in found), condition)
