"""Decides whether one of a product's URLs may be answered with its canonical URL's copy. In doubt, it may not."""

from collections.abc import Sequence
from typing import Literal

from truepage.config.settings import Settings
from truepage.model import urls
from truepage.model.copy import Copy
from truepage.model.freshness import InvalidationTimes, freshness
from truepage.model.routes import RouteSettings
from truepage.model.structs import Frozen

EntityOutcome = Literal[
    "no-prefix",
    "has-query",
    "has-target",
    "no-sibling",
    "moved",
    "no-page",
    "stale",
    "invalidated",
    "ambiguous",
    "unconfirmed",
    "not-self-canonical",
    "error",
    "would-serve",
    "served",
]

_UNUSABLE: dict[str, EntityOutcome] = {
    "stale": "stale",
    "too-old": "stale",
    "outdated": "stale",
    "invalidated": "invalidated",
    "unverified": "invalidated",
}


class Sibling(Frozen, frozen=True):
    """Another active target of the entity, with its rendered copy for the device."""

    id: str
    key: str
    copy: Copy | None
    names_itself: bool
    invalidated: InvalidationTimes
    body: bytes | None = None
    """This is read only for the one that is served."""


class KnownCanonical(Frozen, frozen=True):
    """A canonical, and when the origin last gave it."""

    url: str
    at: float


def evaluate(
    siblings: Sequence[Sibling],
    registered: KnownCanonical | None,
    own_canonical: KnownCanonical | None,
    now: float,
    route: RouteSettings,
    settings: Settings,
) -> tuple[EntityOutcome, Sibling | None]:
    """The asked URL has no target, or was skipped only for its canonical. Returns the sibling concerned, too."""
    if not siblings:
        return "no-sibling", None
    current = registered and urls.document_id(registered.url)
    states = [(sibling, _state(sibling, now, route, settings)) for sibling in siblings]
    usable = [sibling for sibling, state in states if state == "fresh"]
    if not usable:
        if current and any(
            sibling.copy and sibling.copy.claims.canonical not in (None, current) for sibling in siblings
        ):
            return "moved", None
        unusable = [(_UNUSABLE[state], sibling) for sibling, state in states if state in _UNUSABLE]
        return max(unusable, key=lambda found: (found[0] == "stale", found[1].names_itself), default=("no-page", None))
    if len(usable) > 1 and not (usable := [one for one in usable if urls.document_id(one.key) == current]):
        return "ambiguous", None
    candidate = usable[0]
    assert candidate.copy
    confirmed_at, serve = max(candidate.copy.read_at, candidate.copy.check.canonical_at), settings.ingress.entity_serve
    if now - confirmed_at > serve.max_confirm_age:
        return "unconfirmed", candidate
    if (
        own_canonical
        and own_canonical.at >= confirmed_at
        and urls.document(own_canonical.url) != urls.document(candidate.key)
    ):
        return "moved", candidate
    if registered and registered.at >= confirmed_at and candidate.copy.claims.canonical not in (None, current):
        return "moved", candidate
    # A canonical with a query is foreign to the entity: it may be one variant's page.
    if not candidate.names_itself or "?" in candidate.key or "#" in candidate.key:
        return "not-self-canonical", candidate
    return "would-serve" if serve.dry_run else "served", candidate


def _state(sibling: Sibling, now: float, route: RouteSettings, settings: Settings) -> str:
    if sibling.copy is None:
        return "missing"
    state = freshness(sibling.copy, now, route, settings, sibling.invalidated)
    if state == "verified":
        return "stale" if now - sibling.copy.fresh_from > route.interval else "fresh"
    return state
