-- case: integers
SELECT e.k, sum(e.x) AS total, count(*) AS n, count(e.x) AS known, min(e.tag) AS low, max(e.day) AS high, avg(e.x) AS mean
FROM events e JOIN users u ON e.k = u.k GROUP BY e.k
-- case: decimals
SELECT u.name, sum(e.price) AS total, avg(e.price) AS mean, sum(e.price) / count(*) AS ratio
FROM events e JOIN users u ON e.k = u.k GROUP BY u.name
-- case: left join with having
SELECT u.name, e.shop, count(*) AS n, sum(e.x) AS total FROM events e LEFT JOIN users u USING (k)
WHERE e.day < DATE '2024-03-01' GROUP BY 1, 2 HAVING max(e.x) > 10
-- case: no groups
SELECT count(*) AS n, sum(e.x) AS total, avg(e.price) AS mean FROM events e JOIN users u ON e.k = u.k
