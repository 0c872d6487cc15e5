-- name: head
SELECT id, rank
FROM targets
WHERE site = :site AND route = :route AND lane = :lane AND rank <= :now
ORDER BY rank
LIMIT 1
FOR UPDATE SKIP LOCKED -- postgres
;

-- name: occupied_lanes
SELECT name, bucket FROM totals WHERE name > 'lane ' AND name < 'lane!';

-- name: next_rank
SELECT min(rank) FROM targets WHERE rank > :now;

-- name: leased_ids
SELECT id FROM targets WHERE leased_until IS NOT NULL;

-- name: add_total
INSERT INTO totals (name, bucket, n) VALUES (:name, :bucket, :n)
ON CONFLICT (name, bucket) DO UPDATE SET n = totals.n + excluded.n;

-- name: drop_empty_total
DELETE FROM totals WHERE name = :name AND bucket = :bucket AND n = 0;

-- name: total
SELECT n FROM totals WHERE name = :name AND bucket = 0;

-- One statement, so that a job on its way from due to leased is seen in one of them.
-- name: counts
SELECT name, n FROM totals WHERE name > 'count ' AND name < 'count!'
UNION ALL
SELECT 'due', CAST(
    (SELECT coalesce(sum(n), 0) FROM totals WHERE name = 'minute' AND bucket < :minute)
    + (SELECT count(*) FROM targets WHERE rank >= :minute_began AND rank <= :now)
    AS BIGINT
)
UNION ALL
SELECT 'leased', count(*) FROM targets WHERE leased_until > :now;

-- name: pace
SELECT next_at, slowdown, slowed_at, closed_until FROM paces WHERE name = :name;

-- name: add_pace
INSERT INTO paces (name, next_at, slowdown, slowed_at, closed_until) VALUES (:name, 0, 1, 0, 0) ON CONFLICT DO NOTHING;

-- name: set_pace
UPDATE paces SET next_at = :next_at, slowdown = :slowdown, slowed_at = :slowed_at, closed_until = :closed_until
WHERE name = :name;

-- name: spend_budget
INSERT INTO budgets (name, hour, spent) VALUES (:name, :hour, 1)
ON CONFLICT (name, hour) DO UPDATE SET spent = budgets.spent + 1 WHERE budgets.spent < :limit
RETURNING spent;

-- name: budget_spent
SELECT spent FROM budgets WHERE name = :name AND hour = :hour;
