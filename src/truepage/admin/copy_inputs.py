"""Reports what a copy's render fetched, and what checks have found since. It reads the store, and makes no call."""

from truepage.admin import labels
from truepage.admin.json_format import Json, instant
from truepage.checking.inputs import storage
from truepage.checking.inputs.checker import checkable
from truepage.checking.inputs.decision import Evidence, Verdict, judge
from truepage.checking.inputs.requests import described
from truepage.checking.inputs.shown import Shown
from truepage.config.values import Device
from truepage.db.session import Session
from truepage.model.copy import Copy, Use
from truepage.model.page import Page
from truepage.model.routes import Address, Router
from truepage.model.structs import replace

_ON_ITS_TIMER = "the page is rendered again at each interval"


async def of(session: Session, router: Router, address: Address, page: Page) -> dict[Device, Json]:
    """Returns the keys that `explain` adds to each of the page's copies."""
    reader, found = storage.EvidenceReader(session), {}
    for device, copy in page.copies.items():
        inputs = []
        if checkable(page, device) and copy.inputs:
            evidence = await reader.about(copy)
            shown = await reader.shown(copy, evidence)
            inputs = [
                _input(copy, evidence[use.id], _verdict(copy, use, evidence, shown, session.now))
                for use in copy.inputs.uses
                if use.id in evidence
            ]
        found[device] = {
            "inputs": inputs,
            "sharedFrom": _shared_from(copy, device),
            "notes": _notes(router, address, copy, device, session.now) if copy.kind == "render" else [],
        }
    return found


def _verdict(copy: Copy, use: Use, evidence: dict[str, Evidence], shown: Shown, now: float) -> Verdict:
    """Judges the copy as if it had only this input."""
    assert copy.inputs
    alone = replace(copy.inputs, uses=(use,), build="", unchecked=None)
    return judge(replace(copy, inputs=alone), evidence, shown, now)


def _input(copy: Copy, evidence: Evidence, verdict: Verdict) -> Json:
    one, name = evidence.input, described(evidence.input.request)
    asked_at = max(one.state.asked_at, one.state.failed_at)
    changes = [labels.input_change(place, *values) for place, values in verdict.changed.items()]
    if verdict.kind == "outdated" and not changes:
        changes = ["The copy relied on a lesson that has since been unlearned"]
    return {
        "request": name,
        "kind": one.request.kind,
        "endpoint": one.endpoint,
        "checkedAt": instant(asked_at) if asked_at > copy.read_at else None,
        "finding": verdict.kind,
        "error": verdict.error and verdict.error.removeprefix(f"{name}: "),
        "changes": changes,
        "ignored": sorted(verdict.ignored),
    }


def _shared_from(copy: Copy, device: Device) -> Device | None:
    if not (copy.inputs and copy.inputs.borrowed):
        return None
    return "mobile" if device == "desktop" else "desktop"


def _notes(router: Router, address: Address, copy: Copy, device: Device, now: float) -> list[str]:
    notes, trust, inputs = [], copy.trust, copy.inputs
    future = inputs.instant if inputs else None
    if trust.outdated_at and trust.outdated_at <= now and not copy.is_wrong:
        since = labels.moment(trust.outdated_at)
        notes.append(f"The copy has been outdated since {since}, and is served only if no new render can be had.")
    if future:
        outcome = "so the copy will be outdated from then on" if future.at > now else "which has passed"
        notes.append(f"An input holds the time {labels.moment(future.at)} in `{future.path}`, {outcome}.")
    if trust.renewed_at > copy.read_at:
        at = labels.moment(trust.renewed_at)
        notes.append(f"A check found no change at {at}, so the copy is fresh from then with no new render.")
    if other := _shared_from(copy, device):
        notes.append(f"The copy was rendered for {other}, as both devices had been getting the same page.")
    if why := _why_unchecked(router, copy):
        rule = " Its rule is still checked." if router.rule_for(address) else ""
        notes.append(f"{why}{rule}")
    return notes


def _why_unchecked(router: Router, copy: Copy) -> str | None:
    if not router.checks_inputs:
        setting = "changeProbe.inputs.enabled" if router.settings.change_probe.enabled else "changeProbe.enabled"
        return f"Inputs are not checked while `{setting}` is false, so {_ON_ITS_TIMER}."
    if not copy.inputs:
        return (
            "The copy has no inputs, probably because it was stored by an earlier release or with checks off. "
            "It stays on its timer until its next render."
        )
    if copy.inputs.unchecked:
        return f"The copy's inputs can't confirm it, because {copy.inputs.unchecked}. So {_ON_ITS_TIMER}."
    return None
