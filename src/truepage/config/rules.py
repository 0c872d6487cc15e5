"""The settings of one probe rule."""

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
"""Every fact, with the comparators that suit it."""
_HAS_A_CEILING = "a slot with a ceiling hides its numbers, so it can't be compared; give the ceiling a slot of its own"


class Request(Section):
    url_template: str
    """The endpoint. `$1` to `$9` are the captures of `pathPattern`, escaped as URL components."""
    method: Annotated[Literal["GET", "POST"] | None, BeforeValidator(lambda name: name and str(name).upper())] = None
    """`GET` or `POST`. Unset, POST if there is a body."""
    headers: dict[FieldName, Secret] = {}
    """Sent with the call, and treated as secrets."""
    body: JsonValue = None
    """Sent as JSON, with the captures filled into its strings."""

    @model_validator(mode="after")
    def _has_a_fixed_host(self) -> Self:
        host = re.match(r"https?://[^/?#\\]+", self.url_template)
        if host and CAPTURE.search(host[0]):
            raise Conflict("a capture may not be part of the host", "urlTemplate")
        if not host or not ada_url.check_url(self.url_template):
            raise Conflict("must be an http(s) URL, such as https://api.example.com/products/$1", "urlTemplate")
        if "@" in host[0]:
            raise Conflict("must not hold a password; send an Authorization header", "urlTemplate")
        return self


class StatusSignal(Section):
    status: int = Field(ge=200, le=599)
    """A status that is an answer, not a failure: some APIs say "sold out" with a 404."""
    contains: str | None = None
    """Only when the reply's body holds this text."""
    signal: str = Field(min_length=1)
    """A name for that state. Moving to or from it triggers a render."""


class FieldCheck(Section):
    slot: str
    """A number or name from `extract`."""
    fact: str
    """What the page claims, such as `product.offers`."""
    compare: Comparator
    """How the two are compared."""
    tolerance: float = Field(0, ge=0)
    """For `number`: the largest difference that still agrees."""
    name_key: str = "name"
    """For `names`: the key that holds the name, where the list holds objects."""
    columns: tuple[Column | None, ...] = Field(("sku", "availability", "price"), alias="tuple")
    """For `skus`: what each position of a tuple holds, `currency` being one more choice. `null` skips one."""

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


class PageCheck(Section):
    enabled: bool = True
    """Off, any change of any slot triggers a render."""
    fields: tuple[Annotated[FieldCheck, WrapValidator(_keep_the_error)], ...] = ()
    """Slots to compare with the page's facts. A bad entry is dropped with a warning."""
    ignore_changes: tuple[str, ...] = ()
    """Slots whose changes the page doesn't show, such as a stock counter."""
    price_from: str | None = None
    """A slot whose price is among the page's. With `availableFrom` it is the claim pair, which is never disarmed."""
    available_from: str | None = None
    """A slot that says whether any offer is in stock."""
    price_unit: PriceUnit = "major"
    """The unit of the endpoint's prices. $32.99 is 3299 in `minor` and `hundredths`; ¥500 is 500 and 50000."""

    @model_validator(mode="after")
    def _has_a_price_for_its_unit(self) -> Self:
        # A bad entry may be the one with the price, and it must stay a warning.
        priced = any(isinstance(entry, ValidationError) or entry.compares_prices for entry in self.fields)
        if self.price_unit != "major" and not priced and self.price_from is None:
            raise Conflict("applies only to `priceFrom`, `compare: priceSet`, or `skus` with a price", "priceUnit")
        return self


def _numbered(written: object) -> object:
    return {str(number): path for number, path in enumerate(written)} if isinstance(written, list) else written


class Rule(Section):
    label: Label
    """The rule's name in records and metrics."""
    path_pattern: Pattern
    """Searched for in the URL's path. The first rule that matches owns the URL."""
    site: Origin | None = None
    """Limits the rule to one of `sites`."""
    invalidate_scope: str | None = None
    """What the canary invalidates when it trips: `all` or a route's label. It starts a sweep either way."""
    source: Literal["request", "document"] = "request"
    """Call an endpoint, or read the record of the page's own HTML."""
    request: Request | None = None
    extract: Annotated[dict[str, SlotPath], BeforeValidator(_numbered)] = {}
    """Paths into the reply, each filling a slot: a list numbers the slots from 0, and a map names them.
    Written as `{path: product.stock, ceiling: 20}`, a slot takes all numbers above the ceiling for one value."""
    fail_when: ExtractPath | None = None
    """A reply with a value at this path is a failure, as with GraphQL's `errors`."""
    status_signals: tuple[StatusSignal, ...] = ()
    available_values: tuple[str, ...] = ()
    """The endpoint's own words for in stock. May also be written under `pageCheck`."""
    unavailable_values: tuple[str, ...] = ()
    """Its words for out of stock, likewise."""
    page_check: PageCheck = PageCheck()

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
    def _is_whole(self) -> Self:
        check = self.page_check
        for name, stated in (("request", self.request), ("extract", self.extract)):
            if self.source == "request" and not stated:
                raise Conflict("is required, unless the rule has `source: document`", name)
        if self.source == "document":
            mapping = {"request": self.request, "extract": self.extract, "failWhen": self.fail_when}
            mapping["pageCheck"] = check.fields or check.price_from or check.available_from  # type: ignore[assignment]
            for name in filter(mapping.get, mapping):
                raise Conflict("has no use with `source: document`, whose facts are already mapped", name)
        if self.request:
            wanted = max(map(int, CAPTURE.findall(f"{self.request.url_template} {self.request.body}")), default=0)
            if wanted > self.path_pattern.groups:
                advice = f"uses ${wanted}, but pathPattern has {self.path_pattern.groups} groups in (brackets)"
                raise Conflict(advice, "request")
        pair = {"priceFrom": check.price_from, "availableFrom": check.available_from}
        for name, slot in [*pair.items(), *(("ignoreChanges", slot) for slot in check.ignore_changes)]:
            if slot is not None and slot not in self.slots:
                raise Conflict(self._no_such(slot), "pageCheck", name)
            if name in pair and slot is not None and self.extract[slot].ceiling is not None:
                raise Conflict(_HAS_A_CEILING, "pageCheck", name)
        return self

    @property
    def slots(self) -> dict[str, str]:
        """Each slot's name, with the path that its baseline is kept by."""
        if self.source == "document":
            return {fact: fact for fact in COMPARATORS}
        return {slot: path.text for slot, path in self.extract.items()}

    def fault_of(self, entry: FieldCheck | ValidationError) -> ValidationError | Conflict | None:
        """Why this entry of `pageCheck.fields` is dropped, if it is."""
        if isinstance(entry, ValidationError):
            return entry
        if entry.slot not in self.extract:
            return Conflict(self._no_such(entry.slot), "slot")
        if self.extract[entry.slot].ceiling is not None:
            return Conflict(_HAS_A_CEILING, "slot")
        width = len(self.extract[entry.slot].columns)
        if entry.compare == "skus" and width and "sku" not in entry.columns[:width]:
            return Conflict(f"its slot's tuples have only {width} positions", "tuple")
        return None

    def _no_such(self, slot: str) -> str:
        return f"there is no slot {slot}; the slots are {', '.join(self.slots)}"
