-- Each invalidation is a row of its own. `patterns` says which paths its scope had when it was made.
CREATE TABLE numbered_invalidations (
    id BIGINT PRIMARY KEY,
    scope TEXT NOT NULL,
    source TEXT NOT NULL,
    verifiable BOOLEAN NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    reason TEXT NOT NULL,
    patterns TEXT NOT NULL
);
INSERT INTO numbered_invalidations
SELECT row_number() OVER (ORDER BY at), scope, source, verifiable, at, reason, '[]' FROM invalidations;
DROP TABLE invalidations;
ALTER TABLE numbered_invalidations RENAME TO invalidations;
INSERT INTO meta (name, value) SELECT 'last invalidation', CAST(count(*) AS TEXT) FROM invalidations;

-- All of them as one value, so that a hit reads them with its copy.
CREATE VIEW invalidation_covers AS
SELECT
    json_group_array(json_array(scope, verifiable, at, patterns)) AS listed -- sqlite
    CAST(json_agg(json_build_array(scope, verifiable, at, patterns)) AS TEXT) AS listed -- postgres
FROM invalidations;

-- The renders that an incident has spoilt. They are tried in turn while it lasts, and made again when it ends.
CREATE TABLE incident_pages (
    url_id bytewise_text NOT NULL REFERENCES targets ON DELETE CASCADE,
    device TEXT NOT NULL,
    site bytewise_text NOT NULL,
    tried_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (url_id, device)
);
CREATE INDEX incident_pages_tried ON incident_pages (site, tried_at);

-- The brief copies that show another URL's page, by that URL.
CREATE INDEX copies_spellings ON copies (canonical) WHERE kind = 'brief' AND canonical IS NOT NULL AND wrong_at IS NULL;

-- So that a service with other sites can be kept off a store that is in use.
ALTER TABLE nodes ADD COLUMN sites TEXT NOT NULL DEFAULT '';

-- So that the canary finds the few pages of a small rule among millions. A baseline gets its rule when it is next saved.
ALTER TABLE baselines ADD COLUMN rule bytewise_text;
CREATE INDEX baselines_rule ON baselines (rule, url_id) WHERE rule IS NOT NULL;
