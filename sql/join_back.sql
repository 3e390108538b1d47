(
  WITH {rows} AS (SELECT {source_columns} FROM {source})
  SELECT s.*, {windows}
  FROM {rows} s
  WHERE ({hot}) IS NOT TRUE
  UNION ALL
  SELECT /*+ BROADCAST(t) */ s.*, {results}
  FROM {rows} s
  JOIN (
    SELECT {named_keys}, {totals}
    FROM {rows} s
    WHERE {hot}
    GROUP BY {keys}
  ) t ON {same_key}
  WHERE {hot}
) {alias}
