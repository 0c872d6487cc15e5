-- name: meta
SELECT value FROM meta WHERE name = :name;

-- name: metas
SELECT name, value FROM meta WHERE name IN (SELECT names.value ->> 0 FROM json_each(:names) AS names);

-- name: clock
SELECT name, value FROM meta WHERE name IN (:seen, :step);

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

-- name: invalidate
INSERT INTO invalidations (id, scope, source, verifiable, at, reason, patterns)
VALUES (:id, :scope, :source, :verifiable, :at, :reason, :patterns);

-- name: delete_old_invalidations
DELETE FROM invalidations
WHERE scope = :scope AND source = :source AND verifiable = :verifiable AND patterns = :patterns AND id <= (
    SELECT id FROM invalidations
    WHERE scope = :scope AND source = :source AND verifiable = :verifiable AND patterns = :patterns
    ORDER BY id DESC LIMIT 1 OFFSET :keep
);

-- name: invalidations
SELECT id, scope, source, verifiable, at, reason FROM invalidations ORDER BY id;

-- name: invalidation_covers
SELECT listed FROM invalidation_covers;

-- name: delete_invalidation
DELETE FROM invalidations WHERE id = :id RETURNING id;
