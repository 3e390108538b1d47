-- case: in
SELECT * FROM users WHERE k IN (SELECT k FROM events WHERE x > 0)
-- case: exists
SELECT * FROM users u WHERE EXISTS (SELECT 1 FROM events e WHERE e.k = u.k AND e.shop <> u.shop)
-- case: not exists
SELECT * FROM users u WHERE NOT EXISTS (SELECT * FROM events e WHERE e.k = u.k)
-- case: semi join
SELECT * FROM users u LEFT SEMI JOIN events e ON e.k = u.k AND e.x > u.y
-- case: anti join
SELECT * FROM users LEFT ANTI JOIN events USING (k)
