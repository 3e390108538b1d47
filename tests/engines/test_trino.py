"""What `--dialect trino` writes runs on Trino, and returns the original's columns and rows."""

import re
from dataclasses import replace

import pytest
from cli.harness import pair
from cli.harness.pair import PARTNERS, SALTS, Join

from .harness.judge import statements

ALL_COLUMNS = "SELECT * FROM events a LEFT JOIN users b ON a.k = b.k"
QUERIES = [
    ("broadcast", ALL_COLUMNS),
    ("salt", ALL_COLUMNS),
    ("salt", 'SELECT e."order", u.uid FROM users u RIGHT JOIN "events" e ON e.word = u.word AND e.day = u.day'),
    ("salt", "SELECT e.id, u.uid FROM events e JOIN users u ON e.k IS NOT DISTINCT FROM u.k WHERE e.code <> 'a\\'"),
    ("salt", "SELECT e.k, sum(id + uid) AS total FROM events e JOIN users ON e.k = users.k GROUP BY e.k"),
    ("grid", "SELECT a.id, b.id AS other FROM events a JOIN events b ON a.k = b.k AND a.shop = b.shop"),
    ("spread-nulls", "SELECT a.*, b.uid FROM events a FULL JOIN users b ON a.k = b.k"),
]


@pytest.mark.parametrize("join", pair.distinct_forms("trino"), ids=str)
def test_each_snippet(trino, join):
    trino.check_snippet(join)


@pytest.mark.parametrize("keys", pair.key_kinds("trino"), ids=lambda keys: keys["on"])
def test_each_kind_of_key(trino, keys):
    trino.check_snippet(replace(Join("salt", "left"), **keys))


@pytest.mark.parametrize(("remedy", "sql"), QUERIES)
def test_plan(trino, remedy, sql):
    trino.check_plan(remedy, sql)


@pytest.mark.parametrize("join", [Join("salt", "left"), Join("salt", "semi"), Join("spread-nulls", "anti")], ids=str)
def test_join(trino, join):
    trino.check_join(join)


def explained(trino, script, prefix):
    *settings, query = statements(script)
    return trino.engine.run(*settings, f"{prefix} {query}")[1][0][0]


def test_the_settings_make_a_broadcast(trino):
    assert "distribution = PARTITIONED" in explained(trino, ALL_COLUMNS, "EXPLAIN")
    assert "distribution = REPLICATED" in explained(trino, trino.plan("broadcast", ALL_COLUMNS), "EXPLAIN")


@pytest.mark.parametrize("keys", [{"hot": ("7",)}, {"on": "word", "hot": (pair.HOSTILE,)}], ids=["number", "text"])
def test_the_hot_key_is_found_and_the_salt_is_a_key_of_the_shuffle(trino, keys):
    """A test that misses the hot key keeps the rows right, so only the copies show it."""
    plan = explained(trino, trino.snippet(replace(Join("salt", "left"), **keys)), "EXPLAIN ANALYZE")
    ((users,),) = trino.engine.run("SELECT count(*) FROM users")[1]
    assert int(re.search(r"Unnest.*?Output: (\d+) rows", plan, re.DOTALL)[1]) == users + PARTNERS * (SALTS - 1), plan
    assert re.search(r"Join\[criteria = \([^()]*\) AND \([^()]*\),.* distribution = PARTITIONED", plan), plan
