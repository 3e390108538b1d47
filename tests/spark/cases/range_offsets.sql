-- case: row number
SELECT *, row_number() OVER (PARTITION BY k ORDER BY id) AS n FROM events
-- case: rows frame
SELECT id, sum(x) OVER (PARTITION BY k, shop ORDER BY id DESC ROWS UNBOUNDED PRECEDING) AS total FROM events WHERE id > 9
-- case: no partitions
SELECT id, row_number() OVER (ORDER BY price DESC, id) AS n FROM events
