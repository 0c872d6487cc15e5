"""Decides what a crawler gets. The port and `explain` both run this plan, so they can't disagree.

`next_step` looks at the facts so far, and returns the answer or the step that will find the next fact. The port
carries each step out, and `explain` only works out what it would give. The first of these that applies answers:

1. A passthrough route, or a method other than GET and HEAD, goes to the origin untouched.
2. The URL's own render is sent, after a check with the origin if one is due. A copy that is still in doubt after
   that is not known to be wrong, nor to be right. So it is sent as stale, which moves its render up the queue.
3. The render of the product's canonical URL is sent, or else a brief, raw or negative copy.
4. The crawler waits for a render, unless its route says `onMiss: origin`.
5. If no render can be had, it gets an outdated copy if there is one, and otherwise the fallback.
"""

from typing import Literal

import msgspec

from truepage.checking import timetable
from truepage.entities.serving import EntityOutcome, Sibling
from truepage.invalidation.url_pattern import UrlPattern
from truepage.model.copy import Copy
from truepage.model.freshness import NOT_INVALIDATED, RENDERED, SERVABLE, Freshness, Hit, freshness
from truepage.model.routes import Address, Router
from truepage.rendering.waiting import NoRender

Step = Literal["look-up", "clear", "check", "find-sibling", "wait-for-render"]
_WORTH_CHECKING = frozenset({"fresh", "stale", "verified", "unverified", "raw", "outdated"})


class Facts(msgspec.Struct, gc=False):
    """What is known of one request. Each step adds itself to `done`, and fills in what it finds."""

    router: Router
    address: Address
    method: str = "GET"
    done: tuple[Step, ...] = ()
    now: float = 0
    hit: Hit | None = None
    clear: tuple[float, UrlPattern] | None = None
    """The time and the pattern of a cache clear that is running."""
    check_is_pending: bool = False
    """This process has already begun a check of the page."""
    mass_change_at: float = 0
    waited_for_check: float = 0
    sibling: Sibling | None = None
    rendered: Hit | None = None
    no_render: NoRender | None = None

    def freshness(self) -> Freshness | None:
        if (hit := self.hit) is None:
            return None
        return freshness(hit.copy, self.now, self.address.route, self.router.settings, hit.invalidated)


class PlannedReply(msgspec.Struct, frozen=True, gc=False):
    action: Literal["send", "bypass", "proxy", "refuse"]
    detail: str
    """Why the crawler gets this, in the words of `Cache-Status` and the timeline."""
    hit: Hit | None = None
    url_id: str = ""
    """The page whose copy is sent."""


def next_step(facts: Facts) -> Step | PlannedReply:
    address, done, hit = facts.address, facts.done, facts.hit
    if address.route.passthrough or facts.method not in ("GET", "HEAD"):
        return PlannedReply("bypass", "origin")
    if not done:
        return "look-up"
    if facts.no_render:
        if facts.no_render != "store-unavailable" and facts.freshness() == "outdated":
            return _send("stale", hit, address.id)
        return PlannedReply(
            "proxy" if facts.router.settings.ingress.fallback == "origin" else "refuse", facts.no_render
        )
    if "wait-for-render" in done:
        return _send("render", facts.rendered, address.id)
    if hit is None or not (state := facts.freshness()):
        return _without_a_render(facts, None)
    if facts.clear and "clear" not in done and _is_being_cleared(facts, hit.copy, address.key):
        return "clear"
    may_check = (facts.router.rules or hit.copy.change_gap) and "check" not in done and state in _WORTH_CHECKING
    if may_check and wants_check(
        facts.router, address, hit, facts.now, facts.mass_change_at, is_pending=facts.check_is_pending
    ):
        return "check"
    if state not in RENDERED:
        return _without_a_render(facts, state)
    if hit.copy.read_at < facts.mass_change_at and is_in_doubt(facts.router, address, hit.copy, facts.mass_change_at):
        state = "stale"
    return _send(state, hit, address.id)


def _without_a_render(facts: Facts, state: Freshness | None) -> Step | PlannedReply:
    address, sibling = facts.address, facts.sibling
    if address.route.serves_entities and "find-sibling" not in facts.done:
        return "find-sibling"
    if sibling and sibling.copy and not _is_being_cleared(facts, sibling.copy, None):
        return _send("entity", Hit(sibling.copy, sibling.invalidated, sibling.body), sibling.id)
    if state in SERVABLE and not (state == "negative" and facts.router.settings.negative_cache.dry_run):
        return _send(state, facts.hit, address.id)
    if address.route.renders_on_miss:
        return "wait-for-render"
    return _send("stale", facts.hit, address.id) if state == "outdated" else PlannedReply("proxy", "origin")


def _send(detail: str, hit: Hit | None, url_id: str) -> PlannedReply:
    """A copy with no body says that the origin's reply is not HTML."""
    return (
        PlannedReply("proxy", "origin") if hit and hit.copy.body is None else PlannedReply("send", detail, hit, url_id)
    )


def _is_being_cleared(facts: Facts, copy: Copy, key: str | None) -> bool:
    """With no key, any clear that is later than the copy counts."""
    if not facts.clear or copy.read_at > facts.clear[0] or copy.is_wrong:
        return False
    return key is None or facts.clear[1].matches(key)


def wants_check(
    router: Router, address: Address, hit: Hit, now: float, mass_change_at: float, *, is_pending: bool
) -> bool:
    """Whether to start a check before the copy is served, or to join one that is under way."""
    settings, copy = router.settings.change_probe, hit.copy
    is_running = is_pending or timetable.check_under_way(copy, now)
    due = is_running or timetable.check_due(copy, settings, now, hit.invalidated.verifiable, mass_change_at)
    return due and _is_checked(router, address, copy)


def is_in_doubt(router: Router, address: Address, copy: Copy, mass_change_at: float) -> bool:
    """Whether a mass change calls for a check before serving that the copy has not had."""
    is_dry_run = router.settings.change_probe.dry_run
    return timetable.in_doubt(copy, mass_change_at) and not is_dry_run and _is_checked(router, address, copy)


def sibling_to_check(
    router: Router, sibling: Sibling | None, now: float, mass_change_at: float, *, is_pending: bool
) -> Address | None:
    """Returns the canonical URL, if its copy is to be checked before it answers for another."""
    if not (sibling and sibling.copy and router.checks and (address := router.stored_at(sibling.key))):
        return None
    hit = Hit(sibling.copy, NOT_INVALIDATED)
    return address if wants_check(router, address, hit, now, mass_change_at, is_pending=is_pending) else None


def unless_in_doubt(
    router: Router, outcome: EntityOutcome, sibling: Sibling | None, mass_change_at: float
) -> EntityOutcome:
    """A copy that is in doubt answers for no other URL."""
    if not (outcome == "served" and sibling and sibling.copy and timetable.in_doubt(sibling.copy, mass_change_at)):
        return outcome
    address = router.stored_at(sibling.key)
    return "stale" if address and is_in_doubt(router, address, sibling.copy, mass_change_at) else outcome


def _is_checked(router: Router, address: Address, copy: Copy) -> bool:
    return router.settings.change_probe.serve_check.enabled and (
        router.rule_for(address) is not None or (router.checks_inputs and copy.change_gap is not None)
    )
