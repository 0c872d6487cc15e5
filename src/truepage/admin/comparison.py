"""Sets each field's value on the page beside its value at the origin."""

import msgspec

from truepage.admin.json_format import Json, instant
from truepage.checking.render_check import against_baseline
from truepage.checking.rules import guard
from truepage.checking.rules.comparators import Comparison, fact_of, value_of
from truepage.config.values import Device
from truepage.db.session import Session
from truepage.extract.record import Record, unpack
from truepage.model.page import Page
from truepage.model.routes import Address, Field, Router


async def comparison(session: Session, router: Router, address: Address, page: Page) -> Json | None:
    """Returns None if no rule covers the URL. The origin's values come from the baseline, so no call is made."""
    if not (rule := router.rule_for(address)):
        return None
    baseline, disarmed = page.baseline, (await guard.disarmed(session))[rule.label, address.site]
    failure = page.target and page.target.call_failure
    values = baseline.values if baseline else {}
    copies = {device: copy for device in page.copies if (copy := page.checkable(device))}
    evidence = {device: await against_baseline(session, router, address, page, copy) for device, copy in copies.items()}
    return {
        "rule": rule.label,
        "readAt": instant(baseline.read_at) if baseline else None,
        "failure": failure and {"error": failure.error, "since": instant(failure.since)},
        "signal": baseline and baseline.literal,
        "slots": [
            {
                "slot": slot,
                "path": path,
                "value": value_of(values[path][0]),
                "since": instant(values[path][1]),
                "ignored": slot in rule.ignored,
            }
            for slot, path in rule.slots.items()
            if path in values
        ],
        "fields": [
            {
                "field": field.label,
                "fact": field.fact,
                "compare": field.compare,
                "armed": field.id not in disarmed,
                "origin": value_of(values[field.path][0]) if field.path in values else None,
                "pages": {device: _side(page, device, field, evidence[device]) for device in copies},
            }
            for field in rule.fields
        ],
    }


def _side(page: Page, device: Device, field: Field, evidence: Comparison | None) -> Json:
    record = page.copies[device].claims.record
    agrees = next((agrees for compared, agrees in (evidence.compared if evidence else ()) if compared is field), None)
    dispute = page.job(device).disputes.get(field.id) if page.target else None
    return {
        "value": msgspec.to_builtins(fact_of(unpack(record) if record else Record(), field.fact)),
        "verdict": {True: "agree", False: "disagree", None: "no claim"}[agrees],
        "held": bool(dispute and dispute.retries),
    }
