-- Each row of :answers is a URL's id, a device, a copy's read and confirmation times, a detail, a bot, a count,
-- the first and last time, and the hash of the body.
-- name: add_serves
INSERT INTO serves (url_id, hour, device, read_at, confirmed_at, detail, bot, times, first_at, last_at, body, writes)
SELECT value ->> 0, :hour, value ->> 1, CAST(value ->> 2 AS DOUBLE PRECISION), CAST(value ->> 3 AS DOUBLE PRECISION),
    value ->> 4, value ->> 5, CAST(value ->> 6 AS BIGINT),
    CAST(value ->> 7 AS DOUBLE PRECISION), CAST(value ->> 8 AS DOUBLE PRECISION), value ->> 9, 1
FROM json_each(:answers) WHERE TRUE
ON CONFLICT (url_id, hour, device, read_at, confirmed_at, detail, bot)
DO UPDATE SET times = serves.times + excluded.times, last_at = excluded.last_at, writes = serves.writes + 1
RETURNING writes;

-- name: has_target
SELECT asked.key, 1
FROM json_each(:asked) AS asked
CROSS JOIN targets t -- sqlite
CROSS JOIN LATERAL (SELECT * FROM targets WHERE id = asked.key OFFSET 0) t -- postgres
WHERE t.id = asked.key;

-- Each row of :crawls is a URL's id, a count of crawlers that did not wait for a render, and a count of those that did.
-- name: note_crawls
UPDATE targets
SET asked_at = CASE WHEN CAST(asked.value ->> 1 AS BIGINT) > 0 THEN :now ELSE asked_at END,
    crawls = crawls + CAST(asked.value ->> 1 AS BIGINT) + CAST(asked.value ->> 2 AS BIGINT)
FROM json_each(:crawls) AS asked
WHERE targets.id = asked.value ->> 0;

-- name: left_out
SELECT id FROM targets WHERE id IN (SELECT value ->> 0 FROM json_each(:ids)) AND rank IS NULL;

-- name: note_expiring_asked
UPDATE copies
SET asked_at = :now
WHERE url_id IN (SELECT value ->> 0 FROM json_each(:ids)) AND kind <> 'render';

-- name: timeline_serves
SELECT first_at, last_at, device, read_at, confirmed_at, detail, bot, times, body
FROM serves
WHERE url_id = :id AND hour <= :hour AND first_at < :before
ORDER BY hour DESC, first_at DESC
LIMIT :limit;

-- A reply that was no copy has a `read_at` of 0. A row's hour is that of its writing, which may be the next.
-- name: copies_given
SELECT read_at FROM serves
WHERE url_id = :url_id AND hour BETWEEN :hour AND :next_hour AND device = :device AND bot = :bot
    AND (first_at BETWEEN :start AND :end OR last_at BETWEEN :start AND :end);

-- Each row of :fetches is a URL's id, a bot or a kind of bot, and a count.
-- name: add_fetches
INSERT INTO fetches (url_id, who, times, first_at, last_at, writes)
SELECT value ->> 0, value ->> 1, CAST(value ->> 2 AS BIGINT), :now, :now, 1
FROM json_each(:fetches)
WHERE (SELECT 1 FROM targets WHERE targets.id = value ->> 0) = 1
ON CONFLICT (url_id, who)
DO UPDATE SET times = fetches.times + excluded.times, last_at = excluded.last_at, writes = 2
RETURNING writes;

-- This steps through the index from one name to the next, and reads one row of each.
-- name: fetchers
WITH RECURSIVE names (who) AS (
    SELECT min(who) FROM fetches
    UNION ALL
    SELECT (SELECT min(who) FROM fetches WHERE fetches.who > names.who) FROM names WHERE who IS NOT NULL
)
SELECT who FROM names WHERE who IS NOT NULL;

-- name: most_fetched
SELECT url_id, (SELECT key FROM targets WHERE id = url_id), times, first_at, last_at
FROM fetches
WHERE who = :who AND (times, url_id) < (:times, :id)
ORDER BY times DESC, url_id DESC
LIMIT :limit;

-- With no :who it asks about any bot, and then a target's own count covers what `fetches` has missed.
-- name: pages_with_fetches
SELECT id, key, suppressed IS NULL AND orphaned_at IS NULL,
    (:who = '' AND crawls > 0 AND asked_at >= :since) OR (
        SELECT 1 FROM fetches WHERE url_id = targets.id AND (:who = '' OR who = :who) LIMIT 1
    ) IS NOT NULL
FROM targets
WHERE id > :after
ORDER BY id
LIMIT :limit;
