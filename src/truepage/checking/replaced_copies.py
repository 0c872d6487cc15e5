"""A render that differs from the copy which it replaces has found that copy wrong."""

from collections.abc import Iterable

from truepage.checking import render_check
from truepage.checking.rules.observation import ProbeResult
from truepage.config.values import Device
from truepage.db.session import Session
from truepage.extract.record import changed_facts
from truepage.invalidation import scopes
from truepage.model import findings
from truepage.model.copy import Copy
from truepage.model.freshness import invalidation_times
from truepage.model.page import Page
from truepage.model.routes import Address


async def note(
    session: Session, address: Address, before: Page, devices: Iterable[Device], check: ProbeResult | None = None
) -> None:
    """Call this once the page has been put with its new copies, and before anything flushes the session."""
    for device in devices:
        old, after = before.copies.get(device), session.current(before.id)
        if not old or old.is_wrong:
            continue
        if events := await render_check.found_wrong(session, before, device, check) if check else None:
            session.put(after, *events)
        elif fields := _differences(old, after, device):
            by = await _finder(session, address, old)
            session.put(after, findings.proved_changed(before, device, by, fields, session.now))
        else:
            session.put(findings.proved_the_same(after, device, old))


def _differences(old: Copy, after: Page, device: Device) -> tuple[str, ...]:
    new = after.copies.get(device)
    # The site's own HTML is not the rendered page, so the two can't be compared.
    if old.kind == "raw" or (new and new.read_at == old.read_at):
        return ()
    if not new:
        return ("status",) if old.kind == "render" else ()
    if old.status != new.status or (old.kind == "render" and new.kind != "render"):
        return ("status",)
    if old.kind == "render":
        is_same = old.modified_at == new.modified_at
    else:
        is_same = old.headers == new.headers and (old.status != 200 or old.body == new.body)
    return () if is_same else tuple(changed_facts(old.claims.record, new.claims.record)) or ("content",)


async def _finder(session: Session, address: Address, old: Copy) -> str:
    """Names whoever asked for the render."""
    if old.trust.suspected_by:
        return old.trust.suspected_by
    times = invalidation_times(await session.covers(), address, old.route)
    lifted = (old.read_at, max(old.read_at, old.trust.verified_at))
    if covering := [at for at, since in zip(times, lifted, strict=True) if at and at >= since]:
        invalidations = await scopes.in_force(session)
        return min(invalidations, key=lambda one: abs(one.at - max(covering))).source if invalidations else "operator"
    return "render"
