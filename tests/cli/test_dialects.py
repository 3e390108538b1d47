"""`plan` and `join` for Hive and Trino judge by key shares, and say nothing that holds only for Spark."""

import re

import pytest

from .harness.command import output, refusal, report
from .harness.shop import EVEN_JOIN, FULL_JOIN, HOT_USER

HOT_JOIN = "SELECT e.id, u.name FROM events e LEFT JOIN users u ON e.user_id = u.id"
NULL_JOIN = "SELECT e.id, u.name FROM events e FULL JOIN users u ON e.referrer_id = u.id"
EXPLODING_JOIN = "SELECT e.id, v.id AS visit FROM events e JOIN events v ON e.user_id = v.user_id"
SMALL_JOIN = "SELECT e.id, e.price, c.label FROM events e JOIN countries c ON e.user_id = c.id"
ONLY_SPARK = re.compile(r"\bAQE\b|adaptive|spark\.|\bpartitions?\b|times as fast|median|xxhash64\(e", re.IGNORECASE)


@pytest.fixture(params=["hive", "trino"])
def dialect(request):
    return request.param


@pytest.fixture
def ask(shop, dialect):
    def ask(how, sql, *arguments):
        return how("plan", "-", "--data", shop.folder, "--dialect", dialect, *arguments, stdin=sql)

    return ask


@pytest.mark.parametrize("sql", [HOT_JOIN, NULL_JOIN, EXPLODING_JOIN, SMALL_JOIN, FULL_JOIN, EVEN_JOIN])
def test_no_report_speaks_of_sparks_tasks(ask, sql):
    for form in ("text", "markdown", "sql"):
        assert ONLY_SPARK.findall(ask(output, sql, "--format", form)) == [], form
    page = re.sub(r"<(style|script)\b.*?</\1>|<[^>]*>", " ", ask(output, sql, "--format", "html"), flags=re.DOTALL)
    assert ONLY_SPARK.findall(page) == []

    plan = ask(report, sql)
    (join,) = plan["shuffles"]
    assert [
        name for name in ("partition_rows", "partition_bytes", "aqe", "tasks", "tasks_after") if join.get(name)
    ] == []
    assert (plan["predicted_speedup"], plan["assumed"], plan["submit_settings"]) == (None, {}, {})


@pytest.mark.parametrize(
    ("sql", "remedy", "keys"),
    [
        (SMALL_JOIN, "broadcast", [str(HOT_USER)]),
        (HOT_JOIN, "salt", [str(HOT_USER)]),
        (NULL_JOIN, "spread-nulls", [None]),
        (EXPLODING_JOIN, "grid", [str(HOT_USER)]),
        (FULL_JOIN, "none", [str(HOT_USER)]),
        (EVEN_JOIN, "none", []),
    ],
)
def test_the_remedy_follows_from_the_shares(ask, sql, remedy, keys):
    plan = ask(report, sql)
    (join,) = plan["shuffles"]
    assert (join["remedy"], [hot["key"][0] for hot in join["hot_keys"]]) == (remedy, keys)
    assert (plan["sql"] != sql) == (remedy not in ("none", "broadcast"))


def test_settings_are_written_as_the_engine_takes_them(ask, dialect):
    line = {"hive": "SET hive.auto.convert.join=true;", "trino": "SET SESSION join_distribution_type = 'BROADCAST';"}
    script = ask(output, SMALL_JOIN, "--format", "sql")
    assert line[dialect] in script.splitlines()
    assert script.rstrip(";\n").endswith(SMALL_JOIN)


def test_no_settings_rules_out_the_broadcast(ask):
    plan = ask(report, SMALL_JOIN, "--no-settings")
    assert (plan["settings"], plan["shuffles"][0]["remedy"]) == ({}, "salt")


def test_trino_is_not_told_to_broadcast_every_join(shop):
    sql = f"{SMALL_JOIN} JOIN users u ON e.shop_id = u.id"
    assert report("plan", "-", "--data", shop.folder, "--dialect", "trino", stdin=sql)["settings"] == {}


def test_double_quotes_are_a_name_in_trino_and_a_text_in_hive(ask, dialect):
    sql = HOT_JOIN.replace("e.user_id", 'e."user_id"') if dialect == "trino" else f'{HOT_JOIN} AND u.name <> "nobody"'
    assert ask(report, sql)["shuffles"][0]["hot_keys"][0]["key"] == [str(HOT_USER)]


@pytest.mark.parametrize("remedy", ["split", "aqe-settings", "two-stage"])
def test_sparks_own_remedies_are_refused(ask, remedy):
    message = ask(refusal, HOT_JOIN, "--remedy", remedy)
    assert remedy in message
    assert "salt" in message


def test_masked_keys_stay_hidden(ask):
    plan = ask(report, HOT_JOIN, "--mask-keys")
    assert (plan["shuffles"][0]["hot_keys"][0]["key"], plan["sql"]) == (["<key 1>"], None)


def test_join_names_the_tables_after_their_paths(shop, dialect):
    arguments = ["join", shop.folder / "events", shop.folder / "users", "--on", "user_id=id", "--dialect", dialect]
    sql = output(*arguments, "--format", "sql")
    assert "FROM events a" in sql
    assert "users b" in sql
    assert str(shop.folder) not in sql
    assert "pyspark" in refusal(*arguments, "--format", "pyspark").lower()
