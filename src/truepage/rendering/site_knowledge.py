"""Keeps what renders have taught us about a site: its layout, its not-found screen, and whether it asks for a pause."""

from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from truepage.db import rate_limits
from truepage.db.json_values import as_json
from truepage.db.session import Session
from truepage.extract import layout
from truepage.extract.layout import Layout
from truepage.model.routes import Router
from truepage.model.schedule import LeasedJob
from truepage.rendering import queue
from truepage.rendering.incidents import storage as incidents
from truepage.rendering.incidents.detection import SiteHealth
from truepage.rendering.not_found.screen import LearnedScreen
from truepage.rendering.snapshot import NoSnapshot, Snapshot

SCREEN = "not found {site} {device}"
_LAYOUT, _SAMPLES, _THROTTLED = "layout {site} {device}", "layout samples {site} {device}", "throttled {site}"
_THROTTLED_IN_A_ROW = 3


class SiteKnowledge(NamedTuple):
    """What earlier renders have taught us about a site."""

    layout: Layout
    not_found: LearnedScreen
    health: SiteHealth
    throttled: tuple[str, ...]
    """The ids of the last few pages, if every one of them was told to slow down."""

    @property
    def shared(self) -> frozenset[int]:
        return self.layout.shared | self.not_found.layout


async def site_knowledge(session: Session, job: LeasedJob) -> SiteKnowledge:
    names = (_name(template, job) for template in (_LAYOUT, SCREEN, incidents.HEALTH, _THROTTLED))
    return SiteKnowledge(*map(_decode, await session.metas(*names), (Layout, LearnedScreen, SiteHealth, tuple)))


def _name(template: str, job: LeasedJob) -> str:
    return template.format(site=job.address.site, device=job.lease.device)


@lru_cache(64)
def _decode(stored: str | None, kind: type) -> Any:
    return msgspec.json.decode(stored, type=kind) if stored else kind()


async def give_way(
    session: Session, router: Router, job: LeasedJob, snapshot: Snapshot | NoSnapshot, earlier: tuple[str, ...]
) -> None:
    """One page's `Retry-After` holds for that page. The whole site waits only when several in a row get one."""
    in_a_row = earlier if isinstance(snapshot, NoSnapshot) else ()
    if isinstance(snapshot, Snapshot) and snapshot.throttled:
        in_a_row = tuple(dict.fromkeys([*earlier, job.address.id]))[-_THROTTLED_IN_A_ROW:]
        closes_for = snapshot.retry_after if len(in_a_row) == _THROTTLED_IN_A_ROW else None
        name, rate = queue.rate_name(job.address.site), queue.render_rate(router)
        await rate_limits.slow_down(session, name, rate, job.lease.at, closes_for)
    if in_a_row != earlier:
        await session.set_meta(_name(_THROTTLED, job), as_json(in_a_row))


async def add_layout_sample(session: Session, job: LeasedJob, sample: frozenset[int]) -> None:
    samples = msgspec.json.decode(await session.locked_meta(_name(_SAMPLES, job)) or "{}", type=layout.Samples)
    samples = layout.with_sample(samples, job.address.id, sample)
    await session.set_meta(_name(_SAMPLES, job), as_json(samples))
    await session.set_meta(_name(_LAYOUT, job), as_json(layout.layout_of(samples.values(), session.now)))
