-- name: columns
SELECT typeof(struct(t.*)) FROM range(1) LEFT JOIN (SELECT * FROM (
{query}
) LIMIT 0) t ON true

-- name: rows
-- Each distinct row, with how often each query gives it. The places are filled in the order in which they stand.
WITH unskew_counted AS (
  SELECT identity, min(shown) AS shown, sum(1 - side) AS original, sum(side) AS rewritten
  FROM (
    SELECT side, to_json(struct({exact}), map(
      'timestampFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSSXXX', 'timestampNTZFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS'
    )) AS identity, array({shown}) AS shown
    FROM (
      SELECT 0 AS side, * FROM (
{query}
      ) AS original ({names})
      UNION ALL
      SELECT 1, * FROM (
{query}
      ) AS rewritten ({names})
    )
  )
  GROUP BY identity
)
-- One differing row from each of 64 buckets is enough for examples, and takes no second pass.
SELECT to_json(named_struct(
  'rows', array(coalesce(sum(original), 0), coalesce(sum(rewritten), 0)), 'differing', coalesce(sum(differing), 0),
  'examples', slice(sort_array(collect_list(example)), 1, {limit})
))
FROM (
  SELECT sum(original) AS original, sum(rewritten) AS rewritten, count_if(original <> rewritten) AS differing,
    min(IF(original <> rewritten, named_struct('row', shown, 'counts', array(original, rewritten)), NULL)) AS example
  FROM unskew_counted
  GROUP BY pmod(hash(identity), 64)
)
