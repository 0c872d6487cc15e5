"""Decides whether a request is safe to send again, now and in every later check."""

import re
from functools import lru_cache
from urllib.parse import unquote_plus

from truepage.checking.inputs.parts import Parts


@lru_cache(1024)
def words(name: str) -> frozenset[str]:
    """`product.listPrice` has the words product, list and price."""
    return frozenset(word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name))


def any_of(text: str) -> frozenset[str]:
    return frozenset(text.split())


ACTS = any_of(
    "cart basket checkout order orders wishlist favorite favourite add create update delete remove set save put "
    "submit send subscribe reserve hold buy like vote increment mark record register login logout mutation "
    "track tracking tracker event events collect log logs beacon analytics telemetry metrics pixel ping "
    "impression impressions pageview viewed views visit hit seen unsubscribe confirm verify signout counter rum"
)
_READS = any_of("get fetch find lookup search query read load detail details")
_NAMES_AN_ACTION = any_of("action event op operation operationname method type cmd command do")
_GRAPHQL = re.compile(r"\s*(?:query\b|fragment\b|\{)")
_COMMENT = re.compile(r"#[^\n]*")
_FIRST_FIELD = re.compile(r"(?:^\s*|\bquery\b\s*(\w{0,100}+)[^{]{0,2000}+)\{\s*(\w+)(?:\s*:\s*(\w+))?")


def is_a_read(method: str, path: str, parts: Parts) -> bool:
    """A GET is a read unless it is named like an action. A POST must be a GraphQL query or be named like a read."""
    values = [
        (place, unquote_plus(str(value)) if place.within == "query" else str(value))
        for place, value in parts.items()
        if place.within in ("query", "body")
    ]
    queries = [value for place, value in values if place.name == "query" and "{" in value]
    actions = [value for place, value in values if place.name.lower() in _NAMES_AN_ACTION]
    actions += [" ".join(names) for query in queries for names in _FIRST_FIELD.findall(query)]
    named = words(" ".join([path, *actions]))
    keys = words(" ".join(place.name for place, _ in values if len(place.steps) == 1 or place.within == "query"))
    if named & ACTS or keys & {"add", "event", "events"} or not all(map(_only_queries, queries)):
        return False
    if method == "GET":
        return True
    calls = {place.steps[0] if isinstance(place.steps[0], int) else 0 for place, _ in values if place.within == "body"}
    if queries or len(calls) != 1:  # In a batch, each call needs a query of its own.
        return 0 < len(calls) <= len(queries)
    # `/notifications/read` marks them as read.
    return bool(named & _READS) and not path.endswith(("/read", "/history"))


def _only_queries(text: str) -> bool:
    return bool(_GRAPHQL.match(_COMMENT.sub("", text))) and not re.search(r"\b(?:mutation|subscription)\b", text)
