"""The settings, each declared once with its help text. docs/reference/settings.md is generated from these."""

from typing import Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from truepage.config.entities import Entities, EntityGate, EntityServe
from truepage.config.probe import ChangeProbe
from truepage.config.section import Conflict, Section, written
from truepage.config.values import (
    Certificates,
    Device,
    Duration,
    Endpoint,
    FieldName,
    Label,
    Locale,
    Origin,
    Pattern,
    Secret,
    Size,
    Timezone,
    Wait,
    WebUrl,
)

DEFAULT_ROUTE = "default"
EVERY_ROUTE = "all"


class Admin(Section):
    listen: Endpoint = written("127.0.0.1:3001")
    """Where the console, the admin API and `/metrics` listen. A change needs a restart."""
    token: Secret | None = None
    """The admin API's bearer token. Unset, one is generated and kept with the store."""
    read_token: Secret | None = None
    """A second token that may look, in the API and the console, and scrape `/metrics`, but change nothing."""

    @model_validator(mode="after")
    def _tokens_differ(self) -> Self:
        if self.token and self.token == self.read_token:
            raise Conflict("must differ from admin.token", "readToken")
        return self


class Bypass(Section):
    header: FieldName | None = None
    """The header that carries a secret which the site's bot protection lets through."""
    value: Secret | None = None
    """The secret. It is sent to `sites` and nowhere else."""

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if (self.header is None) != (self.value is None):
            raise ValueError("needs both `header` and `value`")
        return self


class Host(Section):
    connect_to: Endpoint | None = None
    """Connect here instead, to go round a CDN. The Host header and the TLS name stay the origin's."""
    headers: dict[FieldName, Secret] = {}
    """Headers added to requests to this origin. They are treated as secrets."""


class OriginAccess(Section):
    bypass: Bypass = Bypass()
    hosts: dict[Origin, Host] = {}
    """How to reach particular origins: a site, or an API that its pages call."""
    ca: Certificates | None = None
    """Certificate authorities to trust besides the machine's: a PEM file, relative to this file, or PEM text."""


class Page(Section):
    interval: Duration = written("24h")
    """How long a copy is fresh. After this it is served as `stale` until it is rendered again."""
    max_age: Duration = written("7d")
    """A copy neither rendered nor confirmed by the probe for this long is not served."""
    brief_for: Duration = written("10m")
    """How long a crawler's 404, redirect or `noindex` answer is kept. Each repeat lasts 4 times longer."""


class Discovery(Section):
    max_per_hour: int = Field(3600, ge=0)
    """How many URLs outside the sitemaps crawlers may add in an hour. 0 keeps to listed URLs."""
    max_targets: int = Field(50_000, ge=0)
    """How many such URLs are kept. Past this, the least recently asked for go."""
    max_bytes: Size = written("2GB")
    """The room for raw, negative and brief copies. Past this, the least recently asked for go."""


class NegativeCache(Section):
    dry_run: bool = False
    """Only count what would be served, and proxy the request."""
    fresh_for: Wait = written("1h")
    """How long after its last confirmation a stored 404 answers alone."""
    keep_for: Duration = written("6h")
    """Up to this age it answers, and is checked again in the background."""


class RawCache(Section):
    keep_for: Duration = written("6h")
    """How long a raw copy is served."""


class Timeline(Section):
    max_events: int = Field(5_000_000, ge=0)
    """Events kept for all URLs together, and as many rows of serves, at about 300 bytes each. 0 keeps none."""


class WaitFor(Section):
    selector: str = Field(min_length=1)
    """A CSS selector. The render waits until it matches, and fails at `render.timeout`."""
    path_pattern: Pattern | None = None
    """Only on paths that match. Unset, on every page."""
    devices: tuple[Device, ...] | None = None
    """Only for these devices. Unset, for all."""


class Render(Section):
    concurrency: int | None = Field(None, ge=1, le=256)
    """Renders at once on this node. Unset, twice the CPUs available, as far as memory allows."""
    timeout: Duration = written("20s")
    """The deadline of one render."""
    lease: Duration = written("2m")
    """How long a job stays with a worker before another may take it. Longer than `timeout`."""
    max_per_second: float = Field(20, gt=0)
    """Renders a second against one site, by all nodes together. It slows further on 429 and 503."""
    retry_after: Duration = written("10m")
    """The back-off after a failed render or check: this, then 4 times longer each time, up to the page's interval."""
    chromium: str | None = None
    """The browser to run. Unset, the headless shell or any Chromium on PATH. A change needs a restart."""
    locale: Locale = "en-US"
    """The language that pages see and that the site is asked for."""
    timezone: Timezone = "UTC"
    """The time zone that pages see."""
    cookies: dict[FieldName, Secret] = {}
    """Cookies that every render starts with, such as a consent choice or a currency."""
    wait_for: tuple[WaitFor, ...] = ()
    """Elements to wait for, on pages that finish later than can be told from outside."""
    block: tuple[str, ...] = ()
    """URLs that a page may not load. A pattern matches anywhere in the URL, and `*` stands for any text."""
    allow_private: tuple[Origin, ...] = ()
    """Origins at private addresses that a page may load, besides `sites`."""

    @model_validator(mode="after")
    def _lease_outlasts_a_render(self) -> Self:
        if self.lease <= self.timeout:
            raise Conflict("must be longer than render.timeout, or a slow page is rendered twice", "lease")
        return self


class Route(Section):
    label: Label
    """The route's name in metrics and invalidations. `all` and `default` are reserved."""
    path_pattern: Pattern
    """Searched for in the URL's path."""
    site: Origin | None = None
    """Limits the route to one of `sites`."""
    mode: Literal["prerender", "passthrough"] = "prerender"
    """`passthrough` proxies the origin untouched and stores nothing."""
    on_miss: Literal["render", "origin"] = "render"
    """With no copy to serve: make the crawler wait for a render, or proxy the origin and render later."""
    interval: Duration | None = None
    """Overrides `page.interval`."""
    query_params: tuple[str, ...] | None = None
    """The query parameters kept in the key. Unset, all but tracking parameters."""
    locale: Locale | None = None
    """Overrides `render.locale`."""
    timezone: Timezone | None = None
    """Overrides `render.timezone`."""
    cookies: dict[FieldName, Secret] | None = None
    """Overrides `render.cookies`."""
    entity_prefix: Pattern | None = None
    """The part of a path that all spellings of one product share; or its groups, if it has any."""
    entity_serve: bool = False
    """Answer any spelling with the render of the product's canonical URL. Needs `entityPrefix`."""
    raw_cache: bool = False
    """Keep the origin's own 200 HTML when it is proxied, and make no target of it. Use with `onMiss: origin`."""
    negative_cache: bool = False
    """Keep the origin's 404 or 410 when it is proxied."""

    @model_validator(mode="after")
    def _knows_its_entities(self) -> Self:
        if self.entity_serve and not self.entity_prefix:
            raise Conflict("needs `entityPrefix`, to know which URLs are one product", "entityServe")
        return self


class Ingress(Section):
    token: Secret | None = None
    """When set, crawler requests must carry it as `X-Prerender-Token`."""
    render_wait: Wait = written("10s")
    """How long a crawler waits for a render."""
    fallback: Literal["origin", "unavailable"] = "origin"
    """What a crawler gets when no render can be had: the origin's own reply, or a 503 with `Retry-After`."""
    entity_gate: EntityGate = EntityGate()
    entity_serve: EntityServe = EntityServe()
    routes: tuple[Route, ...] = ()
    """The first route that matches a path applies. A path that none matches is on the route `default`."""

    @model_validator(mode="after")
    def _labels_are_distinct(self) -> Self:
        seen: set[str] = set()
        for index, route in enumerate(self.routes):
            if route.label in (EVERY_ROUTE, DEFAULT_ROUTE):
                raise Conflict(f"`{route.label}` is reserved; choose another label", "routes", index, "label")
            if route.label in seen:
                raise Conflict(f"`{route.label}` is used twice; choose another label", "routes", index, "label")
            seen.add(route.label)
        return self


class Settings(Section):
    sites: tuple[Origin, ...] = Field(min_length=1)
    """The only origins whose pages are fetched, such as `https://www.example.com`."""
    store: SecretStr = written("./truepage-data")
    """A folder for SQLite, relative to this file, or a `postgresql://` URL. A change needs a restart."""
    store_max_bytes: Size | None = None
    """Bodies stop being stored at this size. Unset, they stop when the disk is all but full."""
    body_cache: Size | None = None
    """Memory for the bodies that a serving process has sent. Unset, 512MB, or its share of an eighth of the memory."""
    listen: Endpoint = written("127.0.0.1:3000")
    """Where crawlers' requests arrive. A change needs a restart."""
    workers: int = Field(1, ge=1, le=64)
    """Serving processes. A change needs a restart."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """`debug` adds a line for each crawler request."""
    admin: Admin = Admin()
    devices: tuple[Device, ...] = Field(("desktop", "mobile"), min_length=1)
    """Each has its own copy. A crawler on another device gets the first."""
    sitemaps: tuple[WebUrl, ...] = ()
    """Read at start and then daily."""
    origin: OriginAccess = OriginAccess()
    page: Page = Page()
    discovery: Discovery = Discovery()
    render: Render = Render()
    ingress: Ingress = Ingress()
    negative_cache: NegativeCache = NegativeCache()
    raw_cache: RawCache = RawCache()
    entities: Entities = Entities()
    timeline: Timeline = Timeline()
    change_probe: ChangeProbe = ChangeProbe()

    @field_validator("sites", "devices", "sitemaps")
    @classmethod
    def _once_each(cls, values: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(values))

    @field_validator("store")
    @classmethod
    def _known_store(cls, store: SecretStr) -> SecretStr:
        scheme, is_url, _ = store.get_secret_value().partition("://")
        if not scheme or "\0" in scheme or (is_url and scheme not in ("postgresql", "postgres")):
            raise ValueError("must be a folder or a postgresql:// URL")
        return store

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        for index, route in enumerate(self.ingress.routes):
            if route.site and route.site not in self.sites:
                raise Conflict(f"{route.site} is not in `sites`", "ingress", "routes", index, "site")
        scopes = [EVERY_ROUTE, DEFAULT_ROUTE, *(route.label for route in self.ingress.routes)]
        for index, rule in enumerate(self.change_probe.rules):
            if rule.site and rule.site not in self.sites:
                raise Conflict(f"{rule.site} is not in `sites`", "changeProbe", "rules", index, "site")
            if rule.invalidate_scope and rule.invalidate_scope not in scopes:
                advice = f"`{rule.invalidate_scope}` is not a route's label; the scopes are {', '.join(scopes)}"
                raise Conflict(advice, "changeProbe", "rules", index, "invalidateScope")
        if self.listen == self.admin.listen:
            raise Conflict("must differ from `listen`", "admin", "listen")
        return self
