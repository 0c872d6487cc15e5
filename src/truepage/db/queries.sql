-- A list of rows is passed as a JSON array of arrays, and read with json_each.

-- name: meta
SELECT value FROM meta WHERE name = :name;

-- name: metas
SELECT name, value FROM meta WHERE name IN (SELECT names.value ->> 0 FROM json_each(:names) AS names);

-- name: set_meta
INSERT INTO meta (name, value) VALUES (:name, :value) ON CONFLICT (name) DO UPDATE SET value = excluded.value;

-- name: add_meta
INSERT INTO meta (name, value) VALUES (:name, :value) ON CONFLICT DO NOTHING;

-- name: heartbeat
INSERT INTO nodes (name, roles, slots, started_at, seen_at, problem, sites)
VALUES (:name, :roles, :slots, :now, :now, :problem, :sites)
ON CONFLICT (name) DO UPDATE
SET slots = excluded.slots, seen_at = excluded.seen_at, problem = excluded.problem, sites = excluded.sites;

-- name: live_nodes
SELECT name, roles, slots, started_at, seen_at, problem, sites FROM nodes WHERE seen_at > :since ORDER BY name;

-- This one also runs before a store has been migrated.
-- name: count_live_nodes
SELECT count(*) FROM nodes WHERE seen_at > :since;

-- name: delete_nodes
DELETE FROM nodes WHERE name = :name OR seen_at < :before;

-- name: invalidation_covers
SELECT listed FROM invalidation_covers;

-- name: totals_named
SELECT name, bucket, n FROM totals WHERE name >= :first AND name <= :last AND bucket <= :bucket;

-- name: targets
SELECT id, key, site, route, lane, rank, leased_until, listed, discovered, suppressed, orphaned_at, asked_at, crawls,
    checked_at, held, entity, condition, state, by_inputs
FROM targets
WHERE id IN (SELECT value ->> 0 FROM json_each(:ids))
ORDER BY id;

-- name: copies
SELECT url_id, kind, status, headers, body, read_at, route, expires_at, wrong_at, confirmed_at, verified_at, checked_at,
    check_after, check_state, outdated_at, renewed_at, change_gap,
    CASE WHEN dated_read_at = read_at THEN modified_at END, fully_checked_at, serves, device, key, canonical,
    canonical_at, names_itself, entity, size, asked_at, wrong_by, counted, vouched, doubtful, record, inputs, unchecked,
    earlier_serves, served_at, pending_serves, pending_at, suspected_by, placeholder
FROM copies
WHERE url_id IN (SELECT value ->> 0 FROM json_each(:ids))
ORDER BY url_id, device;

-- name: baselines
SELECT url_id, state FROM baselines WHERE url_id IN (SELECT value ->> 0 FROM json_each(:ids));

-- name: save_baseline
INSERT INTO baselines (url_id, state) VALUES (:url_id, :state) ON CONFLICT (url_id) DO UPDATE SET state = excluded.state;

-- This is written apart from the state, which every check changes, so that a check doesn't touch the index.
-- name: label_baseline
UPDATE baselines SET rule = :rule WHERE url_id = :url_id;

-- name: delete_baseline
DELETE FROM baselines WHERE url_id = :url_id;

-- name: insert_target
INSERT INTO targets (
    id, key, site, route, lane, rank, leased_until, listed, discovered, suppressed, orphaned_at, asked_at, crawls,
    checked_at, held, entity, condition, state, by_inputs
) VALUES (
    :id, :key, :site, :route, :lane, :rank, :leased_until, :listed, :discovered, :suppressed, :orphaned_at, :asked_at,
    :crawls, :checked_at, :held, :entity, :condition, :state, :by_inputs
);

-- name: update_target
UPDATE targets
SET route = :route, lane = :lane, rank = :rank, leased_until = :leased_until, listed = :listed,
    discovered = :discovered, suppressed = :suppressed, orphaned_at = :orphaned_at, asked_at = :asked_at,
    crawls = :crawls, checked_at = :checked_at, held = :held, entity = :entity, condition = :condition, state = :state,
    by_inputs = :by_inputs
WHERE id = :id;

-- A change of a lease or a job is written without touching the indexes that it has no bearing on.
-- name: move_target
UPDATE targets SET lane = :lane, rank = :rank, leased_until = :leased_until, state = :state WHERE id = :id;

-- This is all that a sweep changes of most targets, so it is written without touching the other indexes.
-- name: stamp_target
UPDATE targets SET checked_at = :checked_at WHERE id = :id;

-- name: delete_target
DELETE FROM targets WHERE id = :id;

-- name: insert_copy
INSERT INTO copies (
    url_id, device, key, kind, status, headers, body, read_at, expires_at, wrong_at, confirmed_at, verified_at,
    checked_at, check_after, route, size, asked_at, serves, wrong_by, counted, vouched, doubtful, record,
    check_state, canonical, canonical_at, names_itself, entity, outdated_at, renewed_at, change_gap, inputs, unchecked,
    modified_at, dated_read_at, earlier_serves, served_at, pending_serves, pending_at, suspected_by, placeholder,
    fully_checked_at
) VALUES (
    :url_id, :device, :key, :kind, :status, :headers, :body, :read_at, :expires_at, :wrong_at, :confirmed_at,
    :verified_at, :checked_at, :check_after, :route, :size, :asked_at, :serves, :wrong_by, :counted, :vouched,
    :doubtful, :record, :check_state, :canonical, :canonical_at, :names_itself, :entity, :outdated_at, :renewed_at,
    :change_gap, :inputs, :unchecked, :modified_at, :read_at,
    :earlier_serves, :served_at, :pending_serves, :pending_at, :suspected_by, :placeholder, :fully_checked_at
);

-- name: update_copy
UPDATE copies
SET kind = :kind, status = :status, headers = :headers, body = :body, read_at = :read_at, expires_at = :expires_at,
    wrong_at = :wrong_at, confirmed_at = :confirmed_at, verified_at = :verified_at, checked_at = :checked_at,
    check_after = :check_after, route = :route, size = :size, asked_at = :asked_at, serves = :serves,
    wrong_by = :wrong_by, counted = :counted, vouched = :vouched, doubtful = :doubtful, record = :record,
    canonical = :canonical, canonical_at = :canonical_at, names_itself = :names_itself, entity = :entity,
    check_state = :check_state, outdated_at = :outdated_at, renewed_at = :renewed_at, change_gap = :change_gap,
    inputs = :inputs, unchecked = :unchecked, modified_at = :modified_at, dated_read_at = :read_at,
    earlier_serves = :earlier_serves, served_at = :served_at, pending_serves = :pending_serves,
    pending_at = :pending_at, suspected_by = :suspected_by, placeholder = :placeholder,
    fully_checked_at = :fully_checked_at
WHERE url_id = :url_id AND device = :device;

-- name: stamp_copy
UPDATE copies
SET confirmed_at = :confirmed_at, verified_at = :verified_at, checked_at = :checked_at, check_after = :not_before,
    check_state = :state, canonical_at = :canonical_at, serves = :serves, counted = :counted,
    outdated_at = :outdated_at, renewed_at = :renewed_at, earlier_serves = :earlier_serves, served_at = :served_at,
    pending_serves = :pending_serves, pending_at = :pending_at, suspected_by = :suspected_by,
    fully_checked_at = :fully_checked_at
WHERE url_id = :url_id AND device = :device;

-- name: delete_copy
DELETE FROM copies WHERE url_id = :url_id AND device = :device;

-- name: insert_body
INSERT INTO bodies (hash, data) VALUES (:hash, :data) ON CONFLICT DO NOTHING;

-- name: delete_unused_body
DELETE FROM bodies WHERE hash = :hash AND NOT EXISTS (SELECT 1 FROM copies WHERE body = :hash);

-- name: target_ids_after
SELECT id FROM targets WHERE id > :after ORDER BY id LIMIT :limit;

-- name: insert_event
INSERT INTO events (url_id, at, kind, detail) VALUES (:url_id, :at, :kind, :detail);

-- Each row of :changes is a name, a bucket and an amount.
-- name: add_totals
INSERT INTO totals (name, bucket, n)
SELECT value ->> 0, CAST(value ->> 1 AS BIGINT), CAST(value ->> 2 AS BIGINT) FROM json_each(:changes) WHERE TRUE
ON CONFLICT (name, bucket) DO UPDATE SET n = totals.n + excluded.n
RETURNING name, bucket, n;

-- name: drop_empty_total
DELETE FROM totals WHERE name = :name AND bucket = :bucket AND n = 0;

-- name: total
SELECT n FROM totals WHERE name = :name AND bucket = 0;

-- This is one statement, so that a job on its way from due to leased is seen in one of them.
-- name: counts
SELECT name, n FROM totals WHERE name > 'count ' AND name < 'count!'
UNION ALL
SELECT 'due', CAST(
    (SELECT coalesce(sum(n), 0) FROM totals WHERE name = 'minute' AND bucket < :minute)
    + (SELECT count(*) FROM targets WHERE rank >= :minute_began AND rank <= :now)
    AS BIGINT
)
UNION ALL
SELECT 'leased', count(*) FROM targets WHERE leased_until > :now;

-- name: rate_state
SELECT next_at, slowdown, slowed_at, closed_until FROM paces WHERE name = :name;

-- name: add_rate_state
INSERT INTO paces (name, next_at, slowdown, slowed_at, closed_until) VALUES (:name, 0, 1, 0, 0) ON CONFLICT DO NOTHING;

-- name: set_rate_state
UPDATE paces SET next_at = :next_at, slowdown = :slowdown, slowed_at = :slowed_at, closed_until = :closed_until
WHERE name = :name;

-- name: spend_budget
INSERT INTO budgets (name, hour, spent) VALUES (:name, :hour, 1)
ON CONFLICT (name, hour) DO UPDATE SET spent = budgets.spent + 1 WHERE budgets.spent < :limit
RETURNING spent;

-- name: budget_spent
SELECT spent FROM budgets WHERE name = :name AND hour = :hour;

-- name: withdraw_brief_copies
UPDATE copies SET wrong_at = :now
WHERE kind = 'brief' AND canonical = :canonical AND wrong_at IS NULL AND status = 200 AND read_at < :now
    AND NOT names_itself;

-- The look-ups follow. OFFSET 0 keeps PostgreSQL from walking a table, by a plan that it made while that was small.
-- name: hits
SELECT asked.key, c.kind, c.status, c.headers, c.body, c.read_at, c.route, c.expires_at, c.wrong_at,
    c.confirmed_at, c.verified_at, c.checked_at, c.check_after, c.check_state, c.outdated_at, c.renewed_at, c.change_gap,
    CASE WHEN c.dated_read_at = c.read_at THEN c.modified_at END, c.fully_checked_at, c.serves,
    CASE WHEN c.read_at <= (SELECT max(at) FROM invalidations) THEN (SELECT listed FROM invalidation_covers) END
FROM json_each(:asked) AS asked
CROSS JOIN copies c -- sqlite
CROSS JOIN LATERAL (SELECT * FROM copies WHERE url_id = asked.key OFFSET 0) c -- postgres
WHERE c.url_id = asked.key AND c.device = :device;

-- name: bodies
SELECT asked.key, b.data
FROM json_each(:asked) AS asked
CROSS JOIN bodies b -- sqlite
CROSS JOIN LATERAL (SELECT * FROM bodies WHERE hash = asked.key OFFSET 0) b -- postgres
WHERE b.hash = asked.key;

-- name: leased_ids
SELECT id FROM targets WHERE leased_until IS NOT NULL;

-- name: add_input_user
INSERT INTO input_users (input_id, url_id) VALUES (:input_id, :url_id) ON CONFLICT DO NOTHING;

-- name: delete_input_user
DELETE FROM input_users WHERE input_id = :input_id AND url_id = :url_id;

-- name: count_answer_user
UPDATE answers SET users = users + :change WHERE input_id = :input_id AND version = :version;

-- An input's latest answer stays, whether or not a copy has it.
-- name: delete_unused_answer
DELETE FROM answers
WHERE input_id = :input_id AND version = :version AND users <= 0
    AND version <> (SELECT version FROM inputs WHERE id = :input_id);

-- name: delete_unused_input
DELETE FROM inputs WHERE id = :input_id AND NOT EXISTS (SELECT 1 FROM input_users WHERE input_id = :input_id);

-- name: other_body
SELECT data FROM bodies
WHERE hash = (SELECT body FROM copies WHERE url_id = :id AND device = :device AND kind = 'render' AND body <> :hash);

-- Each row of :replaced is a URL's id and a body's hash.
-- name: keep_past_bodies
INSERT INTO past_bodies (url_id, hash, replaced_at, reviewed, size, data)
SELECT value ->> 0, b.hash, :now, FALSE, length(b.data) + :row_bytes, b.data
FROM json_each(:replaced)
CROSS JOIN bodies b -- sqlite
CROSS JOIN LATERAL (SELECT * FROM bodies WHERE hash = value ->> 1 OFFSET 0) b -- postgres
WHERE b.hash = value ->> 1
    AND coalesce((SELECT n FROM totals WHERE name = 'history past bytes' AND bucket = 0), 0)
        < (SELECT CAST(meta.value AS BIGINT) FROM meta WHERE name = 'room for past bodies')
ON CONFLICT DO NOTHING
RETURNING size;

-- The first condition keeps PostgreSQL from walking the table.
-- name: delete_past_bodies
DELETE FROM past_bodies
WHERE url_id IN (SELECT value ->> 0 FROM json_each(:bodies))
    AND (url_id, hash) IN (SELECT value ->> 0, value ->> 1 FROM json_each(:bodies))
RETURNING size;

-- name: delete_past_bodies_of
DELETE FROM past_bodies WHERE url_id IN (SELECT value ->> 0 FROM json_each(:ids)) RETURNING size;

-- name: delete_fetches_of
DELETE FROM fetches WHERE url_id IN (SELECT value ->> 0 FROM json_each(:ids)) RETURNING times;
