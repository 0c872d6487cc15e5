"""Stores the origin's own replies as raw and negative copies, and what later replies say about a stored 404."""

from isal import igzip

from truepage.checking.rules.comparators import vouched_facts
from truepage.config.values import Device
from truepage.db import disk_space
from truepage.db.session import Session
from truepage.extract.reader import read_page
from truepage.extract.record import pack
from truepage.metrics.declared import NEGATIVES
from truepage.model import urls
from truepage.model.copy import ROW_BYTES, Claims, Copy
from truepage.model.findings import Alive, Confirmed
from truepage.model.freshness import expiry
from truepage.model.page import Page
from truepage.model.routes import Address, Router
from truepage.model.structs import replace
from truepage.origin.redaction import Redactor
from truepage.retention import discovery


def prepare(
    router: Router, address: Address, status: int, headers: str, body: bytes, charset: str | None, asked_at: float
) -> tuple[Copy, bytes]:
    """Returns the copy and its gzipped body, without the secrets that the origin may have echoed."""
    redactor = Redactor.of(router.settings, address.site)
    headers, body = redactor.text(headers), redactor.data(body)
    gzipped = igzip.compress(body, 3, mtime=0)
    copy = Copy(
        "raw" if status == 200 else "negative", status, headers, urls.digest(body), asked_at, address.route.label
    )
    copy = replace(copy, size=ROW_BYTES + len(gzipped), asked_at=asked_at, entity=address.entity)
    if copy.kind == "raw":
        pairs = [line.partition(": ")[::2] for line in headers.splitlines()]
        record = read_page(body, address.key, charset=charset, headers=pairs, now=asked_at).record
        rule = router.rule_for(address)
        canonical = router.canonical_key(record.canonical)
        vouched = vouched_facts(rule, record, record) if rule and not rule.written.request else ()
        copy = replace(copy, claims=Claims(pack(record), canonical and urls.document_id(canonical), vouched))
    return replace(copy, expires_at=expiry(copy, router.settings)), gzipped


async def keep(session: Session, router: Router, address: Address, device: Device, copy: Copy, gzipped: bytes) -> None:
    if copy.kind == "raw":
        await alive(session, router, address, copy.read_at, "negative-fetch")
    page = await session.page(address)
    if copy.body and await disk_space.admits(session, router.settings, copy.size) and _may_keep(page, device, copy):
        session.offer_body(copy.body, gzipped)
        session.put(page.with_copy(device, copy))
    await discovery.evict(session, router.settings.discovery)


def _may_keep(page: Page, device: Device, copy: Copy) -> bool:
    """Whether nothing better or newer is known."""
    stored, target = page.copies.get(device), page.target
    if stored and (stored.kind == "render" or max(stored.right_at, stored.trust.wrong_at or 0) >= copy.read_at):
        return False
    return not (
        target and (page.job(device).triggered_at >= copy.read_at or (target.listed and copy.kind == "negative"))
    )


async def alive(session: Session, router: Router, address: Address, asked_at: float, source: str) -> None:
    finding = Alive(source=source, at=asked_at, was_served=not router.settings.negative_cache.dry_run)
    if session.apply(await session.page(address), finding):
        session.after_commit(NEGATIVES.add, "alive")


async def still_gone(session: Session, router: Router, address: Address, device: Device, asked_at: float) -> None:
    page = await session.page(address)
    if (copy := page.copies.get(device)) and copy.kind == "negative" and copy.right_at <= asked_at:
        session.apply(page, Confirmed(at=asked_at, devices=[device]))
        copy = (page := session.current(page.id)).copies[device]
        check = replace(copy.check, not_before=0)
        session.put(page.with_copy(device, replace(copy, check=check, expires_at=expiry(copy, router.settings))))
