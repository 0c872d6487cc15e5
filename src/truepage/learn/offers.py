"""Searches for prices and stock: by SKU where the page names SKUs, and otherwise as a whole."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from truepage.checking.rules.comparators import any_in_stock
from truepage.config.rules import Column, PriceUnit
from truepage.extract.record import Offer
from truepage.learn import names
from truepage.learn.replies import Replies, Slot, distinct, last_name, leaves
from truepage.model.routes import Field, stock_word

FACT = "product.offers"
_BEYOND_CHANCE = 3
_MOST_WORDS = 6
_UNITS: tuple[PriceUnit, ...] = ("major", "hundredths", "minor")
"""Of two that agree, the earlier is taken. Unlike `minor`, `hundredths` also reads a page that names no currency."""
_ANY_IN_STOCK = Field("", "", "", FACT, "inStock")


def offer_slots(replies: Replies) -> list[Slot]:
    stating = replies.stating(FACT)
    tables = [field for rows, sku in _sku_columns(replies, stating) if (field := _table(replies, rows, sku))]
    table = min(tables, key=lambda field: (-len(field.columns), field.path.count("[0]")), default=None)
    found = []
    if table:
        compared = " and ".join(map(str, table.columns[1:]))
        skus = sum(bool(offer.sku) for page in stating.values() for offer in page)
        found.append(Slot(table.path, f"{compared} of {skus} SKUs agree on {len(stating)} pages", table))
    if not (table and "price" in table.columns):
        found += _price_set(replies)
    if not (table and "availability" in table.columns):
        found += _any_in_stock(replies)
    return found


def stock_states(replies: Replies) -> dict[int, bool]:
    return {page: state for page, listed in replies.stating(FACT).items() if (state := in_stock(listed)) is not None}


def in_stock(page: Sequence[Offer]) -> bool | None:
    return any_in_stock(_ANY_IN_STOCK, page, True)


def _sku_columns(replies: Replies, stating: dict[int, Any]) -> Iterator[tuple[str, str]]:
    shown = {page: {offer.sku for offer in listed if offer.sku} for page, listed in stating.items()}
    for path, values in replies.paths.items() if any(shown.values()) else ():
        rows, _, column = path.rpartition("[*].")
        lists_them = (skus <= {str(sku).strip() for sku in leaves(values[page])} for page, skus in shown.items())
        if "[*]." in path and "[" not in column and all(lists_them):
            yield f"{rows}[*].", column


def _table(replies: Replies, rows: str, sku: str) -> Field | None:
    stating = replies.stating(FACT)
    columns = [path.removeprefix(rows) for path in replies.paths if path.startswith(rows)]
    columns = [column for column in columns if "[" not in column and column != sku]

    def proved(column: str, role: Column, pages: dict[int, Any], **options: Any) -> bool:
        field = Field("", "", "", FACT, "skus", columns=("sku", role), **options)
        values = replies.at(f"{rows}{{{sku},{column}}}")
        return values is not None and replies.proves(field, values, pages)

    chosen: dict[Column, str] = {"sku": sku}
    stock_words: dict[str, bool] = {}
    states = {
        page: known
        for page, listed in stating.items()
        if (known := {offer.sku: state for offer in listed if offer.sku and (state := in_stock([offer])) is not None})
    }
    both = distinct(state for known in states.values() for state in known.values()) > 1
    for column in sorted(columns, key=lambda column: not names.words(column) & names.STOCK):
        named = bool(names.words(column) & names.STOCK)
        words = _own_words(replies.at(f"{rows}{{{sku},{column}}}") or [], states)
        # A flag that is always true agrees with any shop that has everything in stock.
        is_stock = named or (both and "status" in names.words(column))
        is_text = all(isinstance(value, str) for value in leaves(replies.paths[rows + column]))
        if (named or is_text or _is_beyond_chance(states)) and proved(column, "availability", states):
            chosen["availability"] = column
        elif is_stock and words and (both or is_text) and proved(column, "availability", states, stock_words=words):
            chosen["availability"], stock_words = column, words
        if "availability" in chosen:
            break
    priced = {page: listed for page, listed in _priced(replies).items() if any(offer.sku for offer in listed)}
    price_unit: PriceUnit = "major"
    for column, unit in itertools.product(sorted(columns, key=_price_rank), _UNITS):
        if _may_be_the_price(replies, rows + column, column) and proved(column, "price", priced, price_unit=unit):
            chosen["price"], price_unit = column, unit
            break
    path = f"{rows}{{{','.join(chosen.values())}}}"
    field = Field("", "", path, FACT, "skus", columns=tuple(chosen), stock_words=stock_words, price_unit=price_unit)
    return field if len(chosen) > 1 else None


def _is_beyond_chance(states: dict[int, dict[str, bool]]) -> bool:
    """Whether matching the pattern of stock is more than luck."""
    seen = [state for known in states.values() for state in known.values()]
    return min(seen.count(True), seen.count(False)) >= _BEYOND_CHANCE


def _own_words(tables: list[Any], states: dict[int, dict[str, bool]]) -> dict[str, bool]:
    """Returns the endpoint's words for stock, with what each means on the pages. A quantity is not a word."""
    words = {}
    for page, known in states.items() if tables else ():
        for sku, word in _pairs(tables[page]):
            if str(sku) in known:
                if not isinstance(word, str | bool) or not stock_word(str(word)).isalpha():
                    return {}
                words[stock_word(str(word))] = known[str(sku)]
    return words if len(words) <= _MOST_WORDS else {}


def _pairs(table: Any) -> Iterator[list[Any]]:
    if isinstance(table, list) and any(isinstance(item, list) for item in table):
        for item in table:
            yield from _pairs(item)
    elif isinstance(table, list) and len(table) == 2:
        yield table


def _priced(replies: Replies) -> dict[int, list[Offer]]:
    pages = {page: [offer for offer in listed if offer.price] for page, listed in replies.stating(FACT).items()}
    return {page: listed for page, listed in pages.items() if listed}


def _may_be_the_price(replies: Replies, path: str, name: str) -> bool:
    """A list price agrees until the first sale."""
    words, values = names.words(name), replies.paths[path]
    if words & names.NOT_PAID or replies.is_an_id(path, values):
        return False
    return bool(words & names.PRICE) or distinct(leaves(values)) >= _BEYOND_CHANCE


def _price_rank(name: str) -> tuple[bool, bool]:
    return not names.words(name) & names.PRICE, not names.words(name) & names.PAID


def _price_set(replies: Replies) -> list[Slot]:
    prices = {page: {offer.price for offer in listed} for page, listed in _priced(replies).items()}
    several = any(len(listed) > 1 for listed in prices.values())
    proved = [
        field
        for path, values in replies.paths.items()
        if _may_be_the_price(replies, path, ".".join(path.split(".")[-3:]))
        for unit in _UNITS
        if replies.proves(field := Field("", "", path, FACT, "priceSet", price_unit=unit), values, prices)
    ]
    if not proved:
        return []

    def rank(field: Field) -> tuple[object, ...]:
        path, unit = field.path, _UNITS.index(field.price_unit)
        return several and "[*]" not in path, *_price_rank(path), path.count("["), "[*]" not in path, unit

    best = min(proved, key=rank)
    return [Slot(best.path, f"agrees with the prices on {len(prices)} pages", best)]


def _any_in_stock(replies: Replies) -> list[Slot]:
    """This comparison is never turned off for a wrong mapping, so the samples must show both states."""
    states = stock_states(replies)
    for path in sorted(replies.paths, key=lambda path: (path.count("[0]"), path.count("["))):
        named = names.words(last_name(path)) & names.STOCK
        if named and distinct(states.values()) > 1 and replies.proves(_ANY_IN_STOCK, replies.paths[path], states):
            evidence = f"agrees on {len(states)} pages, both in stock and sold out"
            return [Slot(path, evidence, replace(_ANY_IN_STOCK, path=path))]
    return []
