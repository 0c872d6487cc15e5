-- name: copy_keys_after
SELECT url_id, key FROM copies WHERE url_id > :after ORDER BY url_id LIMIT :limit;

-- name: leased_keys
SELECT id, key FROM targets WHERE leased_until IS NOT NULL;
