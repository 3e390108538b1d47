-- case: star
SELECT *, sum(x) OVER (PARTITION BY k) AS total FROM events
-- case: several aggregates
SELECT id, avg(price) OVER w AS mean, count(*) OVER w AS n, max(tag) OVER w AS high, x - min(x) OVER w AS above
FROM events e WHERE e.id > 20 WINDOW w AS (PARTITION BY e.k, shop)
-- case: over a join
SELECT e.id, u.name, sum(e.price) OVER (PARTITION BY u.name) AS total FROM events e LEFT JOIN users u ON e.id = u.uid
