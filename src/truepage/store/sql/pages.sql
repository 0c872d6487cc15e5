-- A list of rows is passed as a JSON array of arrays, and read with json_each.

-- A look-up, in which a URL's entry is not used.
-- OFFSET 0 keeps PostgreSQL from walking the table, by a plan that it made while the table was small.
-- name: hits
SELECT asked.key,
    CASE WHEN c.read_at <= (SELECT max(at) FROM invalidations) THEN (SELECT listed FROM invalidation_covers) END,
    c.route,
    c.kind, c.status, c.headers, c.body, c.read_at, c.expires_at, c.wrong_at,
    c.confirmed_at, c.verified_at, c.checked_at, c.check_after, c.check_state
FROM json_each(:asked) AS asked
CROSS JOIN copies c -- sqlite
CROSS JOIN LATERAL (SELECT * FROM copies WHERE url_id = asked.key OFFSET 0) c -- postgres
WHERE c.url_id = asked.key AND c.device = :device;

-- name: has_target
SELECT 1 FROM targets WHERE id = :id;

-- name: targets
SELECT id, key, lane, rank, condition, site, route, listed, discovered, orphaned_at, asked_at, crawls, checked_at, entity, state
FROM targets
WHERE id IN (SELECT value ->> 0 FROM json_each(:ids))
ORDER BY id;

-- name: copies
SELECT url_id, key, device,
    kind, status, headers, body, read_at, expires_at, wrong_at, confirmed_at, verified_at, checked_at, check_after,
    check_state, canonical, canonical_at, entity, route, size, asked_at, serves, wrong_by, counted, vouched, doubtful, record
FROM copies
WHERE url_id IN (SELECT value ->> 0 FROM json_each(:ids))
ORDER BY url_id, device;

-- name: baselines
SELECT url_id, state FROM baselines WHERE url_id IN (SELECT value ->> 0 FROM json_each(:ids));

-- name: save_baseline
INSERT INTO baselines (url_id, state) VALUES (:url_id, :state) ON CONFLICT (url_id) DO UPDATE SET state = excluded.state;

-- Apart from the state, which every check changes, so that a check doesn't touch the index.
-- name: label_baseline
UPDATE baselines SET rule = :rule WHERE url_id = :url_id;

-- name: delete_baseline
DELETE FROM baselines WHERE url_id = :url_id;

-- name: insert_target
INSERT INTO targets (
    id, key, site, route, lane, rank, leased_until, listed, discovered, suppressed, orphaned_at, asked_at, crawls,
    checked_at, held, entity, condition, state
) VALUES (
    :id, :key, :site, :route, :lane, :rank, :leased_until, :listed, :discovered, :suppressed, :orphaned_at, :asked_at,
    :crawls, :checked_at, :held, :entity, :condition, :state
);

-- name: update_target
UPDATE targets
SET route = :route, lane = :lane, rank = :rank, leased_until = :leased_until, listed = :listed,
    discovered = :discovered, suppressed = :suppressed, orphaned_at = :orphaned_at, asked_at = :asked_at,
    crawls = :crawls, checked_at = :checked_at, held = :held, entity = :entity, condition = :condition, state = :state
WHERE id = :id;

-- A lease or a filing, likewise written without touching the indexes that it has no bearing on.
-- name: move_target
UPDATE targets SET lane = :lane, rank = :rank, leased_until = :leased_until, state = :state WHERE id = :id;

-- All that a sweep changes of most targets, written without touching the other indexes.
-- name: stamp_target
UPDATE targets SET checked_at = :checked_at WHERE id = :id;

-- name: delete_target
DELETE FROM targets WHERE id = :id;

-- name: insert_copy
INSERT INTO copies (
    url_id, device, key, kind, status, headers, body, read_at, expires_at, wrong_at, confirmed_at, verified_at,
    checked_at, check_after, route, size, asked_at, serves, wrong_by, counted, vouched, doubtful, record,
    check_state, canonical, canonical_at, names_itself, entity
) VALUES (
    :url_id, :device, :key, :kind, :status, :headers, :body, :read_at, :expires_at, :wrong_at, :confirmed_at,
    :verified_at, :checked_at, :check_after, :route, :size, :asked_at, :serves, :wrong_by, :counted, :vouched,
    :doubtful, :record, :check_state, :canonical, :canonical_at, :names_itself, :entity
);

-- name: update_copy
UPDATE copies
SET kind = :kind, status = :status, headers = :headers, body = :body, read_at = :read_at, expires_at = :expires_at,
    wrong_at = :wrong_at, confirmed_at = :confirmed_at, verified_at = :verified_at, checked_at = :checked_at,
    check_after = :check_after, route = :route, size = :size, asked_at = :asked_at, serves = :serves,
    wrong_by = :wrong_by, counted = :counted, vouched = :vouched, doubtful = :doubtful, record = :record,
    canonical = :canonical, canonical_at = :canonical_at, names_itself = :names_itself, entity = :entity,
    check_state = :check_state
WHERE url_id = :url_id AND device = :device;

-- name: stamp_copy
UPDATE copies
SET confirmed_at = :confirmed_at, verified_at = :verified_at, checked_at = :checked_at, check_after = :check_after,
    check_state = :check_state, canonical_at = :canonical_at, serves = :serves, counted = :counted
WHERE url_id = :url_id AND device = :device;

-- name: withdraw_spellings
UPDATE copies SET wrong_at = :now
WHERE kind = 'brief' AND canonical = :canonical AND wrong_at IS NULL AND status = 200 AND read_at < :now
    AND NOT names_itself;

-- name: delete_copy
DELETE FROM copies WHERE url_id = :url_id AND device = :device;

-- name: insert_body
INSERT INTO bodies (hash, data) VALUES (:hash, :data) ON CONFLICT DO NOTHING;

-- name: delete_unused_body
DELETE FROM bodies WHERE hash = :hash AND NOT EXISTS (SELECT 1 FROM copies WHERE body = :hash);

-- name: target_ids_after
SELECT id FROM targets WHERE id > :after ORDER BY id LIMIT :limit;

-- name: note_crawls
UPDATE targets
SET asked_at = :now, crawls = crawls + CAST(asked.value ->> 1 AS BIGINT)
FROM json_each(:crawls) AS asked
WHERE targets.id = asked.value ->> 0;

-- name: left_out
SELECT id FROM targets WHERE id IN (SELECT value ->> 0 FROM json_each(:crawls)) AND rank IS NULL;

-- name: note_expiring_asked
UPDATE copies
SET asked_at = :now
WHERE url_id IN (SELECT value ->> 0 FROM json_each(:ids)) AND kind <> 'render';

-- name: insert_event
INSERT INTO events (url_id, at, kind, detail) VALUES (:url_id, :at, :kind, :detail);
