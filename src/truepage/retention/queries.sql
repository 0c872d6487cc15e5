-- name: least_asked_targets
SELECT id FROM targets WHERE discovered ORDER BY asked_at LIMIT :limit;

-- name: long_unasked_targets
SELECT id FROM targets WHERE discovered AND asked_at < :before LIMIT :limit;

-- name: least_asked_copies
SELECT url_id, size FROM copies WHERE expires_at IS NOT NULL ORDER BY asked_at LIMIT :limit;

-- name: expired_copies
SELECT url_id FROM copies WHERE expires_at <= :now ORDER BY expires_at LIMIT :limit;

-- name: old_orphans
SELECT id FROM targets WHERE orphaned_at < :before LIMIT :limit;

-- name: delete_old_events
DELETE FROM events
WHERE seq <= (SELECT max(seq) FROM (SELECT seq FROM events ORDER BY seq LIMIT :limit) oldest)
    AND (at < :before OR seq <= (SELECT max(seq) FROM events) - :keep)
RETURNING seq;

-- name: delete_old_budgets
DELETE FROM budgets WHERE hour < :hour;

-- Rows that were written together go together, so a batch can be a little over :limit.
-- name: delete_old_detections
DELETE FROM detections
WHERE at <= (SELECT max(at) FROM (SELECT at FROM detections WHERE at < :before ORDER BY at LIMIT :limit) oldest)
RETURNING url_id;

-- name: delete_old_passes
DELETE FROM passes
WHERE ended_at < :before
    AND id < (SELECT max(id) FROM passes newer WHERE newer.kind = passes.kind AND newer.dry_run = passes.dry_run);

-- name: delete_old_serves
DELETE FROM serves
WHERE rowid IN (SELECT rowid FROM serves WHERE hour < :hour ORDER BY hour LIMIT :limit) -- sqlite
WHERE ctid = ANY (ARRAY(SELECT ctid FROM serves WHERE hour < :hour ORDER BY hour LIMIT :limit)) -- postgres
RETURNING hour;

-- name: delete_unused_endpoints
DELETE FROM endpoints WHERE NOT EXISTS (SELECT 1 FROM inputs WHERE endpoint = endpoints.id);

-- name: unreviewed_past_bodies
SELECT url_id FROM past_bodies WHERE reviewed = FALSE AND replaced_at < :before ORDER BY replaced_at LIMIT :limit;

-- A body can come back and be replaced again, so they are ordered by when each was last sent.
-- name: past_bodies_of
SELECT url_id, hash, (SELECT max(last_at) FROM serves WHERE serves.url_id = p.url_id AND body = p.hash)
FROM past_bodies p
WHERE url_id IN (SELECT value ->> 0 FROM json_each(:ids)) AND replaced_at < :before;

-- name: review_past_bodies
UPDATE past_bodies SET reviewed = TRUE
WHERE url_id IN (SELECT value ->> 0 FROM json_each(:ids)) AND replaced_at < :before AND NOT reviewed;

-- name: oldest_past_bodies
SELECT url_id, hash, size, replaced_at FROM past_bodies WHERE reviewed = :reviewed ORDER BY replaced_at LIMIT :limit;

-- PostgreSQL gives the disk its room back only for a table that is emptied in this way.
-- name: truncate_past_bodies
TRUNCATE past_bodies; -- postgres
DELETE FROM past_bodies; -- sqlite

-- name: past_body
SELECT data FROM past_bodies WHERE hash = :hash LIMIT 1;

-- name: kept_bodies
SELECT value ->> 0 FROM json_each(:hashes)
WHERE (SELECT 1 FROM bodies WHERE hash = value ->> 0) = 1
    OR (SELECT 1 FROM past_bodies WHERE hash = value ->> 0 LIMIT 1) = 1;

-- Rows that were written together go together, so a batch can be a little over :limit.
-- name: delete_old_fetches
DELETE FROM fetches
WHERE last_at <= (
    SELECT max(last_at) FROM (SELECT last_at FROM fetches WHERE last_at < :before ORDER BY last_at LIMIT :limit) oldest
)
RETURNING times;
