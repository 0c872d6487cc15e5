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

-- name: stamp_entity
UPDATE entities SET last_read_at = :last_read_at WHERE id = :id;

-- This look-up reads all that an entity serve needs. Each URL's entry is its entity.
-- The URL's own target, if it has one, is the row with a state.
-- name: siblings
SELECT asked.key, c.kind, c.status, c.headers, c.body, c.read_at, c.route, c.expires_at, c.wrong_at,
    c.confirmed_at, c.verified_at, c.checked_at, c.check_after, c.check_state, c.outdated_at, c.renewed_at, c.change_gap,
    CASE WHEN c.dated_read_at = c.read_at THEN c.modified_at END, c.fully_checked_at, c.serves,
    CASE WHEN c.read_at <= (SELECT max(at) FROM invalidations) THEN (SELECT listed FROM invalidation_covers) END,
    t.id, t.key, c.canonical, c.canonical_at, c.names_itself, e.canonical, e.last_read_at, NULL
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
SELECT asked.key, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
    NULL, NULL, NULL, t.id, t.key, NULL, NULL, NULL, NULL, NULL, t.state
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

-- name: active_entity_keys
SELECT asked.key, t.key
FROM json_each(:asked) AS asked
CROSS JOIN targets t -- sqlite
CROSS JOIN LATERAL (SELECT * FROM targets WHERE entity = asked.key AND suppressed IS NULL OFFSET 0) t -- postgres
WHERE t.entity = asked.key AND t.suppressed IS NULL AND t.orphaned_at IS NULL;

-- name: entity_page_ids
SELECT id FROM targets WHERE entity = :entity
UNION
SELECT url_id FROM copies WHERE entity = :entity;
