"""Calls that fail. One that says "no such thing" gets its page rendered, unless most of the rule's calls say so."""

from truepage.core import schedule
from truepage.core.pages import CallFailure, Page, Urgency
from truepage.core.probe.observations import NULL, Observation
from truepage.core.probe.rules import Rule

_ESSENTIAL_FACTS = ("h1", "canonical", "product.name")


def screened(page: Page, rule: Rule, seen: Observation) -> Observation:
    """A document that has lost its heading, canonical or product is a failure, until a render bears it out."""
    baseline, failure = page.baseline, page.target and page.target.call_failure
    if rule.written.source != "document" or not (baseline and page.target and seen.values):
        return seen
    lost = [fact for fact in _ESSENTIAL_FACTS if baseline.values.get(fact, (NULL,))[0] != NULL == seen.values[fact]]
    borne_out = failure and any(copy.read_at > failure.since for copy in page.copies.values())
    return (
        seen.but(values={}, error=f"the document has lost its {lost[0]}", gone=True) if lost and not borne_out else seen
    )


def noted(page: Page, seen: Observation) -> Page:
    """With the failure of its call, for `explain`; or without it, if the call has answered."""
    if not page.target or (page.baseline and seen.asked_at < page.baseline.read_at):
        return page
    known = page.target.call_failure
    if seen.error is None:
        return page.with_target(call_failure=None) if known and known.since <= seen.asked_at else page
    # An outage in between doesn't make a page that has gone go a second time.
    if known and (known.gone or not seen.gone):
        return page.with_target(call_failure=known.but(error=seen.error))
    return page.with_target(call_failure=CallFailure(seen.error, seen.asked_at, seen.gone))


def may_be_gone(page: Page) -> bool:
    """Whether a copy is in service although the call says so, and the page has not been filed for that yet.

    A call that has never answered says nothing against a copy that was rendered since it first failed.
    """
    failure = page.target and page.target.call_failure
    if not (failure and failure.gone) or failure.believed:
        return False
    return any(
        copy.kind == "render" and copy.wrong_at is None and (page.baseline or copy.read_at < failure.since)
        for copy in page.copies.values()
    )


def mostly_gone(gone: int, answered: int) -> bool:
    """Then it is the endpoint that has moved, not the pages."""
    return gone > max(1, answered)


def filed(page: Page, now: float) -> Page:
    """Its copies serve until the render, since some APIs drop a product whose page stays."""
    assert page.target and page.target.call_failure
    page = page.with_target(call_failure=page.target.call_failure.but(believed=True))
    return schedule.file(page, now, Urgency.ASKED)
