-- What a copy's render fetched, and what checks of that have found.
ALTER TABLE copies ADD COLUMN inputs TEXT;
ALTER TABLE copies ADD COLUMN change_gap DOUBLE PRECISION;
ALTER TABLE copies ADD COLUMN unchecked TEXT;
ALTER TABLE copies ADD COLUMN outdated_at DOUBLE PRECISION;
ALTER TABLE copies ADD COLUMN renewed_at DOUBLE PRECISION NOT NULL DEFAULT 0;
CREATE INDEX copies_unchecked ON copies (url_id) WHERE unchecked IS NOT NULL;

-- The pages that a sweep checks by their inputs, since they have no rule.
ALTER TABLE targets ADD COLUMN by_inputs BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX targets_by_inputs ON targets (site, checked_at, id)
WHERE by_inputs AND suppressed IS NULL AND orphaned_at IS NULL;

-- Inputs that differ only in ids, slugs or variables, and what has been learned of their noise.
CREATE TABLE endpoints (
    id bytewise_text PRIMARY KEY,
    label TEXT NOT NULL,
    state TEXT NOT NULL,
    -- While a forgotten lesson is being followed up, this is the last input that has been reached.
    recheck_after bytewise_text
);
CREATE INDEX endpoints_rechecking ON endpoints (id) WHERE recheck_after IS NOT NULL;

-- One request, shared by all the pages that made it.
CREATE TABLE inputs (
    id bytewise_text PRIMARY KEY,
    endpoint bytewise_text NOT NULL,
    request TEXT NOT NULL,
    -- That of its latest answer.
    version bytewise_text NOT NULL,
    state TEXT NOT NULL,
    -- When it is next asked although no page's check needs it.
    due_at DOUBLE PRECISION,
    -- When a node may next carry its latest answer to the pages that use it.
    spread_at DOUBLE PRECISION
)
WITHOUT ROWID -- sqlite
;
CREATE INDEX inputs_endpoint ON inputs (endpoint, id);
CREATE INDEX inputs_due ON inputs (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX inputs_spreading ON inputs (spread_at) WHERE spread_at IS NOT NULL;

-- An input's latest answer and each that a stored copy's render got, with the number of pages that have such a copy.
CREATE TABLE answers (
    input_id bytewise_text NOT NULL REFERENCES inputs ON DELETE CASCADE,
    version bytewise_text NOT NULL,
    users BIGINT NOT NULL,
    data BYTEA NOT NULL,
    PRIMARY KEY (input_id, version)
);

CREATE TABLE input_users (
    input_id bytewise_text NOT NULL,
    url_id bytewise_text NOT NULL,
    PRIMARY KEY (input_id, url_id)
)
WITHOUT ROWID -- sqlite
;
