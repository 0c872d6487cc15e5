-- Times are seconds since 1970 by the store's clock. A line that ends in a dialect's name is for it alone.

CREATE DOMAIN bytewise_text AS TEXT COLLATE "C"; -- postgres

CREATE TABLE meta (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

-- A URL that is kept rendered, and its place in the queue. `id` is the digest of `key`.
-- `state` holds what only decisions read; the other columns are what queries search by.
CREATE TABLE targets (
    id bytewise_text PRIMARY KEY,
    key bytewise_text NOT NULL,
    site bytewise_text NOT NULL,
    route bytewise_text NOT NULL,
    lane INTEGER,
    rank DOUBLE PRECISION,
    leased_until DOUBLE PRECISION,
    listed BOOLEAN NOT NULL,
    discovered BOOLEAN NOT NULL,
    suppressed TEXT,
    orphaned_at DOUBLE PRECISION,
    asked_at DOUBLE PRECISION NOT NULL,
    crawls BIGINT NOT NULL,
    checked_at DOUBLE PRECISION NOT NULL,
    held BOOLEAN NOT NULL,
    entity bytewise_text,
    condition bytewise_text NOT NULL,
    state TEXT NOT NULL,
    CHECK ((lane IS NULL) = (rank IS NULL)),
    CHECK (NOT (listed AND discovered)),
    CHECK (orphaned_at IS NULL OR rank IS NULL)
);
CREATE INDEX targets_queue ON targets (site, route, lane, rank) WHERE rank IS NOT NULL;
CREATE INDEX targets_due ON targets (rank) WHERE rank IS NOT NULL;
CREATE INDEX targets_leased ON targets (leased_until) WHERE leased_until IS NOT NULL;
CREATE INDEX targets_discovered ON targets (asked_at) WHERE discovered;
CREATE INDEX targets_orphaned ON targets (orphaned_at) WHERE orphaned_at IS NOT NULL;
CREATE INDEX targets_checked ON targets (checked_at, id) WHERE suppressed IS NULL AND orphaned_at IS NULL;
CREATE INDEX targets_entity ON targets (entity, suppressed) WHERE entity IS NOT NULL;
-- Only the start of a key, since PostgreSQL will not index the longest.
CREATE INDEX targets_search ON targets (condition, substr(key, 1, 200), id);
CREATE INDEX targets_held ON targets (id) WHERE held;

-- Gzipped, and keyed by the digest of the unzipped bytes.
CREATE TABLE bodies (
    hash bytewise_text PRIMARY KEY,
    data BYTEA NOT NULL
);
ALTER TABLE bodies ALTER data SET STORAGE EXTERNAL; -- postgres

CREATE TABLE copies (
    url_id bytewise_text NOT NULL,
    device TEXT NOT NULL,
    kind TEXT NOT NULL,
    status INTEGER NOT NULL,
    headers TEXT NOT NULL,
    body bytewise_text REFERENCES bodies,
    read_at DOUBLE PRECISION NOT NULL,
    expires_at DOUBLE PRECISION,
    wrong_at DOUBLE PRECISION,
    confirmed_at DOUBLE PRECISION NOT NULL,
    verified_at DOUBLE PRECISION NOT NULL,
    checked_at DOUBLE PRECISION NOT NULL,
    check_after DOUBLE PRECISION NOT NULL,
    check_state TEXT NOT NULL,
    canonical bytewise_text,
    canonical_at DOUBLE PRECISION NOT NULL,
    names_itself BOOLEAN NOT NULL,
    entity bytewise_text,
    route TEXT NOT NULL,
    size BIGINT NOT NULL,
    asked_at DOUBLE PRECISION NOT NULL,
    serves BIGINT NOT NULL,
    wrong_by TEXT,
    counted TEXT NOT NULL,
    vouched TEXT NOT NULL,
    doubtful BOOLEAN NOT NULL,
    key TEXT NOT NULL,
    record TEXT,
    PRIMARY KEY (url_id, device),
    CHECK ((kind = 'render') = (expires_at IS NULL)),
    CHECK (kind <> 'render' OR body IS NOT NULL),
    CHECK (wrong_by IS NULL OR wrong_at IS NOT NULL)
);
CREATE INDEX copies_body ON copies (body);
CREATE INDEX copies_expiring ON copies (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX copies_evictable ON copies (asked_at) WHERE expires_at IS NOT NULL;
CREATE INDEX copies_entity ON copies (entity) WHERE entity IS NOT NULL;
CREATE INDEX copies_wrong ON copies (wrong_at) WHERE wrong_at IS NOT NULL AND kind = 'render';
CREATE INDEX copies_blamed ON copies (url_id) WHERE wrong_by IS NOT NULL;

CREATE TABLE baselines (
    url_id bytewise_text PRIMARY KEY,
    state TEXT NOT NULL
);

-- The registry: each product's canonical URL.
CREATE TABLE entities (
    id bytewise_text PRIMARY KEY,
    canonical TEXT NOT NULL,
    observer TEXT NOT NULL,
    first_read_at DOUBLE PRECISION NOT NULL,
    last_read_at DOUBLE PRECISION NOT NULL,
    marked_at DOUBLE PRECISION NOT NULL,
    adopted_at DOUBLE PRECISION NOT NULL,
    rehearsed_at DOUBLE PRECISION NOT NULL
);

CREATE TABLE guards (
    rule TEXT NOT NULL,
    site TEXT NOT NULL,
    field TEXT NOT NULL,
    witnessed DOUBLE PRECISION NOT NULL,
    disagreed DOUBLE PRECISION NOT NULL,
    armed BOOLEAN NOT NULL,
    PRIMARY KEY (rule, site, field)
);

CREATE TABLE passes (
    id BIGINT PRIMARY KEY,
    kind TEXT NOT NULL,
    dry_run BOOLEAN NOT NULL,
    ended_at DOUBLE PRECISION,
    state TEXT NOT NULL
);
CREATE UNIQUE INDEX passes_running ON passes (kind, dry_run) WHERE ended_at IS NULL;
CREATE INDEX passes_latest ON passes (kind, dry_run, id);

-- A copy that was found to differ from the origin, so that serves counted later can still be laid to it.
CREATE TABLE detections (
    url_id bytewise_text NOT NULL,
    device TEXT NOT NULL,
    right_at DOUBLE PRECISION NOT NULL,
    detector TEXT NOT NULL,
    field TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (url_id, device, right_at)
);
CREATE INDEX detections_age ON detections (at);

-- Running counts, written with the rows that they count, so that no figure needs a scan.
CREATE TABLE totals (
    name bytewise_text NOT NULL,
    bucket BIGINT NOT NULL,
    n BIGINT NOT NULL,
    PRIMARY KEY (name, bucket)
);

CREATE TABLE budgets (
    name TEXT NOT NULL,
    hour BIGINT NOT NULL,
    spent BIGINT NOT NULL,
    PRIMARY KEY (name, hour)
);

CREATE TABLE paces (
    name TEXT PRIMARY KEY,
    next_at DOUBLE PRECISION NOT NULL,
    slowdown DOUBLE PRECISION NOT NULL,
    slowed_at DOUBLE PRECISION NOT NULL,
    closed_until DOUBLE PRECISION NOT NULL
);

CREATE TABLE invalidations (
    scope TEXT NOT NULL,
    source TEXT NOT NULL,
    verifiable BOOLEAN NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (scope, source, verifiable)
);

CREATE TABLE nodes (
    name TEXT PRIMARY KEY,
    roles TEXT NOT NULL,
    slots INTEGER NOT NULL,
    started_at DOUBLE PRECISION NOT NULL,
    seen_at DOUBLE PRECISION NOT NULL,
    problem TEXT
);

CREATE TABLE sitemaps (
    id bytewise_text PRIMARY KEY,
    url TEXT NOT NULL,
    configured BOOLEAN NOT NULL,
    due_at DOUBLE PRECISION NOT NULL,
    failures INTEGER NOT NULL,
    last_walk TEXT
);

CREATE TABLE listings (
    url_id bytewise_text NOT NULL REFERENCES targets ON DELETE CASCADE,
    sitemap_id bytewise_text NOT NULL,
    seen_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (url_id, sitemap_id)
);
CREATE INDEX listings_seen ON listings (sitemap_id, seen_at);

CREATE TABLE events (
    seq INTEGER PRIMARY KEY, -- sqlite
    seq BIGINT GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY, -- postgres
    url_id bytewise_text NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    kind TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX events_url ON events (url_id, at);

-- Which bot was given which copy of a URL, by the hour.
CREATE TABLE serves (
    url_id bytewise_text NOT NULL,
    hour BIGINT NOT NULL,
    device TEXT NOT NULL,
    read_at DOUBLE PRECISION NOT NULL,
    confirmed_at DOUBLE PRECISION NOT NULL,
    detail TEXT NOT NULL,
    bot TEXT NOT NULL,
    times BIGINT NOT NULL,
    first_at DOUBLE PRECISION NOT NULL,
    last_at DOUBLE PRECISION NOT NULL,
    writes INTEGER NOT NULL,
    PRIMARY KEY (url_id, hour, device, read_at, confirmed_at, detail, bot)
);
CREATE INDEX serves_age ON serves (hour);

-- Every counter of every node, summed in buckets of `grain` seconds. `labels` are joined by tabs.
CREATE TABLE analytics (
    grain INTEGER NOT NULL,
    name bytewise_text NOT NULL,
    bucket BIGINT NOT NULL,
    labels bytewise_text NOT NULL,
    value DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (grain, name, bucket, labels)
)
WITHOUT ROWID -- sqlite
;
