-- name: pick
-- A row of a hot key takes one of that key's salts. Every other row takes 0.
CASE
  {cases}
  ELSE 0
END

-- name: copy
-- A row of a hot key is repeated with each of that key's salts.
explode(CASE
  {cases}
  ELSE array(0)
END)

-- name: position
-- The same row always gets the same position, so a retried task loses nothing.
CAST(pmod(xxhash64({columns}), {count}) AS INT)

-- name: table
(
  SELECT *,
    {salt} AS {name}
  FROM {table}
) {alias}
