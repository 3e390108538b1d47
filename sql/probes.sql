-- name: table
-- A table's columns, and from its first rows how wide each is and how much it varies.
-- One task reads them: a plain LIMIT would take as many from every file.
SELECT to_json(named_struct('type', described.type, 'rows', counted.n, 'columns', columns.every_one))
FROM (SELECT typeof(struct(t.*)) AS type FROM range(1) LEFT JOIN (SELECT * FROM {table} LIMIT 0) t ON true) described
CROSS JOIN (SELECT count(*) AS n FROM (SELECT 1 FROM (SELECT /*+ COALESCE(1) */ * FROM {table}) LIMIT {rows})) counted
CROSS JOIN (
  SELECT collect_list(struct(name, distinct_values, width)) AS every_one
  FROM (
    SELECT name, count(DISTINCT xxhash64(value)) AS distinct_values, sum(octet_length(value)) AS width
    FROM (
      SELECT explode(from_json(to_json(struct(*)), 'map<string,string>')) AS (name, value)
      FROM (SELECT * FROM (SELECT /*+ COALESCE(1) */ * FROM {table}) LIMIT {rows})
    )
    GROUP BY name
  )
) columns

-- name: scan
-- Where the table has no _metadata column, as a view has not, the alias of that name stands in for it.
SELECT to_json(named_struct('rows', coalesce(sum(n), 0), 'files', count(size), 'bytes', sum(size), 'splits', sum(splits)))
FROM (
  SELECT sum(n) AS n, max(size) AS size, count(size) AS splits
  FROM (
    SELECT path, size, start, count(*) AS n
    FROM (
      SELECT named_struct('file_path', '', 'file_size', CAST(NULL AS BIGINT), 'file_block_start', 0L) AS _metadata,
        _metadata.file_path AS path, _metadata.file_size AS size, _metadata.file_block_start AS start
      FROM {table}
      WHERE {filter}
    )
    GROUP BY path, size, start
  )
  GROUP BY path
)

-- name: keys
-- Map tasks combine each key's rows, so a hot key is no more work than any other, and no join is run.
-- For each side (l, r): rows, their variable bytes, and a bit for each map task that has some. o is the join's output.
{relations}
unskew_keys AS (
  SELECT {keys}sum(l) AS l, sum(r) AS r, sum(lb) AS lb, sum(rb) AS rb, sum(o) AS o,
    bit_or(lm) AS lm, bit_or(rm) AS rm, max(t) AS t
  FROM (
    {branches}
  )
  {group_by}
),
unskew_placed AS (
  SELECT *, {hash} AS h, {has_null} AS has_null, CAST({output} AS DOUBLE) AS put_out
  FROM unskew_keys
  WHERE l + r > 0
)
SELECT to_json(named_struct('totals', totals.every_one, 'parts', totals.parts, 'top', top.every_one, 'types', top.types, 'sized', {sized}))
FROM (
  SELECT collect_list(array(p, l, r, lb, rb, o, n, capped_8, capped_128)) AS parts,
    named_struct(
      'distinct', array(sum(ld), sum(rd)), 'nulls', array(sum(ln), sum(rn)), 'most', array(max(lx), max(rx)),
      'maps', array(bit_count(bit_or(lm)), bit_count(bit_or(rm))), 'thinned', max(t)
    ) AS every_one
  FROM (
    SELECT pmod(h, {partitions}) AS p, sum(l) AS l, sum(r) AS r, sum(lb) AS lb, sum(rb) AS rb, sum(put_out) AS o,
      count(*) AS n, sum(least(l, 8)) AS capped_8, sum(least(l, 128)) AS capped_128,
      count_if(l > 0 AND NOT has_null) AS ld, count_if(r > 0 AND NOT has_null) AS rd,
      sum(IF(has_null, l, 0)) AS ln, sum(IF(has_null, r, 0)) AS rn, max(l) AS lx, max(r) AS rx,
      bit_or(lm) AS lm, bit_or(rm) AS rm, max(t) AS t
    FROM unskew_placed
    GROUP BY 1
  )
) totals
CROSS JOIN (
  SELECT array({types}) AS types,
    collect_list(named_struct(
      'key', array({texts}), 'hash', h, 'rows', array(l, r), 'bytes', array(lb, rb), 'output', put_out,
      'maps', array(bit_count(lm), bit_count(rm))
    )) AS every_one
  FROM (SELECT * FROM unskew_placed ORDER BY {rank} DESC, h LIMIT {top})
) top

-- name: listed
{relations}
unskew_listed AS (SELECT CASE {cases} END AS position, w FROM {rows})
SELECT to_json(named_struct('counts', collect_list(array(position, n))))
FROM (SELECT position, sum(w) AS n FROM unskew_listed WHERE position IS NOT NULL GROUP BY position)

-- name: quantiles
-- For the largest keys, a sorted sample of the column that a window orders them by.
{relations}
unskew_values AS (SELECT array({texts}) AS key, {value} AS value, w FROM {rows}),
unskew_largest AS (SELECT key, sum(w) AS n FROM unskew_values GROUP BY key ORDER BY n DESC LIMIT 8)
SELECT to_json(named_struct('keys', collect_list(named_struct('key', key, 'values', transform(
  sequence(0, {count} - 1), i -> hex(CAST(CAST(sorted[CAST(i * size(sorted) / {count} AS INT)] AS STRING) AS BINARY))
)))))
FROM (
  SELECT key, sort_array(collect_list(value)) AS sorted
  FROM (SELECT /*+ BROADCAST(l) */ key, value, w, n FROM unskew_values v JOIN unskew_largest l USING (key))
  WHERE value IS NOT NULL AND rand(0) * n < w * 20000
  GROUP BY key
)

-- name: probe
-- The answers become one text, cut into numbered lines with its checksum, so that any way of saving them will do.
WITH unskew_answers (id, answer) AS (
  {answers}
),
unskew_result AS (
  SELECT regexp_replace(base64(CAST(to_json(named_struct(
    'query', '{query}', 'version', version(), 'settings', map(
      'spark.sql.ansi.enabled', IF(typeof(coalesce('1', 1)) = 'string', 'false', 'true'),
      'spark.sql.session.timeZone', current_timezone()
    ),
    'answers', map_from_entries(collect_list(struct(id, answer)))
  )) AS BINARY)), '[^A-Za-z0-9+/=]', '') AS text
  FROM unskew_answers
)
SELECT concat_ws(':', 'unskew1', part, parts, checksum, substr(text, 4000 * part - 3999, 4000)) AS counts
FROM (SELECT text, md5(text) AS checksum, CAST(ceil(length(text) / 4000) AS INT) AS parts FROM unskew_result)
LATERAL VIEW explode(sequence(1, parts)) AS part
