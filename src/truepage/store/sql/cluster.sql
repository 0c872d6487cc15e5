-- name: meta
SELECT value FROM meta WHERE name = :name;

-- name: set_meta
INSERT INTO meta (name, value) VALUES (:name, :value) ON CONFLICT (name) DO UPDATE SET value = excluded.value;

-- name: add_meta
INSERT INTO meta (name, value) VALUES (:name, :value) ON CONFLICT DO NOTHING;

-- name: heartbeat
INSERT INTO nodes (name, roles, slots, started_at, seen_at, problem) VALUES (:name, :roles, :slots, :now, :now, :problem)
ON CONFLICT (name) DO UPDATE SET slots = excluded.slots, seen_at = excluded.seen_at, problem = excluded.problem;

-- name: live_nodes
SELECT name, roles, slots, started_at, seen_at, problem FROM nodes WHERE seen_at > :since ORDER BY name;

-- name: delete_nodes
DELETE FROM nodes WHERE name = :name OR seen_at < :before;

-- name: invalidate
INSERT INTO invalidations (scope, source, verifiable, at, reason) VALUES (:scope, :source, :verifiable, :at, :reason)
ON CONFLICT (scope, source, verifiable) DO UPDATE
SET at = CASE WHEN excluded.at > invalidations.at THEN excluded.at ELSE invalidations.at END, reason = excluded.reason;

-- name: invalidations
SELECT scope, source, verifiable, at, reason FROM invalidations ORDER BY at;

-- name: delete_invalidation
DELETE FROM invalidations WHERE scope = :scope RETURNING scope;
