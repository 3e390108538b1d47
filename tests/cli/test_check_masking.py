"""Keys are often personal data: `check` shows none of them, anywhere, unless it is asked to."""

import hashlib
import re
from pathlib import Path

import numpy as np
import pytest

from .harness.command import finding, report
from .harness.gate import FORMATS, check, enter, printed, write_text
from .harness.lake import Lake, shuffled, write

KEY, NUMBER = "zelda.quux", 48151623
SECRET = {"UNSKEW_MASK_KEY": "the secret of the tests"}
HOT_JOIN = "SELECT o.id, b.email AS buyer FROM orders o FULL JOIN buyers b ON o.email = b.email"


@pytest.fixture(autouse=True)
def folder(tmp_path_factory, monkeypatch):
    return enter(tmp_path_factory.mktemp("project"), monkeypatch)


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    """One person has most of the orders, and partition folders named after them."""
    lake = Lake(tmp_path_factory.mktemp("people"))
    emails, accounts = [f"buyer{number}" for number in range(3000)], list(range(3000))
    orders = {
        "id": np.arange(15_000),
        "email": shuffled([KEY] * 12_000 + emails),
        "account": shuffled([NUMBER] * 12_000 + accounts),
    }
    lake.add("orders", orders, files=16)
    lake.add("buyers", {"email": [KEY, *emails], "account": [NUMBER, *accounts]})
    write(lake.folder / "by_email" / f"email={KEY}" / "part.parquet", {"id": [1, 2]})
    write(lake.folder / "by_account" / f"account={NUMBER}" / "part.parquet", {"id": [1, 2]})
    write_text(lake.folder / "damaged" / f"email={KEY}" / "part.parquet", "This is not Parquet.")
    return lake


def assert_hidden(*texts):
    for text in texts:
        assert not re.search(r"zelda|quux|48,?151,?623", text, re.IGNORECASE), text


@pytest.mark.parametrize("form", FORMATS)
def test_no_format_shows_a_key_unless_asked(people, form):
    arguments = ["--format", form, "--max-key-share", "10%"]
    for env in [None, SECRET]:
        masked = printed(people, HOT_JOIN, *arguments, env=env)
        assert masked.status == 1
        assert_hidden(masked.out, masked.err)
        assert "SELECT" not in masked.out
        assert SECRET["UNSKEW_MASK_KEY"] not in masked.out + masked.err
    assert KEY in printed(people, HOT_JOIN, *arguments, "--show-keys").out


def test_a_key_is_its_rank_or_the_keyed_hash_that_profile_gives(people):
    def message(env):
        return finding(check(people, HOT_JOIN, env=env), "straggler")["message"]

    assert "<key 1>" in message(None)
    profile = report("profile", people.folder / "orders", "--key", "email", "--mask-keys", env=SECRET)
    (token,) = profile["keys"][0]["top"][0]["key"]
    assert token in message(SECRET)
    assert token not in message({"UNSKEW_MASK_KEY": "a secret that replaced it"})


def test_the_rewrite_comes_only_with_the_keys(people):
    assert check(people, HOT_JOIN)["queries"][0]["sql"] is None
    script = check(people, HOT_JOIN, "--show-keys")["queries"][0]["sql"]
    assert script == people.printed(HOT_JOIN, "--format", "sql")
    assert KEY in script
    assert script.strip() in printed(people, HOT_JOIN, "--show-keys").out


# The SQL, and the finding whose message might repeat a part of it.
LEAKS = {
    "number": (HOT_JOIN.replace("email", "account"), "straggler"),
    "composite": (HOT_JOIN + " AND o.account = b.account", "straggler"),
    "literal-in-a-key": (HOT_JOIN.replace("ON o.email", f"ON coalesce(o.email, '{KEY}')"), "straggler"),
    "number-in-a-key": (f"SELECT * FROM orders DISTRIBUTE BY IF(account = {NUMBER}, -1, id)", "straggler"),
    "derived-key": (
        f"SELECT * FROM (SELECT id, IF(email = '{KEY}', 'x', email) AS k FROM orders) DISTRIBUTE BY k",
        "straggler",
    ),
    "unnamed-column": (f"SELECT lag(id) OVER (PARTITION BY email = '{KEY}' ORDER BY id) FROM orders", "straggler"),
    "variable": ("SELECT * FROM orders DISTRIBUTE BY nvl(email, '${who}'), nvl(email, :who)", "straggler"),
    "explosion": ("SELECT a.id FROM orders a JOIN orders b ON a.email = b.email", "output-explosion"),
    "no-equality": (
        f"SELECT o.id FROM orders o JOIN buyers b ON o.email < b.email OR b.email = '{KEY}'",
        "join-without-equality",
    ),
    "cast-fails": ("SELECT * FROM orders DISTRIBUTE BY CAST(email AS INT)", "key-cast-fails"),
    "cast-to-null": (
        "SET spark.sql.ansi.enabled=false; SELECT * FROM orders DISTRIBUTE BY CAST(email AS INT)",
        "key-cast-to-null",
    ),
    "udf": (f"SELECT * FROM orders DISTRIBUTE BY resolve(email, '{KEY}', {NUMBER})", "not-measured"),
    "empty-filter": (f"SELECT DISTINCT id FROM orders WHERE email = '{KEY}.' AND id = {NUMBER}", "empty-input"),
    "empty-by-variable": ("SELECT DISTINCT id FROM orders WHERE email = '${who}.'", "empty-input"),
    "text-folder": ("SELECT DISTINCT id FROM by_email WHERE email = 'nobody'", "empty-input"),
    "number-folder": ("SELECT DISTINCT id FROM by_account WHERE account = 1", "empty-input"),
    "damaged-folder": ("SELECT DISTINCT id FROM damaged", "not-checked"),
    "folder-as-table": ("SELECT DISTINCT id FROM parquet.`LAKE/by_email/email=${who}` WHERE id < 0", "empty-input"),
    "syntax-near-a-literal": (f"SELECT id FROM orders WHERE email = = '{KEY}'", "not-checked"),
    "syntax-at-a-literal": (f"SELECT id FROM orders WHERE id > 1 '{KEY}'", "not-checked"),
    "syntax-at-a-number": (f"SELECT id FROM orders WHERE account {NUMBER}", "not-checked"),
    "open-quote": (f"SELECT id FROM orders WHERE email = '{KEY}", "not-checked"),
    "unknown-column": (f"SELECT id FROM orders WHERE emial = '{KEY}'", "not-checked"),
    "offered-column": (f"SELECT * FROM (SELECT email = '{KEY}', id FROM orders) DISTRIBUTE BY email", "not-checked"),
    "unquoted-variable": ("SELECT id FROM orders WHERE email = ${who}", "not-checked"),
    "bad-literal": (f"SELECT DISTINCT id FROM orders WHERE DATE '{KEY}' > current_date()", "empty-input"),
}


@pytest.mark.parametrize("case", LEAKS)
def test_no_finding_or_error_repeats_a_value(people, case):
    sql, name = LEAKS[case]
    arguments = ["--var", f"who={KEY}", "--max-key-share", "10%"]
    for form in ["text", "json"]:
        outcome = printed(people, sql.replace("LAKE", str(people.folder)), *arguments, "--format", form)
        assert name in outcome.out, outcome.out + outcome.err
        assert_hidden(outcome.out, outcome.err)


def test_an_error_is_whole_when_keys_are_shown(people):
    assert KEY in printed(people, LEAKS["damaged-folder"][0], "--show-keys").out


def test_a_missing_folder_is_not_named_by_its_value(people):
    table = f"gone={people.folder}/by_email/email={KEY}.old"
    outcome = printed(people, "SELECT DISTINCT id FROM gone", "--table", table)
    assert outcome.status == 2
    assert_hidden(outcome.out, outcome.err)


def test_an_error_in_the_configuration_does_not_quote_a_variable(people):
    write_text("unskew.toml", f'[vars]\nwho = "{KEY}\n')
    outcome = printed(people, HOT_JOIN)
    assert (outcome.status, "unskew.toml" in outcome.err) == (2, True)
    assert_hidden(outcome.out, outcome.err)


@pytest.mark.parametrize("env", [None, SECRET], ids=["ranks", "hashes"])
def test_a_baseline_holds_no_key_even_when_keys_are_shown(people, env):
    salted = people.plan(HOT_JOIN.replace("FULL ", ""), "--remedy", "salt")["sql"]
    assert KEY in salted
    cases = ["number", "literal-in-a-key", "number-in-a-key", "derived-key", "unnamed-column", "variable"]
    by_path = f"SELECT * FROM parquet.`{people.folder}/by_email/email={KEY}` DISTRIBUTE BY id"
    sql = ";\n".join([HOT_JOIN, salted, by_path, *(LEAKS[case][0] for case in cases)])
    arguments = ["--var", f"who={KEY}", "--show-keys", "--waive", "straggler=Known.", "--save-baseline", "saved.json"]
    assert check(people, sql, *arguments, env=env)["passed"]
    saved = Path("saved.json").read_text()
    assert_hidden(saved)
    assert SECRET["UNSKEW_MASK_KEY"] not in saved
    assert hashlib.sha256(KEY.encode()).hexdigest()[:8] not in saved


def test_without_a_secret_nothing_depends_on_the_key_so_no_guess_can_be_tested(lake):
    sql = "SELECT * FROM orders DISTRIBUTE BY coalesce(email, '{}')"
    saved = []
    for key in [KEY, "other.name"]:
        lake.add("orders", {"email": [key] * 600 + [f"buyer{number}" for number in range(400)]})
        assert check(lake, sql.format(key), "--save-baseline", "saved.json")["passed"]
        saved.append(Path("saved.json").read_text())
    assert saved[0] == saved[1]
