-- name: add_figure
INSERT INTO analytics (grain, name, bucket, labels, value) VALUES (:grain, :name, :bucket, :labels, :value)
ON CONFLICT (grain, name, bucket, labels) DO UPDATE SET value = analytics.value + excluded.value;

-- name: figures
SELECT bucket, labels, value FROM analytics WHERE grain = :grain AND name = :name AND bucket >= :bucket;

-- name: delete_old_figures
DELETE FROM analytics WHERE grain = :grain AND name = :name AND bucket < :bucket;

-- name: events_of
SELECT at, kind, detail FROM events WHERE url_id = :id AND at < :before ORDER BY at DESC, seq DESC LIMIT :limit;

-- name: search
SELECT substr(key, 1, 200), id
FROM targets
WHERE condition = :condition
    AND substr(key, 1, 200) >= :after_key AND substr(key, 1, 200) < :end_key
    AND (substr(key, 1, 200) > :after_key OR id > :after_id)
    AND substr(key, 1, length(CAST(:prefix AS TEXT))) = :prefix
ORDER BY substr(key, 1, 200), id
LIMIT :limit;

-- name: search_unchecked
SELECT DISTINCT start, url_id
FROM (
    SELECT *, substr(key, 1, 200)
        COLLATE "C" -- postgres
        AS start
    FROM copies
) AS c
WHERE unchecked IS NOT NULL AND start >= :after_key AND start < :end_key
    AND (start > :after_key OR url_id > :after_id)
    AND substr(key, 1, length(CAST(:prefix AS TEXT))) = :prefix
ORDER BY start, url_id
LIMIT :limit;

-- The sum keeps the planner off the index of times.
-- name: search_many_outdated
SELECT DISTINCT start, url_id
FROM (
    SELECT *, substr(key, 1, 200)
        COLLATE "C" -- postgres
        AS start
    FROM copies
) AS c
WHERE outdated_at IS NOT NULL AND outdated_at + 0 <= :now AND wrong_at IS NULL
    AND start >= :after_key AND start < :end_key
    AND (start > :after_key OR url_id > :after_id)
    AND substr(key, 1, length(CAST(:prefix AS TEXT))) = :prefix
ORDER BY start, url_id
LIMIT :limit;

-- name: search_few_outdated
WITH outdated AS MATERIALIZED (
    SELECT url_id, key, substr(key, 1, 200)
        COLLATE "C" -- postgres
        AS start
    FROM copies
    WHERE outdated_at <= :now AND wrong_at IS NULL
    ORDER BY outdated_at
)
SELECT DISTINCT start, url_id
FROM outdated
WHERE (start > :after_key OR (start = :after_key AND url_id > :after_id))
    AND substr(key, 1, length(CAST(:prefix AS TEXT))) = :prefix
ORDER BY start, url_id
LIMIT :limit;

-- name: count_outdated
SELECT count(DISTINCT url_id)
FROM (SELECT url_id FROM copies WHERE outdated_at <= :now AND wrong_at IS NULL ORDER BY outdated_at LIMIT :limit) AS c;

-- Each value is the time at which the session would have ended anyway, in ten digits.
-- name: delete_expired_sign_outs
DELETE FROM meta WHERE name LIKE 'signed out %' AND value < :now;

-- name: oldest_waits
SELECT (SELECT min(rank) FROM targets WHERE rank > 0),
    (SELECT min(wrong_at) FROM copies WHERE wrong_at IS NOT NULL AND kind = 'render');

-- name: passes_since
SELECT state FROM passes WHERE ended_at IS NULL OR ended_at >= :since ORDER BY id DESC;

-- name: latest_detections
SELECT url_id, at FROM detections WHERE at >= :since ORDER BY at DESC LIMIT :limit;

-- name: detections_after
SELECT at, url_id, device, right_at, detector, field
FROM detections
WHERE at >= :at AND (at, url_id, device, right_at) > (:at, :url_id, :device, :right_at)
ORDER BY at, url_id, device, right_at
LIMIT :limit;

-- name: latest_serves
SELECT url_id, device, detail, bot, times, first_at, last_at FROM serves WHERE hour >= :hour ORDER BY hour DESC LIMIT :limit;

-- name: end_of_serves
SELECT max(url_id) FROM (SELECT url_id FROM serves WHERE url_id > :after ORDER BY url_id LIMIT :limit) AS next_serves;

-- name: serves_between
SELECT url_id, device, detail, bot, times, first_at, last_at FROM serves WHERE url_id > :after AND url_id <= :last;

-- name: last_event
SELECT coalesce(max(seq), 0) FROM events;

-- name: event_up_to
SELECT seq, at FROM events WHERE seq <= :last ORDER BY seq DESC LIMIT 1;

-- The sum keeps the planner off the index by URL, which also holds the time.
-- name: events_between
SELECT seq, url_id, at, detail FROM events
WHERE seq > :after AND seq <= :last AND kind = :kind AND at + 0 >= :since
ORDER BY seq DESC
LIMIT :limit;

-- name: stored_urls
SELECT value ->> 0,
    coalesce((SELECT key FROM targets WHERE id = value ->> 0), (SELECT min(key) FROM copies WHERE url_id = value ->> 0)),
    coalesce((SELECT route FROM targets WHERE id = value ->> 0), (SELECT min(route) FROM copies WHERE url_id = value ->> 0))
FROM json_each(:ids);

-- name: first_due
SELECT key FROM targets WHERE rank <= :now ORDER BY rank LIMIT :limit;

-- The range keeps PostgreSQL from walking all inputs in the order of their ids.
-- name: endpoint_inputs
SELECT id FROM inputs WHERE endpoint BETWEEN :endpoint AND :endpoint ORDER BY endpoint, id LIMIT :limit;

-- name: first_users
SELECT url_id FROM input_users WHERE input_id = :input_id ORDER BY input_id, url_id LIMIT :limit;

-- name: held_ids
SELECT id FROM targets WHERE held ORDER BY id LIMIT :limit;

-- name: unchecked_copies
SELECT key, unchecked FROM copies WHERE unchecked IS NOT NULL ORDER BY url_id LIMIT :limit;

-- Ids are digests, so the first few are a fair sample.
-- name: sample_of_inputs
SELECT inputs FROM copies ORDER BY url_id, device LIMIT :limit;

-- Stored 404s may far outnumber renders, so the walk has a bound.
-- name: coverage_of_copies
SELECT key, route, read_at, wrong_at, confirmed_at, verified_at, outdated_at, doubtful, placeholder,
    inputs IS NOT NULL, unchecked, renewed_at
FROM (
    SELECT * FROM copies WHERE url_id > :after AND url_id <= :last ORDER BY url_id, device LIMIT :most_read
) AS next_copies
WHERE kind = 'render'
LIMIT :limit;

-- name: ids_of_copies
SELECT url_id FROM copies WHERE url_id > :after ORDER BY url_id LIMIT :limit;

-- name: endpoint_totals
SELECT name, n FROM totals WHERE name > 'endpoint ' AND name < 'endpoint!' ORDER BY name LIMIT :limit;

-- name: totals_of
SELECT name, n FROM totals WHERE name IN (SELECT value ->> 0 FROM json_each(:ids));

-- name: labelled_endpoints
SELECT id, label, state FROM endpoints WHERE id IN (SELECT value ->> 0 FROM json_each(:ids));
