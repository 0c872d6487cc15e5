"""Decides what a reported canonical URL means for its entity."""

from typing import Literal

from truepage.model import urls
from truepage.model.routes import Address, Router
from truepage.model.structs import Frozen, replace

Observer = Literal["probe", "render", "check", "origin"]
MARK_PENDING = -1.0
"""As `marked_at`, this says that a dry run saw the move and left the old copies for the next real report to mark."""


class Entity(Frozen, frozen=True):
    """Its times say when the origin was asked, never when the answer was stored."""

    canonical: str
    observer: Observer
    first_read_at: float
    last_read_at: float
    marked_at: float = 0
    adopted_at: float = 0
    rehearsed_at: float = 0
    """When a dry run last counted it for adoption."""


def read(named: object, observed: Address, router: Router) -> Address | Literal["unreadable", "foreign"]:
    text = named.strip() if isinstance(named, str) else ""
    if not text.lower().startswith(("http://", "https://", "/")) or text.startswith(("//", "/\\")):
        return "unreadable"
    if text in (observed.key, observed.path) and not observed.has_query:
        return observed
    canonical = router.locate(text, observed.key)
    if isinstance(canonical, str):
        return "foreign" if canonical == "ignored-domain" else "unreadable"
    # The text is looked at too, since normalising it may have dropped the query.
    has_query = "?" in text.partition("#")[0].rstrip("?") or canonical.has_query
    if has_query or observed.route.entity_of(canonical.site, canonical.path) != observed.entity:
        return "foreign"
    return canonical


def update(
    entity: Entity | None, canonical: str, observer: Observer, asked_at: float
) -> tuple[Literal["untracked", "new", "same", "older", "moved"], Entity | None]:
    if entity is None:
        return ("untracked", None) if observer == "origin" else ("new", Entity(canonical, observer, asked_at, asked_at))
    if urls.document(canonical) == urls.document(entity.canonical):
        return "same", replace(entity, last_read_at=max(entity.last_read_at, asked_at))
    if asked_at <= entity.last_read_at:
        return "older", entity
    moved = replace(entity, canonical=canonical, observer=observer, first_read_at=asked_at, last_read_at=asked_at)
    return "moved", moved
