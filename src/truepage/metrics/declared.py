"""Every metric, declared once with its meaning. docs/metrics.md is generated from this file."""

from truepage.metrics.instruments import Counter, Gauge, Histogram

SERVES = Counter(
    "serves_total",
    ["detail", "bot", "site", "route"],
    "Pages given to crawlers. `detail` is that of the `Cache-Status` header.",
)
FALLBACKS = Counter(
    "fallbacks_total",
    ["reason"],
    "Misses that got `ingress.fallback` for want of a render: `failed`, `late`, `paused`, `no-renderer`, "
    "`too-many-waiting`, `throttled`, `back-off`, `discovery-limit` or `store-unavailable`.",
)
REFUSALS = Counter(
    "refusals_total", ["reason"], "Requests refused unfetched. `reason` is the `X-Prerender-Reject-Reason` header."
)
PROXY_ERRORS = Counter(
    "proxy_errors_total", ["site"], "Proxied requests that the origin did not answer, or broke off answering."
)
RENDERS = Counter(
    "renders_total",
    ["outcome", "route"],
    "Renders, by what came of them: `stored`, `doubtful`, a reason for suppression, `not-html`, a cause of failure, "
    "`superseded` (the page changed meanwhile) or `lease-lost`.",
)
RENDER_SECONDS = Histogram(
    "render_seconds",
    ["outcome", "route"],
    "The time that one render took in the browser.",
    [0.05, 0.1, 0.15, 0.25, 0.5, 0.75, 1, 1.5, 2.5, 4, 6, 10, 20, 40],
)
PROBES = Counter(
    "probes_total",
    ["rule", "outcome"],
    "URLs that the origin was asked about, by any asker: `seeded`, `rebaselined`, `unchanged`, `changed` or `failed`.",
)
SERVED_WRONG_SECONDS = Histogram(
    "served_wrong_seconds",
    ["detector", "field"],
    "For each copy in service that was found to differ from the origin, the time since it was last known right. "
    "An upper bound.",
    [1, 10, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, 86400, 2 * 86400, 7 * 86400],
)
WRONG_SERVES = Counter(
    "wrong_serves_total", ["detector", "field"], "The times that such copies were served in that time. An upper bound."
)
SITEMAP_FILES = Counter("sitemap_files_total", ["outcome"], "Sitemap files fetched: `read` or `failed`.")
COLLECTED = Counter(
    "collected_total", ["reason"], "Targets and copies removed because they `expired`, were `evicted` or `orphaned`."
)

TARGETS = Gauge("targets", [], "URLs that are kept rendered, suppressed ones included.")
COPIES = Gauge("copies", [], "Rendered copies in the store.")
WRONG_COPIES = Gauge("wrong_copies", [], "Copies known to be wrong, which are withheld until rendered again.")
QUEUE_DUE = Gauge("queue_due", [], "Targets that could be rendered now.")
STORE_UP = Gauge("store_up", [], "1 while the store answers this node.")
RELOAD_FAILED = Gauge("reload_failed", [], "1 while the configuration file is rejected and older settings run.")
