"""Finds the ways in which the samples' paths could hold an id, each as a `pathPattern`."""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote

_ANY = "[^/]+"
_MOST_TOKENS = 5
_MOST_CAPTURES = 3


class Shape(NamedTuple):
    """One way to read ids from the samples' paths."""

    pattern: str
    ids: list[tuple[str, ...]]
    """Each sample's captures, decoded."""
    slugs: str
    """The same pattern, but capturing what varies and is not an id."""


class _Piece(NamedTuple):
    """One segment: a slug, an id, or both."""

    pattern: str
    slugs: str


def plain_pattern(paths: Sequence[str]) -> str:
    columns = _columns(paths)
    if len({len(_segments(path)) for path in paths}) == 1:
        return _joined([_unnamed(column) for column in columns], "^", "/?$").pattern
    return _joined([_unnamed(column) for column in itertools.takewhile(_is_constant, columns)], "^", "/").pattern


def shapes(paths: Sequence[str], title_words: Collection[str] = ()) -> list[Shape]:
    """Puts the likeliest first. A word of the titles counts as part of a slug, even if every sample has it."""
    found = {}
    for _, piece in sorted(_candidates(paths, title_words), key=lambda ranked: ranked[0]):
        matches = [match for path in paths if (match := re.search(piece.pattern, path))]
        ids = [tuple(map(unquote, match.groups())) for match in matches]
        if len(ids) == len(paths) and len(set(ids)) > 1:
            found[piece.pattern] = Shape(piece.pattern, ids, piece.slugs)
    return list(found.values())


def with_slug(shape: Shape, path: str, slug: str) -> str | None:
    """Returns the path with the same ids and another slug, or None if it has no slug."""
    found = re.search(shape.slugs, path)
    if not found or not found.groups():
        return None
    for group in range(len(found.groups()), 0, -1):
        path = path[: found.start(group)] + slug + path[found.end(group) :]
    return path


def _candidates(paths: Sequence[str], words: Collection[str]) -> Iterator[tuple[tuple[int, int], _Piece]]:
    columns = _columns(paths)
    if len({len(_segments(path)) for path in paths}) == 1:
        yield from _choices(columns, words, "^", "/?$")
        return
    fixed = len(list(itertools.takewhile(_is_constant, columns)))
    head = _joined([_unnamed(column) for column in columns[:fixed]], "^", "").pattern
    for length in range(1, len(columns) - fixed + 1):
        yield from _choices(columns[: fixed + length], words, "^", "(?:/|$)")
        tail = list(zip(*(_segments(path)[-length:] for path in paths), strict=True))
        yield from _choices(tail, words, f"{head}(?:/[^/]+)*", "/?$")


def _choices(
    columns: Sequence[Sequence[str]], words: Collection[str], start: str, end: str
) -> Iterator[tuple[tuple[int, int], _Piece]]:
    varying = {place: list(_captures(column, words)) for place, column in enumerate(columns) if len(set(column)) > 1}
    for count in range(1, _MOST_CAPTURES + 1):
        for places in itertools.combinations(varying, count):
            # Beside another capture only the plainest readings are tried, or there would be thousands.
            options = [list(enumerate(varying[place][: None if count == 1 else 6 - count])) for place in places]
            for chosen in itertools.product(*options):
                pieces = [_unnamed(column) for column in columns]
                for place, (_, piece) in zip(places, chosen, strict=True):
                    pieces[place] = piece
                yield (count, sum(rank for rank, _ in chosen)), _joined(pieces, start, end)


def _captures(column: Sequence[str], words: Collection[str]) -> Iterator[_Piece]:
    """Yields the whole segment, then the segment without its fixed ends, then its last or first few tokens."""
    yield _Piece(f"({_ANY})", _ANY)
    ending = _shared(r"\.[a-z]{2,5}$", column)
    stems, end = [segment.removesuffix(ending) for segment in column], _literal(ending)
    if ending:
        yield _Piece(f"({_ANY}){end}", f"{_ANY}{end}")
    mark = _shared(r"^[A-Za-z]+(?:[-_.]|(?=\d))", stems)
    if mark and mark.rstrip("-_.").lower() not in words:
        yield _Piece(f"{_literal(mark)}({_ANY}){end}", f"{_literal(mark)}{_ANY}{end}")
    for gap in "-_.,~":
        if not all(gap in stem for stem in stems):
            continue
        apart, token = _literal(gap), f"[^/{gap}]+"
        letters = _shared(rf"(?<={apart})(?:[A-Za-z]{{1,4}}|[a-z]{apart})(?=\d+$)", stems)
        if all(re.search(rf"{apart}{_literal(letters)}\d+$", stem) for stem in stems):
            mark = apart + _literal(letters)
            yield _Piece(rf"{_ANY}{mark}(\d+){end}", rf"({_ANY}){mark}\d+{end}")
        for more in range(min(_MOST_TOKENS, *(stem.count(gap) for stem in stems))):
            tokens = token + f"(?:{apart}{token}){{{more}}}" * bool(more)
            yield _Piece(f"{_ANY}{apart}({tokens}){end}", f"({_ANY}){apart}{tokens}{end}")
            tokens = r"\d+" if not more and all(stem.partition(gap)[0].isdecimal() for stem in stems) else tokens
            yield _Piece(f"({tokens}){apart}{_ANY}{end}", f"{tokens}{apart}({_ANY}){end}")


def _shared(pattern: str, texts: Sequence[str]) -> str:
    found = {match[0] if (match := re.search(pattern, text)) else "" for text in texts}
    return found.pop() if len(found) == 1 else ""


def _segments(path: str) -> list[str]:
    return path.removesuffix("/").split("/")[1:]


def _columns(paths: Sequence[str]) -> list[tuple[str, ...]]:
    return list(zip(*map(_segments, paths), strict=False))


def _is_constant(column: Sequence[str]) -> bool:
    return len(set(column)) == 1


def _unnamed(column: Sequence[str]) -> _Piece:
    return _Piece(_literal(column[0]), _literal(column[0])) if _is_constant(column) else _Piece(_ANY, f"({_ANY})")


def _joined(pieces: Sequence[_Piece], start: str, end: str) -> _Piece:
    return _Piece(*(start + "".join(f"/{piece[side]}" for piece in pieces) + end for side in (0, 1)))


def _literal(text: str) -> str:
    return re.escape(text).replace(r"\-", "-")
