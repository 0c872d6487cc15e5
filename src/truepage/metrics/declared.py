"""Every metric, declared once with its meaning. docs/reference/metrics.md is generated from this file."""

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
    "`too-many-waiting`, `throttled`, `back-off`, `discovery-limit`, `gated`, "
    "`store-full` or `store-unavailable`.",
)
REFUSALS = Counter(
    "refusals_total", ["reason"], "Requests refused unfetched. `reason` is the `X-Prerender-Reject-Reason` header."
)
PROXY_ERRORS = Counter(
    "proxy_errors_total",
    ["site"],
    "Proxied requests that the origin did not answer or broke off answering, or that found the proxy full.",
)
RENDERS = Counter(
    "renders_total",
    ["outcome", "route"],
    "Renders, by what came of them: `stored`, `doubtful`, a reason for suppression, `not-html`, a cause of failure, "
    "`unconfirmed` (it lost much of the stored page), `incident`, `superseded` (the page changed meanwhile), "
    "`lease-lost` or `store-full`.",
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
ENTITY_SERVES = Counter("entity_serve_total", ["outcome"], "Evaluations of the entity serve, by their one outcome.")
ENTITY_SERVE_SECONDS = Histogram(
    "entity_serve_seconds",
    ["outcome"],
    "The time that one evaluation took.",
    [0.00002, 0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25],
)
ENTITY_GATE = Counter(
    "entity_gate_total", ["outcome"], "New spellings that crawlers brought: `gated`, `would-gate` or `passed`."
)
ENTITY_CANONICALS = Counter(
    "entity_canonical_total",
    ["outcome", "observer"],
    "Canonicals reported to the registry: `new`, `same`, `moved`, `older`, `echo`, `untracked`, `foreign`, "
    "`unreadable` or `error`.",
)
ADOPTIONS = Counter(
    "canonical_adopt_total", ["outcome", "observer"], "Canonicals that were offered for adoption, by what came of it."
)
CAPTURES = Counter(
    "captures_total",
    ["kind", "outcome"],
    "Proxied replies that were wanted as a `raw` or `negative` copy or for the `tap`: `taken`, `busy`, `too-large`, "
    "`private` or `incomplete`.",
)
NEGATIVES = Counter(
    "negative_total",
    ["outcome"],
    "Stored 404s: `would-serve` in a dry run, `still-gone` or `error` after a re-check, and `alive` when the page is "
    "found to be back.",
)
RENDERS_SAVED = Counter(
    "renders_saved_total",
    ["reason"],
    "Pages that needed no render although something had happened: `caught-up`, `ignored` or `verified`.",
)
TIMELINE_SKIPPED = Counter("timeline_skipped_total", [], "Serves left out of the timeline by sampling, under a flood.")
SITEMAP_FILES = Counter("sitemap_files_total", ["outcome"], "Sitemap files fetched: `read` or `failed`.")
COLLECTED = Counter(
    "collected_total", ["reason"], "Targets and copies removed because they `expired`, were `evicted` or `orphaned`."
)

TARGETS = Gauge("targets", [], "URLs that are kept rendered, suppressed ones included.")
COPIES = Gauge("copies", [], "Rendered copies in the store.")
WRONG_COPIES = Gauge("wrong_copies", [], "Copies known to be wrong, which are withheld until rendered again.")
QUEUE_DUE = Gauge("queue_due", [], "Targets that could be rendered now.")
OLDEST_DUE = Gauge("oldest_due_seconds", [], "How late the latest job is, known-wrong pages aside.")
OLDEST_WRONG = Gauge("oldest_wrong_seconds", [], "How long the oldest known-wrong copy has waited for its render.")
QUEUE_PAUSED = Gauge("queue_paused", [], "1 while rendering is paused.")
RENDERERS = Gauge("renderers", [], "Renders that the live nodes can make at once.")
SWEEP_PROGRESS = Gauge("sweep_progress", [], "The share of the running sweep that is done; 1 when none is running.")
SWEEP_OVERDUE = Gauge("sweep_overdue_seconds", [], "How long ago the next sweep should have begun.")
DISARMED_FIELDS = Gauge("disarmed_fields", [], "Probe fields that the mapping guard has disarmed.")
INCIDENTS = Gauge("incidents", [], "Sites whose pages have suddenly turned into 404s, redirects or one screen.")
STORE_FULL = Gauge("store_full", [], "1 while the store is too full to take bodies.")
STORE_UP = Gauge("store_up", [], "1 while the store answers this node and takes its writes.")
FAILING_JOBS = Gauge("failing_jobs", [], "Background jobs of this node that are failing. `truepage status` names them.")
RELOAD_FAILED = Gauge("reload_failed", [], "1 while the configuration file is rejected and older settings run.")
