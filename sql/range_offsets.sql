-- name: query
(
  WITH {rows} AS (SELECT {source_columns} FROM {source}),
  {pieces} AS (
    SELECT *,
      CASE
        {cases}
        ELSE 0
      END AS {piece}
    FROM {rows} s
  )
  SELECT /*+ BROADCAST(t) */ {columns}
  FROM (
    SELECT *, {windows}
    FROM {pieces} s
  ) s
  LEFT JOIN (
    SELECT {named_keys}, {piece},
      {offsets}
    FROM {pieces} s
    WHERE {hot}
    GROUP BY {keys}, {piece}
  ) t ON {same_key} AND s.{piece} = t.{piece}
) {alias}

-- name: offset
-- What all earlier pieces of the same key add up to.
{total} OVER (
  PARTITION BY {keys} ORDER BY {piece}
  ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
) AS {name}
