"""What follows from the origin's own replies: raw and negative copies, and a stored 404's end."""

from isal import igzip

from truepage.config.values import Device
from truepage.core import results, unrendered, urls
from truepage.core.facts import record as records
from truepage.core.facts.reader import read_page
from truepage.core.pages import ROW_BYTES, Copy
from truepage.core.probe.decision import Detection
from truepage.core.probe.evidence import vouched_facts
from truepage.core.redaction import Redactor
from truepage.core.routes import Address, Router
from truepage.observe import probes
from truepage.observe.probes import Judged
from truepage.store import retention, room
from truepage.store.session import Session


def prepare(
    router: Router, address: Address, status: int, headers: str, body: bytes, charset: str | None, asked_at: float
) -> tuple[Copy, bytes]:
    """The copy and its gzipped body, without the secrets that the origin may have echoed."""
    redactor = Redactor.of(router.settings, address.site)
    headers, body = redactor.text(headers), redactor.data(body)
    gzipped = igzip.compress(body, 3, mtime=0)
    copy = Copy(
        "raw" if status == 200 else "negative",
        status,
        headers,
        urls.digest(body),
        asked_at,
        entity=address.entity,
        route=address.route.label,
        size=ROW_BYTES + len(gzipped),
        asked_at=asked_at,
    )
    if copy.kind == "raw":
        reading, rule = read_page(body, address.key, charset=charset), router.rule_for(address)
        canonical = results.canonical_key(reading, router)
        copy = copy.but(
            record=records.pack(reading.record),
            canonical=canonical and urls.document_id(canonical),
            vouched=vouched_facts(rule, reading.record, reading.record) if rule and not rule.written.request else "",
        )
    return copy.but(expires_at=unrendered.expiry(copy, router.settings)), gzipped


async def keep(
    session: Session, router: Router, address: Address, device: Device, copy: Copy, gzipped: bytes
) -> tuple[Judged | None, int]:
    """Returns what `alive` does, since a raw copy may replace a stored 404, and how much was evicted to make room."""
    revived = await alive(session, router, address, copy.read_at, "negative-fetch") if copy.kind == "raw" else None
    if copy.body and await room.admits(session, router.settings, copy.size):
        session.offer_body(copy.body, gzipped)
        session.put(unrendered.captured(await session.page(address), device, copy))
    return revived, await retention.evict(session, router.settings.discovery)


async def alive(session: Session, router: Router, address: Address, asked_at: float, detector: str) -> Judged | None:
    """The origin has a page here after all. None if there was no stored 404 to end."""
    page, judged = await session.page(address), Judged()
    if not (ended := unrendered.negatives(page, asked_at)):
        return None
    if not router.settings.negative_cache.dry_run:
        in_service = [
            Detection(device, "404", copy.right_at, copy.serves) for device, copy in ended.items() if not copy.wrong_at
        ]
        await probes.record_detections(session, judged, page, in_service, detector)
    session.put(page.but(copies={device: copy for device, copy in page.copies.items() if device not in ended}))
    session.note(page.id, "alive", by=detector)
    return judged


async def still_gone(session: Session, router: Router, address: Address, device: Device, asked_at: float) -> None:
    page = await session.page(address)
    if copy := unrendered.negatives(page, asked_at).get(device):
        copy = copy.but(confirmed_at=asked_at, check_after=0, serves=0)
        session.put(page.with_copy(device, copy.but(expires_at=unrendered.expiry(copy, router.settings))))
