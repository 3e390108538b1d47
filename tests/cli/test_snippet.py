"""What `snippet` accepts and refuses. The tests of Spark, Hive and Trino run what it writes."""

import ast
from itertools import product

import pytest

from .harness import pair
from .harness.command import output, refusal, run
from .harness.pair import HOSTILE, Join

JOIN = ["snippet", "events", "users", "--on", "k"]
SALTED = [*JOIN, "--spread-by", "id"]


@pytest.mark.parametrize("dialect", ["spark", "hive", "trino"])
def test_it_accepts_only_the_forms_that_are_known_to_run(dialect):
    accepted = set()
    for join in (Join(*form) for form in product(pair.REMEDIES, pair.HOWS, pair.SIDES)):
        outcome = run(*join.snippet(), "--dialect", dialect)
        if outcome.status == 0:
            accepted.add(join)
        else:
            assert (outcome.status, outcome.out) == (2, "")
            assert f"{join.remedy} does not suit this join" in outcome.err
    assert accepted == set(pair.forms(dialect))


@pytest.mark.parametrize(
    "join",
    [
        Join("salt", "left"),
        Join("grid", side="both"),
        Join("split", "full"),
        Join("spread-nulls", "left"),
    ],
    ids=str,
)
def test_the_remedy_follows_from_the_arguments(join):
    hot = ("NULL",) if join.remedy == "spread-nulls" else join.hot
    assert output(*Join(None, join.how, join.side, hot=hot).snippet()) == output(*join.snippet())


def test_with_nothing_to_spread_by_it_splits():
    assert output(*JOIN, "--hot", "7") == output(*JOIN, "--hot", "7", "--remedy", "split")


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ([*JOIN, "--hot", "7", "--remedy", "salt"], "--spread-by"),
        ([*JOIN, "--hot", "NULL", "--remedy", "spread-nulls"], "--spread-by"),
        ([*JOIN, "--hot", "7", "--dialect", "trino"], "--spread-by"),
        (["snippet", "a", "b", "--on", "k", "--hot", "7", "--spread-by", "K"], "only the join's key"),
        ([*SALTED, "--remedy", "salt"], "--hot"),
        ([*SALTED, "--hot", "7", "--how", "full", "--remedy", "salt"], "--remedy split"),
        ([*SALTED, "--hot", "7", "--remedy", "split", "--dialect", "trino"], "hint"),
        ([*JOIN, "--hot", "7", "--hot-side", "right", "--remedy", "broadcast", "--dialect", "trino"], "swap"),
        ([*SALTED, "--hot", "7", "--remedy", "two-stage"], "spread-nulls"),
        ([*SALTED, "--hot", "7", "--salts", "0"], "--salts"),
        ([*SALTED, "--hot", "7", "--salts", "20000", "--dialect", "trino"], "--salts"),
        ([*SALTED, "--hot", "alice", "--key-type", "int"], "--key-type"),
        ([*SALTED, "--hot", "2025-02-30", "--key-type", "date"], "--key-type"),
        ([*SALTED, "--hot", "7", "--key-type", "int,int"], "--key-type"),
        ([*SALTED, "--hot", "7", "--format", "pyspark", "--dialect", "hive"], "pyspark"),
        (["snippet", "a", "b", "--on", "k<=>k", "--how", "anti", "--remedy", "broadcast", "--dialect", "hive"], "<=>"),
        (["snippet", "a", "b", "--on", "k,day", "--hot", "7"], "2 columns"),
        (["snippet", "a", "b", "--on", "k + 1", "--hot", "7"], "--on"),
        (
            ["snippet", "a", "b", "--on", "k<=>k", "--hot", "NULL", "--spread-by", "id", "--remedy", "spread-nulls"],
            "<=>",
        ),
    ],
)
def test_a_refusal_gives_its_reason(arguments, reason):
    assert reason.lower() in refusal(*arguments).lower()


def test_null_is_a_text_only_in_quotes():
    assert "a.k IS NULL" in output(*SALTED, "--how", "left", "--hot", "NULL")
    quoted = output(*SALTED, "--how", "left", "--hot", "'NULL'")
    assert "'NULL'" in quoted
    assert "IS NULL" not in quoted


def test_a_comma_separates_only_the_parts_of_a_composite_key():
    assert "'a,b'" in output(*SALTED, "--hot", "a,b")
    assert "'a,b'" in output("snippet", "a", "b", "--on", "k,shop", "--hot", "'a,b',1")


def test_a_known_type_gives_a_plain_test():
    assert "a.k IN (7, -8)" in output(*SALTED, "--hot", "7", "--hot", "-8", "--key-type", "int")


@pytest.mark.parametrize("dialect", ["spark", "hive", "trino"])
def test_a_key_holds_nothing_that_a_script_runner_or_a_terminal_acts_on(dialect):
    sql = output(*SALTED, "--hot", HOSTILE, "--dialect", dialect).rpartition("SELECT a.*")[2]
    assert [text for text in ("${", "{{", ";", "\x1b") if text in sql.rstrip(";\n")] == []
    assert "🙂" in sql


def test_names_and_keys_stay_strings_in_python():
    def calls(table, key):
        code = output("snippet", table, "b", "--on", "k", "--spread-by", "id", "--hot", key, "--format", "pyspark")
        return [type(node) for node in ast.walk(ast.parse(code))]

    assert calls('`a"), print("`', HOSTILE + "\n") == calls("a", "alice")


@pytest.mark.parametrize(("dialect", "quote"), [("spark", "`"), ("hive", "`"), ("trino", '"')])
def test_names_are_quoted_as_the_engine_does(dialect, quote):
    sql = output("snippet", "shop.`my events`", "b", "--on", "`user id`=id", "--remedy=broadcast", "--dialect", dialect)
    assert f"shop.{quote}my events{quote} a" in sql
    assert f"a.{quote}user id{quote} = b.id" in sql
