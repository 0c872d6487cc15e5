-- name: entities
SELECT id, canonical, observer, first_read_at, last_read_at, marked_at, adopted_at, rehearsed_at
FROM entities
WHERE id IN (SELECT value ->> 0 FROM json_each(:ids))
ORDER BY id;

-- name: insert_entity
INSERT INTO entities (id, canonical, observer, first_read_at, last_read_at, marked_at, adopted_at, rehearsed_at)
VALUES (:id, :canonical, :observer, :first_read_at, :last_read_at, :marked_at, :adopted_at, :rehearsed_at);

-- name: update_entity
UPDATE entities
SET canonical = :canonical, observer = :observer, first_read_at = :first_read_at, last_read_at = :last_read_at,
    marked_at = :marked_at, adopted_at = :adopted_at, rehearsed_at = :rehearsed_at
WHERE id = :id;

-- name: spelling_ids
SELECT id FROM targets WHERE entity = :entity
UNION
SELECT url_id FROM copies WHERE entity = :entity;

-- name: keys_in_rotation
SELECT key FROM targets WHERE entity = :entity AND suppressed IS NULL AND orphaned_at IS NULL;

-- A look-up of all that an entity serve needs, in which each URL's entry is its entity.
-- The spelling's own target, if it has one, is the row with a state.
-- name: siblings
SELECT asked.key, NULL, t.id, t.key, e.canonical, e.last_read_at,
    c.kind, c.status, c.headers, c.body, c.read_at, c.expires_at, c.wrong_at,
    c.confirmed_at, c.verified_at, c.checked_at, c.check_after, c.check_state, c.canonical, c.canonical_at,
    c.names_itself,
    CASE WHEN c.read_at <= (SELECT max(at) FROM invalidations) THEN (SELECT listed FROM invalidation_covers) END,
    c.route
FROM json_each(:asked) AS asked
CROSS JOIN targets t -- sqlite
CROSS JOIN LATERAL (SELECT * FROM targets WHERE entity = asked.value AND suppressed IS NULL OFFSET 0) t -- postgres
LEFT JOIN copies c -- sqlite
LEFT JOIN LATERAL (SELECT * FROM copies WHERE url_id = t.id OFFSET 0) c -- postgres
    ON c.url_id = t.id AND c.device = :device AND c.kind = 'render'
LEFT JOIN entities e -- sqlite
LEFT JOIN LATERAL (SELECT * FROM entities WHERE id = t.entity OFFSET 0) e -- postgres
    ON e.id = t.entity
WHERE t.entity = asked.value AND t.suppressed IS NULL AND t.orphaned_at IS NULL
UNION ALL
SELECT asked.key, t.state, t.id, t.key, NULL, NULL,
    NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM json_each(:asked) AS asked
CROSS JOIN targets t -- sqlite
CROSS JOIN LATERAL (SELECT * FROM targets WHERE id = asked.key OFFSET 0) t -- postgres
WHERE t.id = asked.key;

-- name: entity_ids_after
SELECT id FROM entities WHERE id > :after ORDER BY id LIMIT :limit;

-- name: delete_unused_entities
DELETE FROM entities
WHERE id > :after AND id <= :last AND last_read_at < :before
    AND NOT EXISTS (SELECT 1 FROM targets WHERE entity = entities.id);
