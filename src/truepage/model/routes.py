"""Finds what the settings say about a URL: its normalised key, its site, its route and its rule."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import msgspec

from truepage.config import rules as declared
from truepage.config.settings import DEFAULT_ROUTE, Route, Settings
from truepage.model import urls

CLAIM = "claim"
_NO_PART_OF_A_WORD = re.compile(r"^(?:https?://(?:www\.)?schema\.org/|schema:)|[\s_-]")


@dataclass(frozen=True, slots=True)
class RouteSettings:
    """A route's settings with the general ones filled in."""

    label: str
    passthrough: bool
    renders_on_miss: bool
    interval: float
    query_params: frozenset[str] | None
    locale: str
    timezone: str
    cookies: dict[str, str]
    entity_prefix: re.Pattern[str] | None
    serves_entities: bool
    keeps_raw: bool
    keeps_negative: bool

    def entity_of(self, site: str, path: str) -> str | None:
        """Returns the id of the product behind a path."""
        if not (found := self.entity_prefix and self.entity_prefix.search(path)):
            return None
        parts = [self.label, *found.groups("")] if found.re.groups else [found[0]]
        return urls.digest(urls.document("\n".join([site, *parts])))


class Field(msgspec.Struct, frozen=True):
    """A slot, and the fact that it is compared with."""

    label: str
    slot: str
    path: str
    fact: str
    compare: declared.Comparator | Literal["inStock", "same"]
    tolerance: float = 0
    name_key: str = "name"
    columns: tuple[declared.Column | None, ...] = ()
    stock_words: dict[str, bool] = {}
    price_unit: declared.PriceUnit = "major"
    id: str = ""
    """This changes when the mapping is edited, and not when slots are only reordered."""


@dataclass(frozen=True)
class Rule:
    written: declared.RuleSettings
    label: str
    slots: dict[str, str]
    ignored: frozenset[str]
    fields: tuple[Field, ...]
    headers: dict[str, str]
    fingerprint: str


class Address(msgspec.Struct, frozen=True, gc=False):
    key: str
    id: str
    site: str
    path: str
    route: RouteSettings

    @property
    def entity(self) -> str | None:
        return self.route.entity_of(self.site, self.path)

    @property
    def has_query(self) -> bool:
        return len(self.key) > len(self.site) + len(self.path)


BadUrl = Literal["url-invalid", "url-too-long", "ignored-domain"]

WHY_BAD: dict[BadUrl, str] = {
    "url-invalid": "not an http(s) URL",
    "url-too-long": f"longer than the limit of {urls.MAX_URL_BYTES} bytes",
    "ignored-domain": "its origin (scheme, host and port) is not in `sites`",
}


class Router:
    """The settings, arranged for looking URLs up."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        fallback = Route.model_construct(label=DEFAULT_ROUTE, path_pattern=re.compile(""))
        routes = [*settings.ingress.routes, fallback]
        self.routes = {route.label: _route_settings(route, settings) for route in routes}
        self._by_site = {
            site: [(route.path_pattern, self.routes[route.label]) for route in routes if route.site in (None, site)]
            for site in settings.sites
        }
        self.rules = (
            [compile_rule(rule) for rule in settings.change_probe.rules] if settings.change_probe.enabled else []
        )
        self.endpoints = {
            self.endpoint_of(rule, site): rule
            for rule in self.rules
            for site in settings.sites
            if rule.written.site in (None, site)
        }
        self.checks_inputs = settings.change_probe.enabled and settings.change_probe.inputs.enabled
        self.checks = bool(self.rules) or self.checks_inputs
        self.input_endpoints = {f"inputs of {site}": site for site in settings.sites if self.checks_inputs}
        """A pass treats the pages of a site that have no rule as it does those of one endpoint."""
        self.hosts = {
            self.endpoint_of(rule, site): url.origin
            for rule in self.rules
            for site in settings.sites
            if (url := urls.parse(rule.written.request.url_template if rule.written.request else f"{site}/"))
        }
        """The origin that each endpoint is on."""

    def locate(self, text: str, base: str | None = None) -> Address | BadUrl:
        if len(text) > urls.MAX_URL_BYTES:
            return "url-too-long"
        url = urls.parse(text, base)
        if url is None:
            return "url-invalid"
        for pattern, route in self._by_site.get(url.origin, ()):
            if pattern.search(url.path):
                key = str(urls.with_hashbang(url).keeping(route.query_params) if url.query else url)
                if len(key) > urls.MAX_URL_BYTES:
                    return "url-too-long"
                return Address(key, urls.digest(key), url.origin, url.path, route)
        return "ignored-domain"

    def rule_for(self, address: Address) -> Rule | None:
        for rule in self.rules:
            if rule.written.site in (None, address.site) and rule.written.path_pattern.search(address.path):
                return rule
        return None

    def endpoint_of(self, rule: Rule, site: str) -> str:
        """Names what a rule calls for the site's pages. Each endpoint has its own back-off and its own batches."""
        return rule.label if rule.written.request else f"{rule.label} {site}"

    def canonical_key(self, canonical: str | None) -> str | None:
        """Normalises the canonical URL that a page names, if it is on one of the sites."""
        located = self.locate(canonical) if canonical else None
        return located.key if isinstance(located, Address) else canonical or None

    def stored_at(self, key: str) -> Address | None:
        """Returns the address of a stored key, unless the settings no longer have a place for it."""
        address = self.locate(key)
        return (
            address if isinstance(address, Address) and address.key == key and not address.route.passthrough else None
        )


CurrentRouter = Callable[[], Router]
"""Returns the router now in force, which a reload replaces."""


def _route_settings(route: Route, settings: Settings) -> RouteSettings:
    cookies = settings.render.cookies if route.cookies is None else route.cookies
    return RouteSettings(
        label=route.label,
        passthrough=route.mode == "passthrough",
        renders_on_miss=route.on_miss == "render",
        interval=route.interval or settings.page.interval,
        query_params=None if route.query_params is None else frozenset(route.query_params),
        locale=route.locale or settings.render.locale,
        timezone=route.timezone or settings.render.timezone,
        cookies={name: value.get_secret_value() for name, value in cookies.items()},
        entity_prefix=route.entity_prefix,
        serves_entities=route.entity_serve and settings.ingress.entity_serve.enabled,
        keeps_raw=route.raw_cache,
        keeps_negative=route.negative_cache,
    )


def stock_word(word: str) -> str:
    """`https://schema.org/InStock` and `in_stock` are one word."""
    return _NO_PART_OF_A_WORD.sub("", word.strip().lower())


def compile_rule(rule: declared.RuleSettings) -> Rule:
    headers = {name: value.get_secret_value() for name, value in (rule.request.headers if rule.request else {}).items()}
    signals = [(signal.status, signal.contains, signal.signal) for signal in rule.status_signals]
    checked = rule.page_check.enabled
    return Rule(
        rule,
        rule.label,
        rule.slots,
        frozenset(rule.page_check.ignore_changes if checked else ()),
        tuple({field.id: field for field in map(_identified, _fields(rule))}.values()) if checked else (),
        headers,
        repr((rule.source, sorted((name.lower(), value) for name, value in headers.items()), signals)),
    )


def _fields(rule: declared.RuleSettings) -> list[Field]:
    if rule.source == "document":
        # Compared, an ignored fact would disagree whenever it changed.
        watched = [fact for fact in rule.slots if fact not in rule.page_check.ignore_changes]
        return [Field(f"{fact}:{fact}", fact, fact, fact, "same") for fact in watched]
    words = {stock_word(word): False for word in rule.unavailable_values}
    words |= {stock_word(word): True for word in rule.available_values}
    check, paths = rule.page_check, rule.slots
    fields = [
        Field(
            f"{entry.slot}:{entry.fact}",
            entry.slot,
            paths[entry.slot],
            entry.fact,
            entry.compare,
            entry.tolerance,
            entry.name_key,
            entry.columns,
            words if entry.compare == "skus" else {},
            check.price_unit if entry.compares_prices else "major",
        )
        for entry in check.fields
        if rule.fault_of(entry) is None
    ]
    if (slot := check.price_from) is not None:
        fields.append(Field(CLAIM, slot, paths[slot], "product.offers", "priceSet", price_unit=check.price_unit))
    if (slot := check.available_from) is not None:
        fields.append(Field(CLAIM, slot, paths[slot], "product.offers", "inStock", stock_words=words))
    return fields


def _identified(field: Field) -> Field:
    """Stores hold these ids, so the list is fixed, and a newer option joins it only when it is set."""
    options = (field.tolerance, field.name_key, field.columns, field.stock_words)
    mapping = [field.label == CLAIM, field.path, field.fact, field.compare, *options, ""]
    if field.price_unit != "major":
        mapping.append(field.price_unit)
    return msgspec.structs.replace(field, id=urls.digest(msgspec.json.encode(mapping, order="sorted"))[:8])
