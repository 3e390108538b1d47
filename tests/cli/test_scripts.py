"""Scripts of several statements, and the ways to name tables and settings."""

from collections import Counter

import pytest

from .harness.command import exact, only, report, shuffles
from .harness.shop import EVEN_JOIN, EVENTS, USERS

PARTITIONS = "spark.sql.shuffle.partitions"
INSERTS = """CREATE TABLE t (id BIGINT, year BIGINT) USING parquet PARTITIONED BY (year);
INSERT INTO t SELECT id, year FROM events;
INSERT {};
SELECT * FROM t DISTRIBUTE BY id"""


def rows(shuffle):
    assert shuffle["accuracy"] == "exact"
    return sum(shuffle["partition_rows"])


def count(shop, column, test):
    return sum(map(test, shop.column("events", column)))


def test_set_holds_from_there_on(shop):
    plan = shop.plan(f"{EVEN_JOIN};\nSET {PARTITIONS} = 7;\n{EVEN_JOIN};\nRESET {PARTITIONS};\n{EVEN_JOIN}")
    assert [(len(join["partition_rows"]), join["line"]) for join in plan["shuffles"]] == [(200, 3), (7, 8), (200, 13)]


def test_conf_overrides_a_properties_file(shop, tmp_path):
    path = tmp_path / "spark-defaults.conf"
    path.write_text(f"# Our cluster\n\nspark.app.name = nightly job\n{PARTITIONS}   11\n")
    assert len(only(shop.plan(EVEN_JOIN, "--properties-file", path), "join")["partition_rows"]) == 11
    plan = shop.plan(EVEN_JOIN, "--properties-file", path, conf={PARTITIONS: 13})
    assert len(only(plan, "join")["partition_rows"]) == 13


def test_use_chooses_the_database(shop):
    tables = ["--table", f"big.t={shop.folder / 'events'}", "--table", f"small.t={shop.folder / 'users'}"]
    spread = "SELECT id FROM {} DISTRIBUTE BY id"
    sql = f"USE big; {spread.format('t')}; USE SMALL; {spread.format('t')}; {spread.format('big.t')}"
    plan = report("plan", "-", *tables, stdin=sql)
    assert [rows(shuffle) for shuffle in plan["shuffles"]] == [EVENTS, USERS, EVENTS]


@pytest.mark.parametrize(
    "definition", ["CREATE TEMPORARY VIEW", "CREATE OR REPLACE TEMP VIEW", "CREATE TABLE", "CACHE TABLE"]
)
def test_a_later_statement_reads_what_an_earlier_one_defined(shop, definition):
    before = sorted(shop.folder.rglob("*"))
    plan = shop.plan(f"""{definition} cheap AS SELECT id, shop_id AS k FROM events WHERE amount < 500;
        SELECT c.id, u.name FROM cheap c JOIN users u ON c.k = u.id""")
    cheap = count(shop, "amount", lambda amount: amount < 500)
    assert (exact(only(plan, "join")["output_rows"]), only(plan, "join")["line"]) == (cheap, 2)
    assert sorted(shop.folder.rglob("*")) == before


@pytest.mark.parametrize(
    ("insert", "expected"),
    [
        ("INTO t PARTITION (year = 2021) SELECT id FROM users", EVENTS + USERS),
        ("OVERWRITE t PARTITION (year = 2021) SELECT id FROM users", EVENTS * 3 // 4 + USERS),
        ("OVERWRITE t PARTITION (year) SELECT id, 2021 FROM users", USERS),
    ],
)
def test_an_insert_adds_or_replaces_partitions(shop, insert, expected):
    plan = shop.plan(INSERTS.format(insert))
    assert len(shuffles(plan, "write")) == 2
    assert rows(only(plan, "repartition")) == expected


def test_what_a_dynamic_overwrite_leaves_is_not_guessed(shop):
    sql = INSERTS.format("OVERWRITE t PARTITION (year) SELECT id, 2021 FROM users")
    after = only(shop.plan(sql, conf={"spark.sql.sources.partitionOverwriteMode": "dynamic"}), "repartition")
    assert not after["measured"]
    assert "dynamic partition overwrite" in after["reason"]


def test_the_join_inside_a_merge_is_measured(shop):
    plan = shop.plan("""MERGE INTO users u
        USING events e ON u.id = e.user_id
        WHEN MATCHED THEN UPDATE SET u.country = e.amount
        WHEN NOT MATCHED THEN INSERT (id, name, country) VALUES (e.user_id, 'new', 0)""")
    join = only(plan, "join")
    assert sum(join["partition_rows"]) == EVENTS + USERS
    assert join["hot_keys"][0]["key"] == ["7"]


def test_a_table_clustered_by_the_key_is_read_by_bucket(shop):
    def tasks(key):
        plan = shop.plan(f"""CREATE TABLE b USING parquet CLUSTERED BY ({key}) INTO 48 BUCKETS AS SELECT * FROM events;
            SELECT shop_id, collect_list(amount) FROM b GROUP BY shop_id""")
        return len(only(plan, "aggregate")["partition_rows"])

    assert (tasks("shop_id"), tasks("id")) == (48, 200)


@pytest.mark.parametrize("placeholder", ["${cap}", "${hivevar:cap}", "{{ cap }}", "{{ var('cap') }}", ":cap"])
def test_a_variable_is_filled_for_measuring(shop, placeholder):
    sql = f"SELECT id FROM events WHERE amount < {placeholder} DISTRIBUTE BY id"
    plan = shop.plan(sql, "--var", "cap=100")
    assert rows(only(plan, "repartition")) == count(shop, "amount", lambda amount: amount < 100)
    assert plan["sql"] == sql
    assert "--var" in shop.refusal(sql)


def test_tables_can_be_dbt_references_or_paths(shop):
    expected = only(shop.plan(EVEN_JOIN), "join")["partition_rows"]
    model = "{{ config(materialized='table') }}\n" + EVEN_JOIN.replace("events", "{{ ref('events') }}")
    assert only(shop.plan(model), "join")["partition_rows"] == expected
    paths = EVEN_JOIN.replace("users", f"parquet.`{shop.folder / 'users'}`")
    assert only(shop.plan(paths), "join")["partition_rows"] == expected


def test_only_the_tables_in_use_are_opened(lake):
    lake.add("good", {"id": [1, 1, 2]})
    (lake.folder / "broken.parquet").write_text("not Parquet")
    assert rows(only(lake.plan("SELECT id FROM good DISTRIBUTE BY id"), "repartition")) == 3


def test_a_key_made_upstream_is_counted_and_traced(shop):
    plan = shop.plan("""WITH known AS (
        SELECT coalesce(u.id, -1) AS who FROM events e LEFT JOIN users u ON e.referrer_id = u.id)
        SELECT * FROM known DISTRIBUTE BY who""")
    expected = Counter(key if key and key <= USERS else -1 for key in shop.column("events", "referrer_id"))
    spread = only(plan, "repartition")
    assert (spread["hot_keys"][0]["key"], exact(spread["hot_keys"][0]["rows"])) == (["-1"], expected[-1])
    assert "line 2" in spread["key_origin"]
