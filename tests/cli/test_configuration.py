"""`unskew.toml`: where it is found, what wins, and what is refused."""

import pytest

from .harness.command import exact, finding, names, only, refusal, report, run
from .harness.gate import NIGHTLY, ORDERS, PASSED, STORED, enter, fill_day, judged, verdict, write_text
from .harness.lake import Lake, write

PARTITIONS = "spark.sql.shuffle.partitions"
BASE = 'data = "warehouse"\nconf."spark.sql.autoBroadcastJoinThreshold" = -1\n'
SPREAD = "SELECT * FROM orders WHERE id >= ${first_id} DISTRIBUTE BY buyer_id"


@pytest.fixture(autouse=True)
def folder(tmp_path_factory, monkeypatch):
    """A project in which one buyer has a fifth of the orders."""
    folder = enter(tmp_path_factory.mktemp("project"), monkeypatch)
    fill_day(Lake(folder / "warehouse"), {1234: ORDERS // 5})
    write_text("job.sql", NIGHTLY)
    return folder


def configure(text):
    write_text("unskew.toml", text)


def partitions(*arguments):
    return len(only(report("plan", *arguments), "join")["partition_rows"])


def spread(file, *arguments):
    """The rows and the partitions that SPREAD has under this name."""
    shuffle = only(report("plan", write_text(file, SPREAD), *arguments), "repartition")
    return shuffle["rows"]["value"], len(shuffle["partition_rows"])


def test_every_command_reads_it():
    configure(f'{BASE}conf."{PARTITIONS}" = 12')
    assert partitions("job.sql") == 12
    joined = report("join", "warehouse/orders", "warehouse/buyers", "--on", "buyer_id=id")
    assert len(only(joined, "join")["partition_rows"]) == 12
    assert len(report("profile", "warehouse/orders", "--key", "id")["keys"][0]["partition_rows"]) == 12
    assert report("verify", "job.sql", "job.sql")["original_rows"] == ORDERS
    assert verdict(judged("job.sql")) == PASSED


def test_the_nearest_file_above_counts_and_its_paths_start_at_its_folder(monkeypatch):
    configure('properties_file = "spark.conf"\ndata = ["warehouse"]\ntables.people = "warehouse/buyers"')
    write_text("spark.conf", f"{PARTITIONS} 12\nspark.sql.autoBroadcastJoinThreshold -1\n")
    monkeypatch.chdir(write_text("team/jobs/job.sql", NIGHTLY.replace("buyers", "people")).parent)
    assert partitions("job.sql") == 12
    write_text("../unskew.toml", "")
    assert "orders" in refusal("plan", "job.sql")


def test_a_file_can_be_named_or_ignored():
    configure("this is not TOML")
    write_text("env/prod.toml", BASE.replace("warehouse", "../warehouse") + f'conf."{PARTITIONS}" = 12')
    assert partitions("job.sql", "--config", "env/prod.toml") == 12
    assert verdict(judged("job.sql", "--no-config", "--data", "warehouse")) == PASSED
    assert "absent.toml" in refusal("plan", "job.sql", "--config", "absent.toml")


def test_flags_win_over_a_section_which_wins_over_the_top():
    configure(f"""{BASE}conf."{PARTITIONS}" = 12
        vars.first_id = 1000
        [query."jobs/*.sql"]
        vars.first_id = 2000
        [query."one.sql"]
        conf."{PARTITIONS}" = 13""")
    assert spread("other.sql") == (ORDERS - 1000, 12)
    assert spread("jobs/a.sql") == (ORDERS - 2000, 12)
    assert spread("one.sql") == (ORDERS - 1000, 13)
    assert spread("jobs/a.sql", "--var", "first_id=3000") == (ORDERS - 3000, 12)
    assert spread("one.sql", "--conf", f"{PARTITIONS}=14") == (ORDERS - 1000, 14)


def test_a_path_wins_over_a_glob_and_a_longer_glob_over_a_shorter_one():
    sections = {"jobs/a.sql": 3000, "jobs/**/*.sql": 2000, "**/*.sql": 1000}
    configure(BASE + "".join(f'query."{path}".vars.first_id = {first}\n' for path, first in sections.items()))
    assert [ORDERS - spread(file)[0] for file in ["jobs/a.sql", "jobs/b.sql", "c.sql"]] == [3000, 2000, 1000]


def test_a_section_matches_however_the_path_is_spelled(folder, monkeypatch):
    configure(f'{BASE}vars.first_id = 0\n[query."jobs/a.sql"]\nvars.first_id = 2000')
    for spelling in ["./jobs/a.sql", folder / "jobs" / "a.sql", "warehouse/../jobs/a.sql"]:
        assert spread(spelling)[0] == ORDERS - 2000
    monkeypatch.chdir("jobs")
    assert spread("a.sql")[0] == ORDERS - 2000


def test_a_flag_replaces_a_table():
    configure(f'{BASE}tables.sales = "warehouse/orders"')
    query = write_text("sales.sql", "SELECT * FROM sales DISTRIBUTE BY id")
    assert exact(only(report("plan", query, "--table", "sales=warehouse/buyers"), "repartition")["rows"]) == 5000


def test_settings_may_be_dotted_and_win_over_the_properties_file():
    write_text("spark.conf", f"{PARTITIONS} 11\nspark.sql.autoBroadcastJoinThreshold -1\n")
    configure(f'data = "warehouse"\nproperties_file = "spark.conf"\n[conf]\n{PARTITIONS} = 12')
    assert partitions("job.sql") == 12


def test_a_date_is_a_variable(folder):
    for day, rows in [("2025-01-01", 3), ("2025-01-02", 5)]:
        write(folder / "warehouse" / "logs" / f"day={day}" / "part.parquet", {"id": list(range(rows))})
    configure(f"{BASE}vars.day = 2025-01-02")
    plan = report("plan", "-", stdin="SELECT * FROM logs WHERE day = '${day}' DISTRIBUTE BY id")
    assert exact(only(plan, "repartition")["rows"]) == 5


@pytest.mark.parametrize("line", ["scale.orders = 10", f"rows.orders = {10 * ORDERS}"])
def test_verify_ignores_samples_and_extracts(line):
    configure(f'{BASE}vars.first_id = 0\nsample = "50%"\n{line}')
    assert spread("spread.sql")[0] == pytest.approx(10 * ORDERS, rel=0.05)
    assert report("verify", "job.sql", "job.sql")["original_rows"] == ORDERS


def test_the_size_of_a_table_that_a_query_does_not_read_is_no_error():
    configure(f"{BASE}vars.first_id = 0\nscale.buyers = 10")
    assert spread("spread.sql")[0] == ORDERS


def test_limits_can_differ_by_query_and_yield_to_flags():
    configure(f'{BASE}limits.max_key_share = "10%"\n[query."lenient.sql".limits]\nmax_key_share = 0.5')
    both = judged("job.sql", write_text("lenient.sql", NIGHTLY))
    assert [query["status"] for query in both["queries"]] == ["failed", "passed"]
    assert verdict(judged("job.sql", "--max-key-share", "50%")) == PASSED
    assert verdict(judged("lenient.sql", "--max-key-share", "10%")) == ("failed", {"limit-exceeded"})


@pytest.mark.parametrize("limit", ["max_task_rows = 1_000", 'max_task_bytes = "10k"', "max_fan_out = 1.5"])
def test_each_limit_is_read(folder, limit):
    fill_day(Lake(folder / "warehouse"), {1234: ORDERS // 5}, copies=2)
    configure(f"{BASE}[limits]\n{limit}")
    assert verdict(judged("job.sql")) == ("failed", {"limit-exceeded"})


def test_a_waiver_in_a_section_covers_only_that_query():
    configure(f"""{BASE}limits.max_key_share = "10%"
        [[query."known.sql".waive]]
        finding = "limit-exceeded"
        reason = "One buyer is a reseller."
        """)
    both = judged("job.sql", write_text("known.sql", NIGHTLY))
    waived = {found["file"]: found["waived"] for found in both["findings"] if found["name"] == "limit-exceeded"}
    assert waived == {"job.sql": None, "known.sql": "One buyer is a reseller."}


def test_acceptances_of_the_file_and_of_flags_add_up():
    configure(f'{BASE}accept = ["missing-table:staging"]')
    query = write_text("two.sql", "SELECT DISTINCT id FROM staging; SELECT DISTINCT id FROM landing")
    assert verdict(judged(query)) == ("undecided", {"missing-table"})
    assert verdict(judged(query, "--accept", "missing-table:landing")) == PASSED


def test_a_byte_order_mark_and_windows_line_endings():
    configure("\ufeff" + f'{BASE}conf."{PARTITIONS}" = 12\n'.replace("\n", "\r\n"))
    assert partitions("job.sql") == 12


@pytest.mark.parametrize(
    ("text", "slip", "nearest"),
    [
        ('propertes_file = "a"', "propertes_file", "properties_file"),
        ("[limts]", "limts", "limits"),
        ("[limits]\nmax_fanout = 3", "max_fanout", "max_fan_out"),
        ("[limits]\nmax-key-share = 0.3", "max-key-share", "max_key_share"),
        ('[[waive]]\nfinding = "straggler"\nreason = "Known."\ntabel = "a"', "tabel", "table"),
        ('[query."unused.sql"]\nacept = []', "acept", "accept"),
        ('[query."unused.sql".limits]\nfailon = "error"', "failon", "fail_on"),
        ('[conf]\n"spark.sql.shufle.partitions" = 4', "spark.sql.shufle.partitions", PARTITIONS),
    ],
    ids=["top", "table", "limit", "hyphens", "waiver", "section", "section-limit", "setting"],
)
def test_an_unknown_key_is_refused_with_the_nearest_one(text, slip, nearest):
    configure(f'data = "warehouse"\n{text}')
    message = refusal("plan", "job.sql")
    assert [word for word in ["unskew.toml", slip, nearest] if word not in message] == [], message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("format_version = 2\nfuture = true", "version"),
        ("[limits", "line 2"),
        ('spark = "2.4"', "3.5"),
        ('sample = "lots"', "share"),
        ("tables = 3", "line 2"),
        ('accept = ["straggler"]', "waive"),
        ("limits.max_key_share = 20", "share"),
        ('limits.fail_on = "never"', "warning"),
        ('waive = [{ finding = "straggler" }]', "reason"),
        ('waive = [{ finding = "straggler", reason = " " }]', "reason"),
        ('waive = [{ finding = "stragler", reason = "Known." }]', "straggler"),
    ],
)
def test_a_bad_value_is_never_a_pass(text, words):
    configure(f'data = "warehouse"\n{text}')
    outcome = run("check", "job.sql")
    assert outcome.status == 2
    assert "unskew.toml" in outcome.err
    assert words in outcome.err


def test_version_1_is_still_read():
    configure((STORED / "unskew-v1.toml").read_text())
    write_text("spark-defaults.conf", "spark.sql.autoBroadcastJoinThreshold -1\n")
    assert spread("top.sql") == (2 * ORDERS, 40)
    assert spread("jobs/section.sql") == (3 * (ORDERS - 10_000), 20)

    sql = NIGHTLY.replace("buyers", "people") + "WHERE '${day}' = '2025-01-01';\nSELECT DISTINCT id FROM staging"
    top = judged(write_text("top.sql", sql))
    assert verdict(top) == PASSED
    assert finding(top, "limit-exceeded")["waived"] == "One buyer is a reseller."
    section = judged(write_text("jobs/section.sql", f"{sql};\nSELECT DISTINCT id FROM sales WHERE id < 0"))
    assert verdict(section) == PASSED
    assert names(section) & {"limit-exceeded", "empty-input", "missing-table"} == {"empty-input", "missing-table"}


@pytest.mark.parametrize("slip", ["jobs/dayly.sql", "jobs", "jobs\\daily.sql"])
def test_a_slip_in_the_path_of_a_section_is_refused(folder, slip):
    (folder / "jobs").mkdir()
    configure(f"{BASE}[query.'{slip}'.limits]\nmax_key_share = 0.1")
    assert "`jobs/daily.sql`" in refusal("check", write_text("jobs/daily.sql", NIGHTLY))


def test_a_section_for_another_file_that_is_missing_is_noted():
    configure(f'{BASE}[query."target/compiled/revenue.sql".limits]\nmax_key_share = 0.1')
    outcome = judged("job.sql")
    assert verdict(outcome) == PASSED
    assert any("matches no file" in note for note in outcome["notes"])
