-- Joins that are easy to rewrite wrongly. A remedy may decline them.

-- case: null safe
SELECT e.id, u.uid FROM events e LEFT JOIN users u ON e.k <=> u.k
-- case: half null safe
SELECT e.id, u.uid FROM events e FULL JOIN users u ON e.k <=> u.k AND e.shop = u.shop
-- case: text with several spellings of one number
SELECT e.id, u.uid FROM events e LEFT JOIN users u ON e.k_text = u.k
-- case: hot key on the side that is not preserved
SELECT e.id, u.uid FROM users u LEFT JOIN events e ON e.k = u.k AND e.x > u.y
-- case: unaliased columns
SELECT e.x + u.y, upper(name), coalesce(e.k, u.k), E.ID FROM events e LEFT JOIN users u ON e.k = u.k
-- case: natural join
SELECT * FROM events NATURAL LEFT JOIN users
-- case: keys in where
SELECT * FROM users u, events e WHERE u.k = e.k AND (e.x > 3 OR u.y > 30)
-- case: row as a struct
SELECT struct(e.*) AS event, hash(*) AS digest FROM events e LEFT JOIN users u ON e.k = u.k
-- case: anti join with a condition
SELECT * FROM events e ANTI JOIN users u ON e.k = u.k AND e.x > u.y
-- case: not in
SELECT id FROM events WHERE k NOT IN (SELECT k FROM users WHERE uid > 9)
-- case: correlated exists
SELECT * FROM events e WHERE EXISTS (SELECT * FROM users u WHERE u.k = e.k AND u.y < e.x)
-- case: one column twice
SELECT k, u.k, u.* FROM events e FULL JOIN users u USING (k)
-- case: one preserved column twice
SELECT u.k, u.* FROM users u LEFT JOIN events e ON e.k = u.k
-- case: correlated scalar subquery
SELECT e.id, (SELECT max(z) FROM clicks c WHERE c.cid = u.uid) AS high FROM events e LEFT JOIN users u ON e.k = u.k
-- case: correlated filter
SELECT e.id FROM events e LEFT JOIN users u ON e.k = u.k WHERE e.x > (SELECT max(z) FROM clicks c WHERE c.cid = u.uid)
-- case: correlated exists over both sides
SELECT e.id FROM events e LEFT JOIN users u ON e.k = u.k
WHERE EXISTS (SELECT 1 FROM clicks c WHERE c.cid = u.uid AND c.z < e.x)
-- case: correlated subquery in an outer query
SELECT id, (SELECT max(z) FROM clicks c WHERE c.cid = j.uid) AS high
FROM (SELECT e.id, u.uid FROM events e LEFT JOIN users u ON e.k = u.k) j
