-- Statements with a partial step in each map task, whose loads depend on how Spark divides the files.

-- case: sum
SELECT k, sum(x), count(*) FROM events GROUP BY k
-- case: decimal buffers
SELECT k, shop, sum(price), avg(price), max(day) FROM events GROUP BY 1, 2
-- case: no groups
SELECT sum(x) FROM events
-- case: distinct
SELECT DISTINCT tag, x FROM events
-- case: count distinct
SELECT k, count(DISTINCT x) FROM events GROUP BY k
-- case: two distinct counts
SELECT k, count(DISTINCT x), count(DISTINCT tag) FROM events GROUP BY k
-- case: rollup
SELECT shop, k, sum(x) FROM events GROUP BY ROLLUP (shop, k)
-- case: collect list
SELECT k, collect_list(tag) FROM events GROUP BY k
-- case: aggregate after a join
SELECT e.x, count(*) FROM events e JOIN users u ON e.k = u.k GROUP BY e.x
-- case: window group limit
SELECT * FROM (SELECT id, k, row_number() OVER (PARTITION BY k ORDER BY id) AS n FROM events) WHERE n <= 2
