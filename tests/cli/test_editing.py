"""A rewrite is an edit: the rest of the text survives it, in every output format."""

import subprocess

import pytest

from .harness.command import only, output, report
from .harness.lake import CLUSTER
from .harness.shop import EVEN_JOIN, FULL_JOIN

NULL_JOIN = "SELECT e.id, u.name\nFROM events e\nFULL JOIN users u ON e.referrer_id = u.id\n"
LEFT_JOIN = "SELECT e.id, e.price, u.name\nFROM events e\nLEFT JOIN users u ON e.user_id = u.id\n"
SKEW_JOIN = "spark.sql.adaptive.skewJoin.enabled"
COMMENTED = """-- Größe: a header; with a semicolon
SELECT e.id, /* which event */ u.name   -- and whose
FROM events /* facts */ e
  {how} JOIN /* people */ users u -- the join
    ON e.{key} /* left key */ = u.id -- the condition
WHERE e.amount IS DISTINCT FROM 3; -- the end
"""
COMMENTS = ["Größe: a header; with a semicolon", "which event", "and whose", "facts", "people", "the join"]
COMMENTS += ["left key", "the condition", "the end"]
EDITS = [("split", "FULL", "user_id"), ("salt", "LEFT", "user_id"), ("spread-nulls", "LEFT", "referrer_id")]


@pytest.mark.parametrize(
    "sql",
    [
        FULL_JOIN,
        NULL_JOIN,
        "SELECT u.id, e.price FROM users u LEFT JOIN events e ON u.id = e.user_id",
        "SELECT e.price, v.page FROM events e JOIN visits v ON e.user_id = v.user_id",
        "SELECT u.id, u.name, sum(e.amount) AS total FROM events e JOIN users u ON e.user_id = u.id GROUP BY 1, 2",
        "SELECT id, sum(amount) OVER (PARTITION BY user_id) AS total FROM events",
        "SELECT id, row_number() OVER (PARTITION BY user_id ORDER BY moment) AS n FROM events",
        "CREATE TABLE archive USING parquet PARTITIONED BY (year) AS SELECT * FROM events DISTRIBUTE BY year",
    ],
    ids=["full", "nulls", "wrong-side", "fan-out", "grouped", "total", "numbered", "write"],
)
def test_planning_the_advice_again_changes_nothing(shop, sql):
    advised = shop.printed(sql, "--format", "sql")
    assert advised != sql
    assert shop.printed(advised, "--format", "sql") == advised


def test_a_query_that_needs_nothing_comes_back_byte_for_byte(shop):
    sql = "\ufeff-- naïve\r\n\tselect E.id ,u.name\r\n  from EVENTS e join Users u on e.SHOP_ID=u.id  ;\n\n  "
    assert shop.plan(sql)["sql"] == sql
    assert shop.printed(sql, "--format", "sql") == sql
    assert shop.printed(sql, "--format", "diff") == ""


@pytest.mark.parametrize(("remedy", "how", "key"), EDITS)
def test_comments_survive(shop, remedy, how, key):
    sql = COMMENTED.format(how=how, key=key)
    rewritten = shop.plan(sql, "--remedy", remedy)["sql"]
    assert [comment for comment in COMMENTS if comment not in rewritten] == []
    shop.assert_rewritten(sql, rewritten)


@pytest.mark.parametrize(("remedy", "how", "key"), EDITS)
def test_line_endings_and_the_byte_order_mark_survive(shop, remedy, how, key):
    sql = COMMENTED.format(how=how, key=key)
    plain = shop.plan(sql, "--remedy", remedy)["sql"]
    windows = shop.plan("\ufeff" + sql.replace("\n", "\r\n"), "--remedy", remedy)["sql"]
    assert windows == "\ufeff" + plain.replace("\n", "\r\n")


def test_settings_go_after_the_byte_order_mark(shop):
    sql = "\ufeff" + LEFT_JOIN.replace("\n", "\r\n")
    script = shop.printed(sql, "--format", "sql", conf={SKEW_JOIN: "false"})
    assert script.startswith("\ufeffSET ")
    assert "\n" not in script.replace("\r\n", "")


@pytest.mark.parametrize("placeholder", ["${least}", "${hivevar:least}", "{{ least }}", ":least"])
def test_placeholders_survive(shop, placeholder):
    sql = f"""SELECT e.id, u.name
FROM (SELECT * FROM {{{{ ref('events') }}}} WHERE amount >= {placeholder}) e
FULL JOIN {{{{ ref('users') }}}} u ON e.user_id = u.id"""
    rewritten = shop.plan(sql, "--var", "least=123")["sql"]
    assert all(kept in rewritten for kept in [f">= {placeholder}", "{{ ref('events') }}", "{{ ref('users') }}"])
    shop.assert_rewritten(sql, rewritten, "--var", "least=500")


def test_write_edits_the_file_once(shop, tmp_path):
    path = tmp_path / "job.sql"
    path.write_text(FULL_JOIN)
    path.chmod(0o640)
    output("plan", path, "--data", shop.folder, conf=CLUSTER)
    assert path.read_text() == FULL_JOIN
    for _ in range(2):
        output("plan", path, "--data", shop.folder, "--write", conf=CLUSTER)
        assert path.read_text() == shop.printed(FULL_JOIN, "--format", "sql") != FULL_JOIN
    assert path.stat().st_mode & 0o777 == 0o640
    assert list(tmp_path.iterdir()) == [path]


def test_write_needs_a_file(shop):
    assert "--write" in shop.refusal(FULL_JOIN, "--write")


def test_a_setting_is_placed_where_it_takes_effect(shop):
    script = shop.printed(f"SET {SKEW_JOIN}=false;\n{LEFT_JOIN}", "--format", "sql")
    assert script.endswith(LEFT_JOIN)
    assert only(shop.plan(script), "join")["aqe"]["action"] == "split"


def test_no_settings_rewrites_instead(shop):
    plan = shop.plan(LEFT_JOIN, "--no-settings", conf={SKEW_JOIN: "false"})
    assert (plan["settings"], plan["submit_settings"]) == ({}, {})
    shop.assert_rewritten(LEFT_JOIN, plan["sql"])


def test_git_can_apply_the_diff(shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sql = FULL_JOIN.rstrip()
    (tmp_path / "job.sql").write_text(sql)
    diff = output("plan", "job.sql", "--data", shop.folder, "--format", "diff", conf=CLUSTER)
    strip = "-p1" if diff.startswith("--- a/") else "-p0"
    subprocess.run(["git", "apply", strip], input=diff.encode(), check=True)
    assert (tmp_path / "job.sql").read_text() == shop.printed(sql, "--format", "sql") != sql


def test_a_forced_remedy_leaves_an_even_join_alone_and_says_why(shop):
    plan = shop.plan(EVEN_JOIN, "--remedy", "salt")
    assert plan["sql"] == EVEN_JOIN
    assert "no key" in only(plan, "join")["rejected"][0]["reason"]


def test_join_gives_the_loads_and_remedy_of_the_same_query(shop):
    paths = [shop.folder / "events", shop.folder / "users"]
    short = only(report("join", *paths, "--on", "user_id=id", "--how", "full", conf=CLUSTER), "join")
    long = only(shop.plan(FULL_JOIN), "join")
    assert all(short[field] == long[field] for field in ["partition_rows", "output_rows", "remedy"])
