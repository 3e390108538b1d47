"""Mistakes are refused with the place and a way out; long but ordinary SQL is not."""

import pytest

from .harness.command import only, output, refusal
from .harness.shop import EVEN_JOIN


@pytest.mark.parametrize(
    ("sql", "arguments", "hint"),
    [
        ("SELECT * FROM evnts", [], "events"),
        ("SELECT usr_id FROM events", [], "user_id"),
        ("SELECT e.amuont FROM events e", [], "amount"),
        ("SELECT id FROM events e JOIN users u ON e.user_id = u.id", [], "ambiguous"),
        (EVEN_JOIN, ["--remedy", "slat"], "salt"),
        (EVEN_JOIN, ["--spark", "2.4"], "3.5"),
        (EVEN_JOIN, ["--sample", "150%"], "up to 1"),
        (EVEN_JOIN, ["--scale", "evnts=10"], "events"),
        (EVEN_JOIN, ["--table", "events"], "="),
        (EVEN_JOIN, ["--conf", "spark.sql.shuffle.partitions=0"], "from 1"),
        (EVEN_JOIN, ["--conf", "spark.sql.adaptive.enabled=maybe"], "true"),
        (EVEN_JOIN, ["--conf", "spark.executor.memoryOverhead=lots"], "such as 64m"),
    ],
)
def test_a_mistake_names_the_nearest_match_or_the_valid_range(shop, sql, arguments, hint):
    assert hint in shop.refusal(sql, *arguments)


def test_the_other_commands_suggest_names_too(shop):
    events, users = shop.folder / "events", shop.folder / "users"
    assert "user_id" in refusal("profile", events, "--key", "userid")
    assert "user_id" in refusal("join", events, users, "--on", "userid=id")
    assert "straggler" in refusal("explain", "stragler")


@pytest.mark.parametrize(
    ("sql", "line", "column"),
    [
        ("SELECT id\nFROM events\nWHERE amount = = 3", 3, 16),
        ("SELECT id\nFROM events\nWHERE amount > > 3", 3, 16),
        ("SELECT id,\r\n  nothing\r\nFROM events", 2, 3),
        ("SELECT 'größe', nothing FROM events", 1, 17),
        ("SELECT 1;\nSELECT 'never closed\nFROM events", 2, 8),
        ("SELECT id FROM events\n  /* never closed", 2, 3),
        ("SELECT ${long_name}, nothing FROM events", 1, 22),
    ],
)
def test_an_error_points_at_its_line_and_column(shop, tmp_path, sql, line, column):
    path = tmp_path / "job.sql"
    path.write_bytes(sql.encode())
    assert f"job.sql, line {line}, column {column}\n" in refusal(
        "plan", path, "--data", shop.folder, "--var", "long_name=1"
    )


def test_a_missing_file_is_named(tmp_path):
    assert "absent.sql" in refusal("plan", tmp_path / "absent.sql")
    assert "absent.parquet" in refusal("profile", tmp_path / "absent.parquet")


DEEP = 20_000
TOO_MUCH = {
    "parentheses": "SELECT " + "(" * DEEP + "1" + ")" * DEEP,
    "subqueries": "SELECT * FROM (" * DEEP + "SELECT 1" + ")" * DEEP,
    "calls": "SELECT " + "abs(" * DEEP + "1" + ")" * DEEP,
    "negations": "SELECT " + "NOT " * DEEP + "true",
    "types": "SELECT CAST(NULL AS " + "ARRAY<" * DEEP + "INT" + ">" * DEEP + ")",
    "sums": "SELECT 1" + " + 1" * DEEP,
    "size": "SELECT 1 -- " + "x" * (5 << 20),
}


@pytest.mark.parametrize("shape", TOO_MUCH)
def test_sql_past_a_limit_is_refused_briefly(tmp_path, shape):
    path = tmp_path / "job.sql"
    path.write_text(TOO_MUCH[shape])
    message = refusal("plan", path)
    assert any(limit in message for limit in ["200", "1000", "1,000", "4 MiB"]), message
    assert len(message) < 1000


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (" OR ".join(f"id = {2 * n}" for n in range(3000)), 2500),
        (" AND ".join(f"id <> {n}" for n in range(3000)), 2000),
        (f"id IN ({', '.join(str(5 * n) for n in range(30_000))})", 1000),
        ("(" * 50 + "id < 10" + ")" * 50, 10),
    ],
    ids=["or", "and", "in", "nested"],
)
def test_long_conditions_are_measured(lake, condition, expected):
    lake.add("t", {"id": range(5000)})
    plan = lake.plan(f"SELECT id FROM t WHERE {condition} DISTRIBUTE BY id")
    assert sum(only(plan, "repartition")["partition_rows"]) == expected


@pytest.mark.parametrize("command", [[], ["plan"], ["join"], ["profile"], ["verify"], ["explain"]], ids=str)
def test_help_opens_with_an_example(command):
    assert output(*command, "--help").startswith("Example:\n  unskew ")
