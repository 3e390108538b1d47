"""Corners in which a plausible answer would be wrong."""

import json
import os
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ROWS = 4000


@pytest.fixture
def unskew(tmp_path):
    orders = pa.table({"id": range(ROWS), "status": [f"s{n % 3}" for n in range(ROWS)]})
    pq.write_table(orders, tmp_path / "orders.parquet")
    pq.write_table(orders.slice(0, 50), tmp_path / "changes.parquet")

    def run(command, *queries, flags=()):
        paths = [tmp_path / f"{at}.sql" for at in range(len(queries))]
        for path, sql in zip(paths, queries, strict=True):
            path.write_text(sql)
        arguments = [os.environ["UNSKEW"], command, *paths, "--data", tmp_path, "--format", "json", *flags]
        done = subprocess.run(arguments, capture_output=True, text=True)
        return done.returncode, json.loads(done.stdout or "null")

    return run


def test_a_number_in_distribute_by_is_a_constant(unskew):
    _, plan = unskew("plan", "SELECT * FROM orders DISTRIBUTE BY 1")
    assert max(plan["shuffles"][0]["partition_rows"]) == ROWS


def test_a_join_to_an_aggregate_of_an_extract_keeps_the_scale(unskew):
    sql = "SELECT id, n FROM orders LEFT JOIN (SELECT status, count(*) n FROM orders GROUP BY 1) USING (status)"
    _, plan = unskew("plan", sql, flags=["--scale", "orders=2000"])
    assert plan["shuffles"][-1]["output_rows"]["value"] == 2000 * ROWS


@pytest.mark.parametrize(
    ("sql", "before", "after"),
    [
        ("INSERT INTO changes SELECT * FROM orders", "INTO", "OVERWRITE"),
        ("MERGE INTO orders t USING changes s ON t.id = s.id WHEN MATCHED THEN UPDATE SET id = 1", "= 1", "= 2"),
    ],
)
def test_verify_does_not_pass_another_change_to_a_table(unskew, sql, before, after):
    assert unskew("verify", sql, sql)[0] == 0
    assert unskew("verify", sql, sql.replace(before, after))[0] == 2


def test_a_failing_key_cast_is_found_in_a_broadcast_join(unskew):
    _, plan = unskew("plan", "SELECT o.id FROM orders o LEFT JOIN changes c ON o.status = c.id")
    assert plan["shuffles"][0]["broadcast"]
    assert [finding["name"] for finding in plan["findings"]] == ["key-cast-fails"]
    assert "4,000 rows" in plan["findings"][0]["message"]


def test_not_in_under_or_is_counted_exactly(unskew):
    sql = "SELECT id FROM orders WHERE id NOT IN (SELECT id FROM changes) OR id = 7 DISTRIBUTE BY id"
    _, plan = unskew("plan", sql)
    assert plan["shuffles"][-1]["rows"] == dict.fromkeys(["value", "low", "high"], ROWS - 50 + 1)


def test_a_handful_of_rows_is_no_skew(unskew):
    _, plan = unskew("plan", "SELECT status, count(*) FROM orders GROUP BY status WITH ROLLUP")
    assert plan["verdict"].startswith("No skew")
