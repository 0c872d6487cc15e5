-- name: is_incident_page
SELECT 1 FROM incident_pages WHERE url_id = :url_id AND device = :device;

-- name: save_incident_page
INSERT INTO incident_pages (url_id, device, site, tried_at)
SELECT id, :device, site, :tried_at FROM targets WHERE id = :url_id
ON CONFLICT (url_id, device) DO UPDATE SET tried_at = excluded.tried_at;

-- name: least_tried_incident_pages
SELECT url_id, device FROM incident_pages WHERE site = :site ORDER BY tried_at LIMIT :limit;

-- name: delete_incident_page
DELETE FROM incident_pages WHERE url_id = :url_id AND device = :device;

-- name: first_rank
SELECT rank FROM targets WHERE site = :site AND route = :route AND lane = :lane AND rank <= :now ORDER BY rank LIMIT 1;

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
SELECT rank FROM targets WHERE rank > :now ORDER BY rank LIMIT 1;
