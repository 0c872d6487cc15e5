"""What has been learned of each site: its layout, its not-found screen and its health."""

from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from truepage.config.values import Device
from truepage.core import layout
from truepage.core.incidents import Health, Incident
from truepage.core.layout import Layout, Samples
from truepage.core.not_found import Learned
from truepage.core.routes import Router
from truepage.store import cluster
from truepage.store.database import as_json
from truepage.store.session import Session


class Knowledge(NamedTuple):
    layout: Layout
    not_found: Learned
    health: Health
    throttled: tuple[str, ...]
    """The ids of the last few pages, if every one of them was told to slow down."""

    @property
    def shared(self) -> frozenset[int]:
        return self.layout.shared | self.not_found.layout


@lru_cache(64)
def _decode(text: str | None, kind: type) -> Any:
    return msgspec.json.decode(text, type=kind) if text else kind()


async def knowledge(session: Session, site: str, device: Device) -> Knowledge:
    names = f"layout {site} {device}", f"not found {site} {device}", f"health {site}", f"throttled {site}"
    return Knowledge(*map(_decode, await cluster.metas(session, *names), (Layout, Learned, Health, tuple)))


async def add_sample(session: Session, site: str, device: Device, url_id: str, sample: frozenset[int]) -> None:
    stored = await cluster.locked_meta(session, name := f"layout samples {site} {device}")
    samples = layout.with_sample(msgspec.json.decode(stored or "{}", type=Samples), url_id, sample)
    await cluster.set_meta(session, name, as_json(samples))
    await cluster.set_meta(session, f"layout {site} {device}", as_json(layout.layout_of(samples.values(), session.now)))


async def set_not_found(session: Session, site: str, device: Device, learned: Learned) -> None:
    await cluster.set_meta(session, f"not found {site} {device}", as_json(learned))


async def set_throttled(session: Session, site: str, ids: tuple[str, ...]) -> None:
    await cluster.set_meta(session, f"throttled {site}", as_json(ids))


async def locked_health(session: Session, site: str) -> Health:
    health: Health = _decode(await cluster.locked_meta(session, f"health {site}"), Health)
    return health


async def set_health(session: Session, site: str, health: Health) -> None:
    await cluster.set_meta(session, f"health {site}", as_json(health))


async def incidents(session: Session, router: Router) -> dict[str, Incident]:
    sites = router.settings.sites
    stored = await cluster.metas(session, *(f"health {site}" for site in sites))
    return {site: found for site, text in zip(sites, stored, strict=True) if (found := _decode(text, Health).incident)}
