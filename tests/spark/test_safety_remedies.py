"""Remedies that change how Spark runs a statement, or remove a danger from it."""

import pytest

from .harness.cluster import AQE, BROADCAST_THRESHOLD
from .harness.rewrites import assert_applied, assert_same, result

WRITES = {
    "create": "CREATE TABLE target USING parquet PARTITIONED BY (day) AS SELECT id, tag, day FROM events",
    "insert": "INSERT INTO target PARTITION (day) SELECT id, tag, day FROM events",
    "overwrite": "INSERT OVERWRITE target SELECT e.id, upper(e.tag), date_add(e.day, 1) AS day FROM events e",
}
DECLARATION = "CREATE TABLE target (id BIGINT, tag STRING, day DATE) USING parquet PARTITIONED BY (day);\n"


@pytest.mark.parametrize("name", WRITES)
def test_rebalance_writes_the_same_table(cluster, days, judge, name):
    script = f"{'' if name == 'create' else DECLARATION}{WRITES[name]} DISTRIBUTE BY day"
    plan = judge.plan("rebalance", script)
    assert_applied("rebalance", script, plan)
    session = cluster.session(days["today"], {AQE: "true"})

    def written(text):
        session.sql("DROP TABLE IF EXISTS target")
        for statement in text.split(";\n"):
            session.sql(statement)
        return result(session, "SELECT * FROM target")

    assert_same(written(script), written(plan["sql"]), plan["sql"])


@pytest.mark.parametrize("hint", ["", "/*+ BROADCAST(u) */"], ids=["automatic", "hinted"])
def test_stop_broadcast_makes_spark_shuffle(cluster, days, judge, hint):
    sql = f"SELECT {hint} * FROM events e LEFT JOIN users u ON e.k = u.k"
    automatic = {BROADCAST_THRESHOLD: "10m"}
    rewritten = judge.check("stop-broadcast", sql, ["today"], automatic | {"spark.driver.maxResultSize": "100b"})
    session = cluster.session(days["today"], automatic)
    with cluster.stages() as stages:
        session.sql(rewritten).collect()
    assert len(stages) == 1


@pytest.mark.parametrize("salt", ["floor(rand() * 4)", "CAST(rand(1) * 4 AS INT)"])
def test_safe_salt_replaces_rand(judge, salt):
    sql = f"""
        SELECT e.id, u.uid
        FROM (SELECT *, {salt} AS salt FROM events) e
        JOIN (SELECT *, explode(sequence(0, 3)) AS salt FROM users) u ON e.k = u.k AND e.salt = u.salt
    """
    assert "rand(" not in judge.check("safe-salt", sql)
