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
SELECT id, key, checked_at, by_inputs
FROM targets
WHERE suppressed IS NULL AND orphaned_at IS NULL AND (checked_at, id) > (:checked_at, :id) AND checked_at < :horizon
ORDER BY checked_at, id
LIMIT :limit;

-- Ids are digests, so their order is a fixed shuffle.
-- name: in_id_order
SELECT id, key, 0, by_inputs
FROM targets
WHERE id > :id AND suppressed IS NULL AND orphaned_at IS NULL ORDER BY id LIMIT :limit;

-- name: of_rule_in_id_order
SELECT id, key, 0
FROM baselines
CROSS JOIN targets -- sqlite
CROSS JOIN LATERAL (SELECT * FROM targets WHERE id = url_id OFFSET 0) targets -- postgres
WHERE rule = :rule AND url_id > :id AND id = url_id AND suppressed IS NULL AND orphaned_at IS NULL
ORDER BY url_id
LIMIT :limit;

-- name: keys_of
SELECT id, key, 0, by_inputs FROM targets WHERE id IN (SELECT value ->> 0 FROM json_each(:ids));

-- name: by_inputs_least_recently_checked
SELECT id, key, checked_at, by_inputs
FROM targets
WHERE by_inputs AND suppressed IS NULL AND orphaned_at IS NULL AND site = :site
    AND (checked_at, id) > (:checked_at, :id) AND checked_at < :horizon
ORDER BY checked_at, id
LIMIT :limit;

-- name: inputs
SELECT id, endpoint, request, state FROM inputs WHERE id IN (SELECT value ->> 0 FROM json_each(:ids)) ORDER BY id;

-- name: add_input
INSERT INTO inputs (id, endpoint, request, version, state, due_at)
VALUES (:id, :endpoint, :request, :version, :state, :due_at)
ON CONFLICT DO NOTHING;

-- name: save_input
UPDATE inputs SET version = :version, state = :state WHERE id = :id;

-- name: set_input_due
UPDATE inputs SET due_at = :due_at WHERE id = :id;

-- name: bring_input_forward
UPDATE inputs SET due_at = :due_at WHERE id = :id AND (due_at IS NULL OR due_at > :due_at);

-- name: due_inputs
SELECT id FROM inputs WHERE due_at <= :now ORDER BY due_at LIMIT :limit;

-- name: spread_input
UPDATE inputs SET spread_at = :at WHERE id = :id;

-- name: spreading_inputs
SELECT id FROM inputs WHERE spread_at <= :now ORDER BY spread_at LIMIT :limit;

-- name: inputs_of_endpoint
SELECT id FROM inputs WHERE endpoint = :endpoint AND id > :after ORDER BY id LIMIT :limit;

-- name: answer
SELECT data FROM answers WHERE input_id = :input_id AND version = :version;

-- name: has_answer
SELECT 1 FROM answers WHERE input_id = :input_id AND version = :version;

-- name: add_answer
INSERT INTO answers (input_id, version, users, data) VALUES (:input_id, :version, 0, :data) ON CONFLICT DO NOTHING;

-- Answers of one version differ only in what is volatile. One that a copy's render got stays as it was.
-- name: set_answer
INSERT INTO answers (input_id, version, users, data) VALUES (:input_id, :version, 0, :data)
ON CONFLICT (input_id, version) DO UPDATE SET data = excluded.data WHERE answers.users <= 0;

-- name: delete_replaced_answers
DELETE FROM answers WHERE input_id = :input_id AND version = :replaced AND users <= 0;

-- name: count_input_users
SELECT CAST(coalesce(sum(users), 0) AS BIGINT) FROM answers WHERE input_id = :input_id;

-- name: another_user
SELECT 1 FROM input_users WHERE input_id = :input_id AND url_id <> :url_id LIMIT 1;

-- name: users_after
SELECT url_id FROM input_users WHERE input_id = :input_id AND url_id > :after ORDER BY url_id LIMIT :limit;

-- name: most_crawled_users
SELECT url_id FROM input_users
WHERE input_id = :input_id
ORDER BY coalesce((SELECT crawls FROM targets WHERE id = url_id), 0) DESC
LIMIT :limit;

-- name: users_among_most_crawled
SELECT id
FROM (SELECT id, crawls FROM targets WHERE crawls > 0 ORDER BY crawls DESC LIMIT :among) most
WHERE (SELECT 1 FROM input_users WHERE input_id = :input_id AND url_id = most.id) = 1
ORDER BY crawls DESC
LIMIT :limit;

-- name: key_of_a_user
SELECT key FROM targets
WHERE id = (SELECT url_id FROM input_users WHERE input_id = :input_id AND url_id > :after ORDER BY url_id LIMIT 1);

-- name: add_endpoint
INSERT INTO endpoints (id, label, state) VALUES (:id, :label, '{}') ON CONFLICT DO NOTHING;

-- name: endpoint_states
SELECT id, state FROM endpoints WHERE id IN (SELECT value ->> 0 FROM json_each(:ids)) ORDER BY id;

-- name: save_endpoint
UPDATE endpoints SET state = :state WHERE id = :id;

-- name: recheck_endpoint
UPDATE endpoints SET recheck_after = :after WHERE id = :id;

-- name: rechecking_endpoint
SELECT id, recheck_after FROM endpoints WHERE recheck_after IS NOT NULL ORDER BY id LIMIT 1;

-- name: pages_named
SELECT url_id, steps FROM page_names WHERE name = :name ORDER BY steps LIMIT :limit;

-- name: inputs_named
SELECT input_id FROM input_names WHERE name = :name LIMIT :limit;

-- name: names_of_page
SELECT name, steps FROM page_names WHERE url_id = :url_id;

-- name: add_url_name
INSERT INTO page_names (url_id, name, steps) VALUES (:url_id, :name, 0)
ON CONFLICT (url_id, name) DO UPDATE SET steps = 0 WHERE page_names.steps <> 0;

-- name: add_page_name
INSERT INTO page_names (url_id, name, steps) VALUES (:url_id, :name, 1) ON CONFLICT DO NOTHING;

-- name: delete_page_name
DELETE FROM page_names WHERE url_id = :url_id AND name = :name;

-- name: names_of_input
SELECT name FROM input_names WHERE input_id = :id;

-- name: add_input_name
INSERT INTO input_names (input_id, name) VALUES (:id, :name) ON CONFLICT DO NOTHING;

-- name: delete_input_name
DELETE FROM input_names WHERE input_id = :id AND name = :name;

-- name: answer_in_use
SELECT 1 FROM answers WHERE input_id = :id AND version = :version AND users > 0;

-- name: most_used_endpoints
SELECT substr(name, 10), n FROM totals WHERE name > 'endpoint ' AND name < 'endpoint!' ORDER BY n DESC, name LIMIT :limit;

-- name: count_hook_names
SELECT count(*) FROM hook_queue;

-- A name that still waits for its first look keeps its place. Any other begins again.
-- name: add_hook_name
INSERT INTO hook_queue (name, looks, due_at, not_before) VALUES (:name, 0, :due_at, 0)
ON CONFLICT (name) DO UPDATE
SET looks = 0,
    due_at = CASE WHEN hook_queue.not_before > excluded.due_at THEN hook_queue.not_before ELSE excluded.due_at END
WHERE hook_queue.looks > 0;

-- name: due_hook_names
SELECT name, looks FROM hook_queue WHERE due_at <= :now ORDER BY looks, due_at LIMIT :limit;

-- name: move_hook_name
UPDATE hook_queue SET looks = looks + 1, due_at = :due_at, not_before = :not_before WHERE name = :name;

-- name: delete_hook_name
DELETE FROM hook_queue WHERE name = :name;

-- Each row of :serves is a URL's id, a device, the copy's read and confirmation times, its last serve, and a number.
-- name: served_copies
SELECT url_id FROM copies WHERE url_id IN (SELECT value ->> 0 FROM json_each(:serves)) ORDER BY url_id, device;

-- name: detections_of_serves
SELECT CAST(served.value ->> 5 AS BIGINT), d.detector, d.field
FROM json_each(:serves) AS served
CROSS JOIN detections d -- sqlite
CROSS JOIN LATERAL (SELECT * FROM detections WHERE url_id = served.value ->> 0 OFFSET 0) d -- postgres
WHERE d.url_id = served.value ->> 0 AND d.device = served.value ->> 1
    AND abs(d.read_at - CAST(served.value ->> 2 AS DOUBLE PRECISION)) < 0.000001
    AND d.at + 0.000001 >= CAST(served.value ->> 3 AS DOUBLE PRECISION)
    AND (d.right_at = d.read_at OR d.right_at <= CAST(served.value ->> 4 AS DOUBLE PRECISION) + 0.000001);

-- Each row of :serves is a URL's id, a device, a count, and the time of the last serve. A copy takes over the serves of
-- the one before it that came after its own render began, since that render can't vouch for them.
-- name: tally_serves
UPDATE copies
SET serves = serves + CASE WHEN served.last_at < confirmed_at THEN 0 ELSE served.times END,
    earlier_serves = earlier_serves + CASE WHEN served.last_at < confirmed_at THEN served.times ELSE 0 END,
    served_at = CASE WHEN served.last_at > served_at THEN served.last_at ELSE served_at END
FROM (
    SELECT value ->> 0 AS id, value ->> 1 AS its_device,
        CAST(value ->> 2 AS BIGINT) AS times, CAST(value ->> 3 AS DOUBLE PRECISION) AS last_at
    FROM json_each(:serves)
) AS served
WHERE url_id = served.id AND device = served.its_device AND served.last_at + 0.000001 >= read_at;

-- :serves is as for `tally_serves`.
-- name: set_serves_aside
INSERT INTO serves_set_aside (url_id, device, times, last_at)
SELECT value ->> 0, value ->> 1, CAST(value ->> 2 AS BIGINT), CAST(value ->> 3 AS DOUBLE PRECISION)
FROM json_each(:serves)
WHERE (SELECT 1 FROM copies WHERE url_id = value ->> 0 AND device = value ->> 1) = 1
ON CONFLICT (url_id, device) DO UPDATE
SET times = serves_set_aside.times + excluded.times,
    last_at = CASE WHEN excluded.last_at > serves_set_aside.last_at THEN excluded.last_at ELSE serves_set_aside.last_at END;

-- name: take_serves_set_aside
DELETE FROM serves_set_aside WHERE url_id IN (SELECT value ->> 0 FROM json_each(:ids))
RETURNING url_id, device, times, last_at;

-- name: detections_of_copy
SELECT serves, at FROM detections WHERE url_id = :url_id AND device = :device AND read_at = :read_at;

-- name: add_copy_detection
INSERT INTO detections (url_id, device, right_at, detector, field, at, read_at, serves)
VALUES (:url_id, :device, :right_at, :by, :field, :now, :read_at, :serves)
ON CONFLICT DO NOTHING
RETURNING url_id;

-- name: brief_copies_to_detect
SELECT url_id FROM copies
WHERE kind = 'brief' AND canonical = :canonical AND wrong_at IS NULL AND status = 200 AND NOT names_itself
ORDER BY url_id, device;

-- These are the copies that `withdraw_brief_copies` is about to mark.
-- name: detect_brief_copies
INSERT INTO detections (url_id, device, right_at, detector, field, at, read_at, serves)
SELECT url_id, device, read_at, :by, :field, :now, read_at,
    serves + coalesce((SELECT times FROM serves_set_aside s WHERE s.url_id = copies.url_id AND s.device = copies.device), 0)
FROM copies
WHERE kind = 'brief' AND canonical = :canonical AND wrong_at IS NULL AND status = 200 AND NOT names_itself
ON CONFLICT DO NOTHING
RETURNING serves;

-- name: hand_on_serves
UPDATE copies
SET serves = serves + :serves, served_at = CASE WHEN :served_at > served_at THEN :served_at ELSE served_at END
WHERE url_id = :canonical AND device = :device AND kind = 'render'
    AND NOT EXISTS (SELECT 1 FROM detections d WHERE d.url_id = :url_id AND d.device = :device AND d.read_at = :read_at);
