-- case: integers
SELECT k, sum(x) AS total, count(*) AS n, count(x) AS known, min(tag) AS low, max(day) AS high, avg(x) AS mean
FROM events GROUP BY k
-- case: decimals
SELECT shop, sum(price) AS total, avg(price) AS mean FROM events WHERE x > 0 GROUP BY 1 HAVING count(*) > 1
