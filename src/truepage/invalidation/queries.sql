-- name: copy_keys_after
SELECT url_id, key FROM copies WHERE url_id > :after ORDER BY url_id LIMIT :limit;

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

-- name: delete_invalidation
DELETE FROM invalidations WHERE id = :id RETURNING id;

-- name: named_values
SELECT asked.key, m.value
FROM json_each(:asked) AS asked
CROSS JOIN meta m -- sqlite
CROSS JOIN LATERAL (SELECT * FROM meta WHERE name = asked.key OFFSET 0) m -- postgres
WHERE m.name = asked.key;
