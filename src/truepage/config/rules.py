"""Declares the settings of one rule."""

import re
from typing import Annotated, Any, Literal, Self

import ada_url
from pydantic import BeforeValidator, Field, JsonValue, ValidationError, WrapValidator, model_validator
from pydantic_core.core_schema import ValidatorFunctionWrapHandler

from truepage.config.paths import ExtractPath, SlotPath
from truepage.config.section import Conflict, Section
from truepage.config.values import FieldName, Label, Origin, Pattern, Secret

Comparator = Literal["text", "path", "number", "priceSet", "names", "skus"]
Column = Literal["sku", "availability", "price", "currency"]
PriceUnit = Literal["major", "minor", "hundredths"]

CAPTURE = re.compile(r"\$([1-9])")
COMPARATORS: dict[str, tuple[Comparator, ...]] = {
    "canonical": ("path", "text"),
    "title": ("text",),
    "metaDescription": ("text",),
    "h1": ("text",),
    "breadcrumbs": ("names",),
    "product.name": ("text",),
    "product.brand": ("text",),
    "product.image": ("path", "text"),
    "product.rating.value": ("number",),
    "product.rating.count": ("number",),
    "product.offers": ("skus", "priceSet"),
}
"""The values that can be read from a page, each with the comparisons that suit it."""
_HAS_A_CEILING = "a slot with a ceiling hides its numbers, so it can't be compared; give the ceiling a slot of its own"


class RuleRequest(Section):
    url_template: str
    """The URL to call. `$1` to `$9` stand for the groups of `pathPattern`, escaped as URL components."""
    method: Annotated[Literal["GET", "POST"] | None, BeforeValidator(lambda name: name and str(name).upper())] = None
    """`GET` or `POST`. The default is `POST` if there is a body."""
    headers: dict[FieldName, Secret] = {}
    """Headers to send with the call. They are treated as secrets."""
    body: JsonValue = None
    """A body to send as JSON. `$1` to `$9` are filled in inside its strings."""

    @model_validator(mode="after")
    def _has_a_fixed_host(self) -> Self:
        host = re.match(r"https?://[^/?#\\]+", self.url_template)
        if host and CAPTURE.search(host[0]):
            raise Conflict("$1 to $9 may not be part of the host", "urlTemplate")
        if not host or not ada_url.check_url(self.url_template):
            raise Conflict("must be an http(s) URL, such as https://api.example.com/products/$1", "urlTemplate")
        if "@" in host[0]:
            raise Conflict("must not hold a password; send an Authorization header", "urlTemplate")
        return self


class StatusSignal(Section):
    status: int = Field(ge=200, le=599)
    """An HTTP status to treat as an answer instead of a failure. Some APIs say "sold out" with a 404."""
    contains: str | None = None
    """Limits this entry to replies whose body contains this text."""
    signal: str = Field(min_length=1)
    """A name for this state. A page is rendered again when it enters or leaves the state."""


class FieldCheck(Section):
    slot: str
    """The name or number of a value in `extract`."""
    fact: str
    """The value on the page to compare it with, such as `product.offers`."""
    compare: Comparator
    """How the two are compared."""
    tolerance: float = Field(0, ge=0)
    """The largest difference that still counts as equal, for `compare: number`."""
    name_key: str = "name"
    """The key that holds the name in a list of objects, for `compare: names`."""
    columns: tuple[Column | None, ...] = Field(("sku", "availability", "price"), alias="tuple")
    """Names each position of a tuple, for `compare: skus`. You can also name `currency`, or skip one with `null`."""

    @model_validator(mode="after")
    def _suits_its_fact(self) -> Self:
        if self.fact not in COMPARATORS:
            raise Conflict(f"`{self.fact}` is not a fact; the facts are {', '.join(COMPARATORS)}", "fact")
        if self.compare not in COMPARATORS[self.fact]:
            suited = " or ".join(COMPARATORS[self.fact])
            raise Conflict(f"`{self.compare}` can't compare `{self.fact}`; use {suited}", "compare")
        for option, alias, comparator in (
            ("tolerance", "tolerance", "number"),
            ("name_key", "nameKey", "names"),
            ("columns", "tuple", "skus"),
        ):
            if option in self.model_fields_set and self.compare != comparator:
                raise Conflict(f"applies only to `compare: {comparator}`", alias)
        named = [column for column in self.columns if column]
        if "sku" not in named or len(named) < 2 or len(set(named)) < len(named):
            raise Conflict("must name `sku` and something to compare, once each", "tuple")
        return self

    @property
    def compares_prices(self) -> bool:
        return self.compare == "priceSet" or (self.compare == "skus" and "price" in self.columns)


def _keep_the_error(written: object, validate: ValidatorFunctionWrapHandler) -> object:
    try:
        return validate(written)
    except ValidationError as error:
        return error


class RulePageCheck(Section):
    enabled: bool = True
    """Set to false to compare nothing with the page, and render it whenever a value from your API changes."""
    fields: tuple[Annotated[FieldCheck, WrapValidator(_keep_the_error)], ...] = ()
    """Each entry compares a value from your API with one on the page. A bad entry is dropped with a warning."""
    ignore_changes: tuple[str, ...] = ()
    """The values in `extract` whose changes the page doesn't show, such as a stock counter."""
    price_from: str | None = None
    """The value in `extract` that must be one of the page's prices. `mappingGuard` never turns off this comparison, or
    that of `availableFrom`."""
    available_from: str | None = None
    """The value in `extract` that says whether any offer is in stock."""
    price_unit: PriceUnit = "major"
    """The unit of your API's prices. $32.99 is 3299 in both `minor` and `hundredths`, but ¥500 is 500 and 50000."""

    @model_validator(mode="after")
    def _has_a_price_for_its_unit(self) -> Self:
        # A bad entry may be the one with the price, and it must stay a warning.
        priced = any(isinstance(entry, ValidationError) or entry.compares_prices for entry in self.fields)
        if self.price_unit != "major" and not priced and self.price_from is None:
            raise Conflict("applies only to `priceFrom`, `compare: priceSet`, or `skus` with a price", "priceUnit")
        return self


def _numbered(written: object) -> object:
    return {str(number): path for number, path in enumerate(written)} if isinstance(written, list) else written


class RuleSettings(Section):
    label: Label
    """The rule's name in output and metrics."""
    path_pattern: Pattern
    """The rule covers a URL whose path contains a match of this pattern. The first rule that matches applies."""
    site: Origin | None = None
    """Limits the rule to one of `sites`."""
    invalidate_scope: str | None = None
    """The scope to invalidate when the canary starts a sweep. It is `all` or a route's label. By default, none is."""
    source: Literal["request", "document"] = "request"
    """`request` calls your API. `document` reads the values from the page's own unrendered HTML."""
    request: RuleRequest | None = None
    extract: Annotated[dict[str, SlotPath], BeforeValidator(_numbered)] = {}
    """The paths of the values (slots) to read from the reply. A list numbers them from 0, and a map names them. Write
    `{path: product.stock, ceiling: 20}` to treat all numbers above 20 as the same value."""
    fail_when: ExtractPath | None = None
    """A reply counts as a failure if it has a value at this path, such as GraphQL's `errors`."""
    status_signals: tuple[StatusSignal, ...] = ()
    available_values: tuple[str, ...] = ()
    """The words that your API uses for "in stock". You can also write this under `pageCheck`."""
    unavailable_values: tuple[str, ...] = ()
    """The words that your API uses for "out of stock". You can also write this under `pageCheck`."""
    page_check: RulePageCheck = RulePageCheck()

    @model_validator(mode="before")
    @classmethod
    def _words_from_page_check(cls, written: Any) -> Any:
        if not isinstance(written, dict) or not isinstance(check := written.get("pageCheck"), dict):
            return written
        words = {
            key: check[key] for key in ("availableValues", "unavailableValues") if key in check.keys() - written.keys()
        }
        return written | words | {"pageCheck": {key: value for key, value in check.items() if key not in words}}

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        check = self.page_check
        for name, stated in (("request", self.request), ("extract", self.extract)):
            if self.source == "request" and not stated:
                raise Conflict("is required, unless the rule has `source: document`", name)
        if self.source == "document":
            mapped = check.fields or check.price_from or check.available_from
            given = {"request": self.request, "extract": self.extract, "failWhen": self.fail_when, "pageCheck": mapped}
            for name in filter(given.get, given):
                raise Conflict("has no use with `source: document`, which compares the page's own values", name)
        if self.request:
            wanted = max(map(int, CAPTURE.findall(f"{self.request.url_template} {self.request.body}")), default=0)
            if wanted > self.path_pattern.groups:
                advice = f"uses ${wanted}, but pathPattern has {self.path_pattern.groups} groups in (brackets)"
                raise Conflict(advice, "request")
        pair = {"priceFrom": check.price_from, "availableFrom": check.available_from}
        for name, slot in [*pair.items(), *(("ignoreChanges", slot) for slot in check.ignore_changes)]:
            if slot is not None and slot not in self.slots:
                raise Conflict(self._unknown_slot(slot), "pageCheck", name)
            if name in pair and slot is not None and self.extract[slot].ceiling is not None:
                raise Conflict(_HAS_A_CEILING, "pageCheck", name)
        return self

    @property
    def slots(self) -> dict[str, str]:
        """Maps each slot's name to the path under which its baseline is stored."""
        if self.source == "document":
            return {fact: fact for fact in COMPARATORS}
        return {slot: path.text for slot, path in self.extract.items()}

    def fault_of(self, entry: FieldCheck | ValidationError) -> ValidationError | Conflict | None:
        """Returns the reason for dropping this entry of `pageCheck.fields`, if there is one."""
        if isinstance(entry, ValidationError):
            return entry
        if entry.slot not in self.extract:
            return Conflict(self._unknown_slot(entry.slot), "slot")
        if self.extract[entry.slot].ceiling is not None:
            return Conflict(_HAS_A_CEILING, "slot")
        width = len(self.extract[entry.slot].columns)
        if entry.compare == "skus" and width and "sku" not in entry.columns[:width]:
            return Conflict(f"its slot's tuples have only {width} positions", "tuple")
        return None

    def _unknown_slot(self, slot: str) -> str:
        return f"there is no slot {slot}; the slots are {', '.join(self.slots)}"
