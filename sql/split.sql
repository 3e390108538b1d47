-- name: join
(
  WITH {left_rows} AS (SELECT {left_columns} FROM {left}),
  {right_rows} AS (SELECT {right_columns} FROM {right})
  {branches}
) {alias}

-- name: branch
SELECT {hint}{columns}
FROM {left}
{join} {right}
  ON {condition}

-- name: rows
(SELECT {columns} FROM {rows} {alias} WHERE {test})
