"""What the registry makes of a canonical that an observer reports."""

from collections.abc import Collection
from typing import Literal

from truepage.core import urls
from truepage.core.pages import Page
from truepage.core.probe.observations import Observation, value_of
from truepage.core.probe.rules import Rule
from truepage.core.routes import Address, Router
from truepage.core.value import Value

Observer = Literal["probe", "render", "check", "origin"]

MARK_OWED = -1.0
"""As `marked_at`: a dry run saw the move, and left the old copies to the next real report."""


class Entry(Value, frozen=True):
    """Its times are when the origin was asked, never when the answer was stored."""

    canonical: str
    observer: Observer
    first_read_at: float
    last_read_at: float
    marked_at: float = 0
    adopted_at: float = 0
    rehearsed_at: float = 0
    """When a dry run last counted it for adoption."""


def canonical_in(page: Page, rule: Rule, seen: Observation, disarmed: Collection[str]) -> object:
    """The value of the slot that is mapped to `canonical`, unless that field can't be trusted for this page."""
    held = page.target.held if page.target else ()
    for field in rule.fields:
        if field.fact == "canonical" and field.id not in disarmed and field.label not in held:
            rewritten = field.compare == "same" and not any(
                "canonical" in copy.vouched for copy in page.copies.values()
            )
            if not rewritten and (named := value_of(seen.values.get(field.path))) not in (None, ""):
                return named
    return None


def read(named: object, observed: Address, router: Router) -> Address | Literal["unreadable", "foreign"]:
    text = named.strip() if isinstance(named, str) else ""
    if not text.lower().startswith(("http://", "https://", "/")) or text.startswith(("//", "/\\")):
        return "unreadable"
    if text in (observed.key, observed.path) and not observed.has_query:
        return observed
    canonical = router.locate(text, observed.key)
    if isinstance(canonical, str):
        return "foreign" if canonical == "ignored-domain" else "unreadable"
    # Before the key is made, which may have dropped the query.
    has_query = "?" in text.partition("#")[0].rstrip("?") or canonical.has_query
    if has_query or observed.route.entity_of(canonical.site, canonical.path) != observed.entity:
        return "foreign"
    return canonical


def update(
    entry: Entry | None, canonical: str, observer: Observer, asked_at: float
) -> tuple[Literal["untracked", "new", "same", "older", "moved"], Entry | None]:
    if entry is None:
        return ("untracked", None) if observer == "origin" else ("new", Entry(canonical, observer, asked_at, asked_at))
    if urls.document(canonical) == urls.document(entry.canonical):
        return "same", entry.but(last_read_at=max(entry.last_read_at, asked_at))
    if asked_at <= entry.last_read_at:
        return "older", entry
    return "moved", entry.but(canonical=canonical, observer=observer, first_read_at=asked_at, last_read_at=asked_at)
