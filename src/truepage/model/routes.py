"""Finds what the settings say about a URL: its normalised key, its site, its route and its rule."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import msgspec

from truepage.config.settings import DEFAULT_ROUTE, Route, Settings
from truepage.model import rules, urls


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
            [rules.compile_rule(rule) for rule in settings.change_probe.rules] if settings.change_probe.enabled else []
        )
        self.endpoints = {
            self.endpoint_of(rule, site): rule
            for rule in self.rules
            for site in settings.sites
            if rule.written.site in (None, site)
        }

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

    def rule_for(self, address: Address) -> rules.Rule | None:
        for rule in self.rules:
            if rule.written.site in (None, address.site) and rule.written.path_pattern.search(address.path):
                return rule
        return None

    def endpoint_of(self, rule: rules.Rule, site: str) -> str:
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


CurrentRouter = Callable[[], Router]
"""Returns the router now in force, which a reload replaces."""
