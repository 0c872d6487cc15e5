"""Turns the requests that each page made into templates that would make them from the page's URL alone."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, unquote_plus

from truepage.checking.inputs.parts import DataRequest, Parts, Place, origin_of, taken_apart
from truepage.config.rules import CAPTURE
from truepage.learn.patterns import Shape

_UNEXPLAINED: Any = object()
_WOULD_BE_FILLED_IN = re.compile(r"\$[1-9{]|\ue000")
_MOST_OCCURRENCES = 6

Ids = Sequence[tuple[str, ...]]


class Endpoint(NamedTuple):
    shape: Shape
    method: str
    origin: str
    parts: Parts

    @property
    def path(self) -> str:
        return "".join(f"/{value}" for place, value in self.parts.items() if place.within == "path")

    @property
    def label(self) -> str:
        return f"{self.method} {self.origin}{self.path}"

    def without(self, place: Place) -> "Endpoint":
        return self._replace(parts={kept: value for kept, value in self.parts.items() if kept != place})


def endpoints(requests: Sequence[Sequence[DataRequest]], shapes: Sequence[Shape]) -> list[Endpoint]:
    """Returns the endpoints that every page called with its own id. Anything else that varies is left out."""
    pages = [[(_kind(request, parts := taken_apart(request)), parts) for request in made] for made in requests]
    found: list[Endpoint] = []
    for kind, parts in pages[0]:
        alike = [[other for its_kind, other in page if its_kind == kind] for page in pages[1:]]
        if not all(alike):
            continue
        candidates = [
            Endpoint(shape, kind[0], kind[1], template)
            for shape in shapes
            if (template := _template(parts, alike, shape.ids))
        ]
        if candidates and (best := max(candidates, key=lambda one: len(one.parts))) not in found:
            found.append(best)
    return found


def _kind(request: DataRequest, parts: Parts) -> tuple[str, str, int]:
    return request.method, origin_of(request), sum(place.within == "path" for place in parts)


def _template(first: Parts, alike: Sequence[Sequence[Parts]], ids: Ids) -> Parts | None:
    written = " ".join(_text(place, value) for place, value in first.items())
    if not all(capture in written for capture in ids[0]):
        return None

    def likeness(other: Parts, its_ids: tuple[str, ...]) -> tuple[int, int]:
        shared = _common([first, other], [ids[0], its_ids])
        return sum(place.within == "path" for place in shared), len(shared)

    chosen = [max(page, key=lambda other: likeness(other, own)) for page, own in zip(alike, ids[1:], strict=True)]
    template = _common([first, *chosen], ids)
    used = {number for value in template.values() for number in CAPTURE.findall(str(value))}
    if len(used) < len(ids[0]) or any(place.within == "path" and place not in template for place in first):
        return None
    return _with_numbers_inlined(template, first)


def _common(requests: Sequence[Parts], ids: Ids) -> Parts:
    shared = [place for place in requests[0] if all(place in parts for parts in requests)]
    explained = {place: _explain(place, [parts[place] for parts in requests], ids) for place in shared}
    return {place: value for place, value in explained.items() if value is not _UNEXPLAINED}


def _explain(place: Place, values: Sequence[object], ids: Ids) -> object:
    if _WOULD_BE_FILLED_IN.search(f"{place.steps} {values[0]}"):
        return _UNEXPLAINED
    if all(value == values[0] for value in values):
        return values[0]
    texts = [_text(place, value) for value in values]
    for template in _marked(texts[0], ids[0]) if place.within != "header" else ():
        if all(_filled(template, own) == text for text, own in zip(texts, ids, strict=True)):
            return template if place.within == "body" else quote(template, safe="$,:")
    return _UNEXPLAINED


def _marked(text: str, captures: tuple[str, ...]) -> Iterator[str]:
    """Yields every way to replace occurrences with captures. In `v1-1`, perhaps only the second 1 is the id."""
    spans = sorted(
        (found.start(), found.start() + len(capture), number)
        for number, capture in enumerate(captures, 1)
        for found in re.finditer(f"(?={re.escape(capture)})", text)
    )[-_MOST_OCCURRENCES:]
    for count in range(1, len(spans) + 1):
        for chosen in itertools.combinations(spans, count):
            if all(left[1] <= right[0] for left, right in itertools.pairwise(chosen)):
                template = text
                for start, end, number in reversed(chosen):
                    template = f"{template[:start]}${number}{template[end:]}"
                yield template


def _filled(template: str, captures: tuple[str, ...]) -> str:
    return CAPTURE.sub(lambda mark: captures[int(mark[1]) - 1] if int(mark[1]) <= len(captures) else "", template)


def _text(place: Place, value: object) -> str:
    return {"path": unquote, "query": unquote_plus}.get(place.within, str)(str(value))


def _with_numbers_inlined(template: Parts, first: Parts) -> Parts:
    """A capture is sent as a string, which GraphQL refuses for an `Int`; so it goes in the query's text."""
    query = Place("body", ("query",))
    for place, value in list(template.items()):
        if place.steps == ("variables", place.name) and type(first[place]) is int and isinstance(value, str):
            variable = rf"\${re.escape(place.name)}\b"
            text, declared = re.subn(rf"{variable}\s*:\s*Int\b!?\s*,?\s*", "", str(template.get(query)))
            if declared:
                template[query] = re.sub(variable, value, re.sub(r"\(\s*\)", "", text))
                del template[place]
    return template
