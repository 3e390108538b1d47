"""Tables in Spark's catalog, and the two ways to have Spark count them."""

from . import unskew
from .cluster import SHARED

HEAVY_ROWS, HEAVY_HOT_ROWS = 100_000, 97_000
STATEMENTS = [
    "CREATE VIEW large_events AS SELECT id, k FROM events WHERE x > 5",
    "CREATE TABLE events_orc USING orc AS SELECT * FROM events",
    "CREATE TABLE users_csv USING csv AS SELECT * FROM users",
    "CREATE TABLE orders USING parquet PARTITIONED BY (day) AS SELECT id order_id, k customer_id, day FROM events",
    "CREATE VIEW customers AS SELECT k AS id, name AS country FROM users",
    "CREATE FUNCTION tens(n BIGINT) RETURNS BIGINT RETURN n DIV 10",
    f"CREATE VIEW heavy AS SELECT id, IF(id < {HEAVY_HOT_ROWS}, 7, id) AS k FROM range(0, {HEAVY_ROWS}, 1, 2)",
    "CREATE VIEW endless AS SELECT id % 10 AS k FROM range(0, 1000000000000000, 1, 2)",
]
COMPARED = ["kind", "line", "measured", "broadcast", "reuses_shuffle", "partition_rows", "rows", "null_rows"]


def declare(spark, folder, database="default"):
    spark.sql(f"CREATE DATABASE IF NOT EXISTS {database}")
    for path in folder.iterdir():
        spark.sql(f"CREATE TABLE {database}.{path.name} USING parquet LOCATION '{path}'")


def fill(spark, today):
    declare(spark, today)
    for statement in STATEMENTS:
        spark.sql(statement)


def loads(plan):
    """What must not depend on who counted."""
    return [{name: shuffle.get(name) for name in [*COMPARED, "output_rows"]} for shuffle in plan["shuffles"]]


def remote_plan(connect, sql, *arguments, conf=None):
    return unskew.report("plan", "-", "--remote", connect.url, *arguments, conf=conf, stdin=sql)


class Notebook:
    """Runs probes as a user would, and saves their results."""

    def __init__(self, cluster, folder):
        self._session, self._folder, self._saved = cluster.session(), folder, 0

    def probe(self, sql, *arguments, conf=SHARED):
        """The result of the statement's probe, as a data frame that has been computed."""
        done = unskew.run("probe", "-", *arguments, conf=conf, stdin=sql)
        assert done.returncode == 0, done.stderr
        frame = self._session.sql(done.stdout)
        return self._session.createDataFrame(frame.toArrow())

    def save(self, frame):
        self._saved += 1
        path = self._folder / f"counts{self._saved}.csv"
        frame.toPandas().to_csv(path, index=False)
        return path

    def plan(self, sql, *arguments, conf=SHARED):
        counts = self.save(self.probe(sql, *arguments, conf=conf))
        return unskew.report("plan", "-", "--counts", counts, *arguments, conf=conf, stdin=sql)
