-- name: guards
SELECT rule, site, field, witnessed, disagreed, armed FROM guards ORDER BY rule, site, field;

-- name: guard
SELECT witnessed, disagreed, armed FROM guards WHERE rule = :rule AND site = :site AND field = :field;

-- name: add_guard
INSERT INTO guards (rule, site, field, witnessed, disagreed, armed) VALUES (:rule, :site, :field, 0, 0, TRUE)
ON CONFLICT DO NOTHING;

-- name: set_guard
UPDATE guards SET witnessed = :witnessed, disagreed = :disagreed, armed = :armed
WHERE rule = :rule AND site = :site AND field = :field;

-- name: blamed
SELECT url_id FROM copies WHERE wrong_by IS NOT NULL AND wrong_by LIKE '%' || :field || '%';

-- name: running_passes
SELECT id FROM passes WHERE ended_at IS NULL ORDER BY kind, id;

-- name: pass
SELECT state FROM passes WHERE id = :id;

-- name: latest_pass
SELECT id FROM passes WHERE kind = :kind AND dry_run = :dry_run ORDER BY id DESC LIMIT 1;

-- name: recent_passes
SELECT state FROM passes WHERE kind = :kind ORDER BY id DESC LIMIT :limit;

-- name: next_pass_id
SELECT coalesce(max(id), 0) + 1 FROM passes;

-- name: insert_pass
INSERT INTO passes (id, kind, dry_run, state) VALUES (:id, :kind, :dry_run, :state);

-- name: save_pass
UPDATE passes SET ended_at = :ended_at, state = :state WHERE id = :id;

-- name: least_recently_checked
SELECT id, key, checked_at
FROM targets
WHERE suppressed IS NULL AND orphaned_at IS NULL AND (checked_at, id) > (:checked_at, :id) AND checked_at < :horizon
ORDER BY checked_at, id
LIMIT :limit;

-- Ids are digests, so their order is a fixed shuffle.
-- name: in_id_order
SELECT id, key, 0 FROM targets WHERE id > :id AND suppressed IS NULL AND orphaned_at IS NULL ORDER BY id LIMIT :limit;

-- name: of_rule_in_id_order
SELECT id, key, 0
FROM baselines
CROSS JOIN targets -- sqlite
CROSS JOIN LATERAL (SELECT * FROM targets WHERE id = url_id OFFSET 0) targets -- postgres
WHERE rule = :rule AND url_id > :id AND id = url_id AND suppressed IS NULL AND orphaned_at IS NULL
ORDER BY url_id
LIMIT :limit;

-- name: keys_of
SELECT id, key FROM targets WHERE id IN (SELECT value ->> 0 FROM json_each(:ids));
