-- case: aggregates
SELECT k, count(*) AS n, count(x, tag) AS both_known, sum(x) AS total, avg(x) AS mean, min(tag) AS low, max(day) AS high,
  sum(price) AS spent, avg(price) AS typical, count_if(x > 3) AS some_, bool_and(x > 0) AS all_
FROM events GROUP BY k
-- case: variance
SELECT k, stddev(x) AS a, stddev_pop(x) AS b, variance(price) AS c, var_pop(x) AS d FROM events GROUP BY ALL
-- case: distinct and filtered aggregates
SELECT shop, count(DISTINCT x) AS a, sum(DISTINCT x) AS b, count(DISTINCT k, tag) AS c, sum(x) FILTER (WHERE k = 7) AS d
FROM events GROUP BY 1 HAVING count(*) > 1
-- case: collections
SELECT k, sort_array(collect_list(x)) AS a, sort_array(collect_set(tag)) AS b FROM events GROUP BY k
-- case: aggregate of no rows
SELECT count(*) AS n, sum(x) AS total, max(tag) AS high FROM events WHERE id < 0
-- case: rollup
SELECT shop, tag, grouping(tag) AS g, grouping_id() AS id, sum(x) AS total FROM events GROUP BY ROLLUP (shop, tag)
-- case: cube
SELECT shop, day, count(shop) AS n FROM events GROUP BY shop, day WITH CUBE
-- case: grouping sets
SELECT shop, tag, count(*) AS n FROM events GROUP BY GROUPING SETS ((shop), (tag), (shop), ())
-- case: pivot
SELECT * FROM (SELECT tag, shop, x FROM events) PIVOT (sum(x) AS total, max(x) AS high FOR shop IN (1 AS one, 2, 9))
-- case: ranks
SELECT id, rank() OVER w AS a, dense_rank() OVER w AS b, percent_rank() OVER w AS c, cume_dist() OVER w AS d,
  sum(price) OVER w AS e, count(tag) OVER w AS f
FROM events WINDOW w AS (PARTITION BY k ORDER BY x DESC NULLS FIRST)
-- case: neighbours and frames
SELECT uid, row_number() OVER w AS a, ntile(4) OVER w AS b, lag(y) OVER w AS c, lead(y, 2, -1) OVER w AS d,
  first_value(y) OVER w AS e, last_value(y) OVER w AS f,
  sum(y) OVER (PARTITION BY shop ORDER BY uid ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING) AS g
FROM (SELECT DISTINCT uid, shop, y FROM users) WINDOW w AS (PARTITION BY shop ORDER BY uid)
-- case: qualify
SELECT id, k, x FROM events QUALIFY rank() OVER (PARTITION BY k ORDER BY x) <= 2
-- case: union widens types
SELECT x AS v FROM events UNION SELECT balance FROM users
-- case: intersect
SELECT k, shop FROM events INTERSECT SELECT k, shop FROM users
-- case: intersect all
SELECT k FROM events INTERSECT ALL SELECT k FROM clicks
-- case: except
SELECT k, shop FROM events EXCEPT SELECT k, shop FROM users
-- case: except all
SELECT k FROM events EXCEPT ALL SELECT k FROM clicks
-- case: full join using
SELECT * FROM events FULL JOIN users USING (k, shop)
-- case: outer join with a condition
SELECT e.id, u.uid FROM events e RIGHT JOIN users u ON e.k <=> u.k AND e.x > u.y
-- case: join with no equality
SELECT u.uid, c.cid FROM users u LEFT JOIN clicks c ON c.z > u.y + 20
-- case: not in with nulls
SELECT id FROM events WHERE k NOT IN (SELECT k FROM users)
-- case: not in without nulls
SELECT id FROM events WHERE k NOT IN (SELECT k FROM users WHERE k > 0)
-- case: not in nothing
SELECT id FROM events WHERE k NOT IN (SELECT k FROM users WHERE uid < 0)
-- case: exists under or
SELECT id FROM events e WHERE x > 40 OR NOT EXISTS (SELECT 1 FROM users u WHERE u.k = e.k AND u.y < e.x)
-- case: scalar subquery
SELECT id, x - (SELECT max(y) FROM users) AS v FROM events WHERE price > (SELECT avg(price) FROM events)
-- case: correlated count
SELECT uid, (SELECT count(*) FROM events e WHERE e.k = u.k) AS n, (SELECT max(x) FROM events e WHERE e.k = u.k) AS high
FROM users u
-- case: lateral view
SELECT id, place, piece FROM events LATERAL VIEW OUTER posexplode(split(tag, ' ')) t AS place, piece
-- case: order and limit
SELECT DISTINCT x, tag FROM events ORDER BY x DESC NULLS FIRST, tag LIMIT 20 OFFSET 3
-- case: values and range
SELECT r.id, v.label FROM range(1, 9, 2) r LEFT JOIN VALUES (1, 'a'), (3, NULL), (4, 'c') AS v(n, label) ON r.id = v.n
