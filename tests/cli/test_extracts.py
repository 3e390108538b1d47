"""With `--scale` or `--rows`, an extract is advised as the whole table would be."""

import numpy as np
import pytest

from .harness.command import covers, names, only, refusal, report
from .harness.lake import Lake
from .harness.shop import EVEN_JOIN, EVENTS, FULL_JOIN, HOT_ROWS, USERS

FACTOR = 20


@pytest.fixture(scope="module")
def extract(shop, tmp_path_factory):
    """A twentieth of the events beside all the users, and a twentieth of the users."""
    lake = Lake(tmp_path_factory.mktemp("extract"))
    for name, source in [("events", "events"), ("some_users", "users")]:
        table = shop.tables[source]
        chosen = np.random.default_rng(1).choice(len(table), len(table) // FACTOR, replace=False)
        lake.add(name, table.take(np.sort(chosen)))
    lake.add("users", shop.tables["users"], files=16)
    return lake


@pytest.mark.parametrize(
    "sql",
    [
        FULL_JOIN,
        EVEN_JOIN,
        FULL_JOIN.replace("user_id", "referrer_id"),
        "SELECT e.id, e.price, u.name FROM events e LEFT JOIN users u ON e.user_id = u.id",
        "SELECT id, sum(amount) OVER (PARTITION BY user_id) AS total FROM events",
    ],
    ids=["hot-key", "even", "nulls", "aqe-copes", "window"],
)
def test_an_extract_gets_the_remedy_of_the_whole_table(shop, extract, sql):
    (whole,), (scaled,) = shop.plan(sql)["shuffles"], extract.plan(sql, "--scale", f"events={FACTOR}")["shuffles"]
    assert scaled["remedy"] == whole["remedy"]
    assert scaled["accuracy"] == "estimate"
    for loads in ["partition_rows", "partition_bytes"]:
        assert sum(scaled[loads]) == pytest.approx(sum(whole[loads]), rel=0.05)


def test_rows_says_the_same_as_scale(extract):
    by_rows = extract.plan(FULL_JOIN, "--rows", f"events={EVENTS}")
    assert by_rows == extract.plan(FULL_JOIN, "--scale", f"events={FACTOR}")


def test_a_table_is_not_broadcast_because_its_extract_is_small(extract):
    sql = "SELECT e.id, u.name FROM events e LEFT JOIN some_users u ON e.user_id = u.id"
    arguments, conf = ["--scale", f"events={FACTOR}"], {"spark.sql.autoBroadcastJoinThreshold": "40k"}
    assert only(extract.plan(sql, *arguments, conf=conf), "join")["broadcast"]
    for forced in [[], ["--remedy", "broadcast"]]:
        join = only(extract.plan(sql, *arguments, *forced, "--rows", f"some_users={USERS * 100}", conf=conf), "join")
        assert not join["broadcast"]
        assert join["remedy"] != "broadcast"


def test_a_hot_key_is_scaled_and_a_unique_key_is_not(extract):
    keys = ["--key", "user_id", "--key", "id"]
    hot, unique = report("profile", extract.folder / "events", *keys, "--scale", f"events={FACTOR}")["keys"]
    assert covers(hot["top"][0]["rows"], HOT_ROWS)
    assert hot["top"][0]["rows"]["value"] == pytest.approx(HOT_ROWS, rel=0.1)
    assert covers(unique["distinct"], EVENTS)
    assert all(entry["rows"]["value"] == 1 for entry in unique["top"])


def test_a_self_join_on_a_unique_key_does_not_explode(extract):
    plan = extract.plan("SELECT a.price, b.amount FROM events a JOIN events b ON a.id = b.id", "--scale", "events=1000")
    real_rows = EVENTS // FACTOR * 1000
    assert only(plan, "join")["output_rows"]["value"] == pytest.approx(real_rows, rel=0.1)
    assert only(plan, "join")["hot_keys"] == []
    assert "output-explosion" not in [finding["name"] for finding in plan["findings"]]


@pytest.mark.parametrize("kind", ["JOIN", "LEFT JOIN"])
@pytest.mark.parametrize("scales", [["some_users=1000"], ["some_users=1000", "events=20"]])
def test_a_unique_key_stays_unique_when_its_table_is_scaled_past_the_other(extract, kind, scales):
    sql = f"SELECT e.id, u.name FROM events e {kind} some_users u ON e.user_id = u.id"
    plan = extract.plan(sql, *(f"--scale={scale}" for scale in scales))
    events = EVENTS if len(scales) == 2 else EVENTS // FACTOR
    assert only(plan, "join")["output_rows"]["value"] == pytest.approx(events, rel=0.01)
    assert "output-explosion" not in names(plan)


def test_fewer_rows_than_the_files_hold_are_refused(extract):
    assert "its files hold" in refusal("profile", extract.folder / "events", "--key", "id", "--rows", "10")


def test_a_real_size_past_the_limit_is_refused(extract):
    assert "limit" in extract.refusal(FULL_JOIN, "--rows", "events=1e18")


def test_bounds_stay_wide_after_a_join_that_seeks_partners_in_an_extract(shop, lake):
    lake.add("events", shop.tables["events"])
    lake.add("users", shop.tables["users"].take(np.arange(1, USERS, FACTOR)))
    sql = "SELECT u.name, e.id FROM events e JOIN users u ON e.user_id = u.id DISTRIBUTE BY u.name"
    plan = lake.plan(sql, "--scale", f"users={FACTOR}")
    assert any("seeks partners in an extract" in note for note in plan["notes"])
    assert only(plan, "repartition")["hot_keys"][0]["rows"]["low"] == 0
    assert covers(only(plan, "repartition")["rows"], only(shop.plan(sql), "repartition")["rows"]["value"])
