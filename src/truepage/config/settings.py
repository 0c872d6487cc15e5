"""Declares each setting once, with its help text. docs/reference/settings.md is generated from these."""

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
    IndexNowKey,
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
    """The address of the console, the admin API and `/metrics`. A change needs a restart."""
    token: Secret | None = None
    """The admin API's bearer token. By default, truepage generates one and keeps it with the store."""
    read_token: Secret | None = None
    """A second token, which can read the admin API, the console and `/metrics` but can't change anything."""

    @model_validator(mode="after")
    def _tokens_differ(self) -> Self:
        if self.token and self.token == self.read_token:
            raise Conflict("must differ from admin.token", "readToken")
        return self


class Bypass(Section):
    header: FieldName | None = None
    """The name of a header that gets truepage past your site's bot protection."""
    value: Secret | None = None
    """The secret that this header carries. It is sent only to `sites`."""

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if (self.header is None) != (self.value is None):
            raise ValueError("needs both `header` and `value`")
        return self


class Host(Section):
    connect_to: Endpoint | None = None
    """The host and port to connect to instead, such as to avoid a CDN. The Host header and TLS name don't change."""
    headers: dict[FieldName, Secret] = {}
    """Headers to add to every request to this origin. They are treated as secrets."""


class OriginAccess(Section):
    bypass: Bypass = Bypass()
    hosts: dict[Origin, Host] = {}
    """Connection settings for each origin (scheme, host and port), such as your site or an API that it calls."""
    ca: Certificates | None = None
    """Extra certificate authorities to trust. Give PEM text, or the path of a PEM file relative to this file."""


class PageTimes(Section):
    interval: Duration = written("24h")
    """How often a page comes due. It is then rendered, unless a check finds it unchanged. Until one of the two has
    happened, its copy is served as `stale`."""
    max_age: Duration = written("7d")
    """A copy is no longer served if no render or check has shown it to be right for this long. A page that checks
    find unchanged is still rendered this often."""
    brief_for: Duration = written("10m")
    """How long to reuse a render that gave a 404, a redirect or `noindex`. Each repeat is kept 4 times longer, up to
    `changeProbe.serveCheck.maxAge`."""


class Discovery(Section):
    follow_links: bool = False
    """Set to true to find pages by the sitemaps that `robots.txt` names, and by following links from the home page."""
    max_per_hour: int | None = Field(None, ge=0)
    """How many URLs that no sitemap lists crawlers may add in an hour, and how many links may. By default, crawlers may
    add 3,600, and links any number. Set to 0 to render only listed URLs."""
    max_targets: int = Field(50_000, ge=0)
    """How many URLs from crawlers are kept rendered, and how many from links. Past this, the least recently requested
    of the first are deleted, and no new link is followed."""
    max_bytes: Size = written("2GB")
    """The space for replies kept by `rawCache`, `negativeCache` and `page.briefFor`. Past this, the least recently
    requested are deleted."""


class IndexNow(Section):
    key: IndexNowKey | None = None
    """Set this to tell search engines which pages have changed, appeared or gone. It is 8 to 128 letters, digits or
    dashes, and each site must serve it as the file `/<key>.txt`."""
    interval: Duration = written("5m")
    """How often the pages of each host are announced, up to 10,000 at a time."""
    endpoint: WebUrl = "https://api.indexnow.org/indexnow"
    """Where announcements are sent. The search engines that take part share them with each other."""


class NegativeCache(Section):
    dry_run: bool = False
    """Set to true to only count the stored 404s that would be served, and proxy those requests."""
    fresh_for: Wait = written("1h")
    """How long a stored 404 is served without asking your site again."""
    keep_for: Duration = written("6h")
    """How long a stored 404 is served at all. After `freshFor`, your site is asked again in the background."""


class RawCache(Section):
    keep_for: Duration = written("6h")
    """How long your site's unrendered HTML is served on a route with `rawCache`."""


class Timeline(Section):
    max_events: int = Field(5_000_000, ge=0)
    """How many events the timelines of all URLs keep together. As many records of serves are kept too, and as many
    counts of a crawler's fetches of a page. Each takes up to about 0.4 KB. Set to 0 to keep none."""
    max_html_bytes: Size = written("500MB")
    """The space for HTML that crawlers were given and a newer render has replaced, which the timeline can open. It is
    at most a tenth of `storeMaxBytes`, and is all given up when the store is 85% full. Set to 0 to keep none."""


class WaitFor(Section):
    selector: str = Field(min_length=1)
    """A CSS selector. The render waits until it matches, and fails if `render.timeout` comes first."""
    path_pattern: Pattern | None = None
    """Limits this entry to the paths that match. By default, it applies to every page."""
    devices: tuple[Device, ...] | None = None
    """Limits this entry to these devices. By default, it applies to all of them."""


class Render(Section):
    concurrency: int | None = Field(None, ge=1, le=256)
    """How many pages this node renders at once. The default is twice its CPUs, as far as memory allows."""
    timeout: Duration = written("20s")
    """How long one render may take."""
    lease: Duration = written("2m")
    """How long a node may keep a render job before another may take it. It must be longer than `timeout`."""
    max_per_second: float = Field(20, gt=0)
    """The most renders a second of one site, by all nodes together. A 429 or a 503 slows them further."""
    retry_after: Duration = written("10m")
    """The first wait before truepage tries something again. It applies to a render that failed, was doubtful, was
    skipped, disagrees with your API or keeps being rejected, and to a sitemap that failed or shrank. Each later wait is
    4 times longer, up to the page's interval, or a day for a sitemap. It is also the fixed wait before truepage repeats
    a stopped sweep, confirms that a page or a sitemap has lost much of its content, or renders a changed page that came
    back the same. It is the longest pause after a failed check before serving. A low value also shortens the pause
    between re-checks of a stored 404, between trial renders during an incident, and after a check that your site
    answered from a cache."""
    chromium: str | None = None
    """The browser to run. The default is the headless shell, or any Chromium on PATH. A change needs a restart."""
    locale: Locale = "en-US"
    """The language that pages see, and that your site is asked for."""
    timezone: Timezone = "UTC"
    """The time zone that pages see."""
    cookies: dict[FieldName, Secret] = {}
    """Cookies that every render starts with, such as a consent choice or a currency."""
    wait_for: tuple[WaitFor, ...] = ()
    """Elements to wait for. Use this if a page is saved before it has finished drawing."""
    block: tuple[str, ...] = ()
    """URLs that a page may not load. A pattern matches anywhere in the URL, and `*` stands for any text."""
    allow_private: tuple[Origin, ...] = ()
    """Origins at private addresses that a page may load from, besides `sites`."""

    @model_validator(mode="after")
    def _lease_outlasts_a_render(self) -> Self:
        if self.lease <= self.timeout:
            raise Conflict("must be longer than render.timeout, or a slow page is rendered twice", "lease")
        return self


class Route(Section):
    label: Label
    """The route's name in metrics and invalidations. `all` and `default` are reserved."""
    path_pattern: Pattern
    """The route applies to a URL whose path contains a match of this pattern."""
    site: Origin | None = None
    """Limits the route to one of `sites`."""
    mode: Literal["prerender", "passthrough"] = "prerender"
    """Set to `passthrough` to proxy your site's replies unchanged, and store nothing."""
    on_miss: Literal["render", "origin"] = "render"
    """When there is no copy, `render` makes the crawler wait for one. `origin` proxies your site, and renders later."""
    interval: Duration | None = None
    """Overrides `page.interval`."""
    query_params: tuple[str, ...] | None = None
    """The query parameters that make a different page. By default, all but tracking parameters do."""
    locale: Locale | None = None
    """Overrides `render.locale`."""
    timezone: Timezone | None = None
    """Overrides `render.timezone`."""
    cookies: dict[FieldName, Secret] | None = None
    """Overrides `render.cookies`."""
    entity_prefix: Pattern | None = None
    """Matches the part of a path that all of a product's URLs share. If it has groups, only they count."""
    entity_serve: bool = False
    """Set to true to answer a product's other URLs with the copy of its canonical URL. It needs `entityPrefix`."""
    raw_cache: bool = False
    """Set to true to keep your site's proxied 200 HTML instead of rendering the URL. Use it with `onMiss: origin`."""
    negative_cache: bool = False
    """Set to true to keep your site's proxied 404 and 410 replies."""

    @model_validator(mode="after")
    def _has_an_entity_prefix(self) -> Self:
        if self.entity_serve and not self.entity_prefix:
            raise Conflict("needs `entityPrefix`, to know which URLs belong to one product", "entityServe")
        return self


class Ingress(Section):
    token: Secret | None = None
    """If this is set, crawler requests must carry it as `X-Prerender-Token`."""
    render_wait: Wait = written("10s")
    """How long a crawler waits for a render."""
    fallback: Literal["origin", "unavailable"] = "origin"
    """When there is no render, `origin` gives the crawler your site's own reply, and `unavailable` gives a 503 with
    `Retry-After`."""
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
    """No more HTML is stored once the store is this large. By default, it may grow until the disk is nearly full."""
    body_cache: Size | None = None
    """The memory in which each serving process keeps pages that it has sent. The default is 512MB, or less if all of
    them would take over an eighth of the memory."""
    listen: Endpoint = written("127.0.0.1:3000")
    """The address that crawlers' requests are sent to. A change needs a restart."""
    workers: int = Field(1, ge=1, le=64)
    """How many processes serve crawlers. A change needs a restart."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """Set to `debug` to log a line for each crawler request."""
    admin: Admin = Admin()
    devices: tuple[Device, ...] = Field(("desktop", "mobile"), min_length=1)
    """The devices to render each page for. A crawler on any other device gets the copy for the first."""
    sitemaps: tuple[WebUrl, ...] = ()
    """The sitemaps whose pages are rendered in advance. They are read at start, and then daily."""
    origin: OriginAccess = OriginAccess()
    page: PageTimes = PageTimes()
    discovery: Discovery = Discovery()
    render: Render = Render()
    ingress: Ingress = Ingress()
    negative_cache: NegativeCache = NegativeCache()
    raw_cache: RawCache = RawCache()
    entities: Entities = Entities()
    timeline: Timeline = Timeline()
    change_probe: ChangeProbe = ChangeProbe()
    index_now: IndexNow = IndexNow()

    @field_validator("sites", "devices", "sitemaps")
    @classmethod
    def _without_duplicates(cls, values: tuple[str, ...]) -> tuple[str, ...]:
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
