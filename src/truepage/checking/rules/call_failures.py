"""Keeps track of a rule's calls that fail, and decides when "no such thing" is worth a render."""

from truepage.checking.rules.comparators import NULL
from truepage.checking.rules.observation import Observation
from truepage.model import findings
from truepage.model.findings import Applied, Suspect
from truepage.model.page import CallFailure, Page
from truepage.model.routes import Rule
from truepage.model.structs import replace

_ESSENTIAL_FACTS = ("h1", "canonical", "product.name")


def screened(page: Page, rule: Rule, seen: Observation) -> Observation:
    """A document that has lost its heading, canonical or product counts as a failure, until a render bears it out."""
    if rule.written.source != "document" or not ((baseline := page.baseline) and page.target and seen.values):
        return seen
    lost = [fact for fact in _ESSENTIAL_FACTS if baseline.values.get(fact, (NULL,))[0] != NULL == seen.values[fact]]
    failure = page.target.call_failure
    if not lost or (failure and any(copy.read_at > failure.since for copy in page.copies.values())):
        return seen
    return replace(seen, values={}, error=f"the document has lost its {lost[0]}", gone=True)


def with_call_failure(page: Page, seen: Observation) -> Page:
    """Records that the call fails, or forgets that once it has answered."""
    if not page.target or (page.baseline and seen.asked_at < page.baseline.read_at):
        return page
    known = page.target.call_failure
    if seen.error is None:
        return page.with_target(call_failure=None) if known and known.since <= seen.asked_at else page
    # An outage in between doesn't make a page that has gone go a second time.
    if known and (known.gone or not seen.gone):
        return page.with_target(call_failure=replace(known, error=seen.error))
    return page.with_target(call_failure=CallFailure(seen.error, seen.asked_at, seen.gone))


def may_be_gone(page: Page) -> bool:
    """Whether a copy is in service although its call says "no such thing", and no render has been queued for that.

    A call that has never answered says nothing against a copy that was rendered since it first failed.
    """
    failure = page.target and page.target.call_failure
    if not (failure and failure.gone) or failure.believed:
        return False
    return any(
        copy.kind == "render" and not copy.is_wrong and (page.baseline or copy.read_at < failure.since)
        for copy in page.copies.values()
    )


def endpoint_has_moved(gone: int, answered: int) -> bool:
    """When most of a rule's calls say "no such thing", it is the endpoint that has gone and not the pages."""
    return gone > max(1, answered)


def believed_gone(page: Page, source: str, now: float) -> Applied:
    """The copies are served until the render, since some APIs drop a product whose page stays."""
    assert page.target and page.target.call_failure
    page = page.with_target(call_failure=replace(page.target.call_failure, believed=True))
    return findings.apply(page, Suspect(source=source, reason="gone"), now)
