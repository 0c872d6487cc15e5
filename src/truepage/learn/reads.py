"""Decides whether a request is safe to send again, now and in every later check."""

import re
from urllib.parse import unquote_plus

from truepage.learn.endpoints import Endpoint
from truepage.learn.names import any_of, words

_ACTS = any_of(
    "cart basket checkout order orders wishlist favorite favourite add create update delete remove set save put "
    "submit send subscribe reserve hold buy like vote increment mark record register login logout mutation "
    "track tracking tracker event events collect log logs beacon analytics telemetry metrics pixel ping "
    "impression impressions pageview viewed views visit hit seen"
)
_READS = any_of("get fetch find lookup search query read load detail details")
_NAMES_AN_ACTION = any_of("action event op operation operationname method type cmd command do")
_GRAPHQL = re.compile(r"\s*(?:query\b|fragment\b|\{)")
_COMMENT = re.compile(r"#[^\n]*")
_FIRST_FIELD = re.compile(r"(?:^\s*|\bquery\b\s*(\w*)[^{]*)\{\s*(\w+)(?:\s*:\s*(\w+))?")


def is_a_read(endpoint: Endpoint) -> bool:
    """A GET is a read unless it is named like an action. A POST must be a GraphQL query or be named like a read."""
    values = [
        (place, unquote_plus(str(value)) if place.within == "query" else str(value))
        for place, value in endpoint.parts.items()
        if place.within in ("query", "body")
    ]
    queries = [value for place, value in values if place.name == "query" and "{" in value]
    actions = [value for place, value in values if place.name.lower() in _NAMES_AN_ACTION]
    actions += [" ".join(names) for query in queries for names in _FIRST_FIELD.findall(query)]
    named = words(" ".join([endpoint.path, *actions]))
    keys = words(" ".join(place.name for place, _ in values if len(place.steps) == 1 or place.within == "query"))
    if named & _ACTS or keys & {"add", "event", "events"} or not all(map(_only_queries, queries)):
        return False
    if endpoint.method == "GET":
        return True
    calls = {place.steps[0] if isinstance(place.steps[0], int) else 0 for place, _ in values if place.within == "body"}
    if queries or len(calls) != 1:  # In a batch, each call needs a query of its own.
        return 0 < len(calls) <= len(queries)
    return bool(named & _READS)


def _only_queries(text: str) -> bool:
    return bool(_GRAPHQL.match(_COMMENT.sub("", text))) and not re.search(r"\b(?:mutation|subscription)\b", text)
