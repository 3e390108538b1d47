"""What the program says about itself: the schema of its JSON, and its shell completions."""

import copy
import json
import subprocess

import pytest
from jsonschema import Draft202012Validator

from .harness import command
from .harness.lake import CLUSTER
from .harness.shop import EVEN_JOIN, FULL_JOIN

NAMES = ["plan", "profile", "check", "verify"]
EVERY_KIND = """
SELECT user_id, count(*) FROM events GROUP BY user_id ORDER BY 2;
SELECT rank() OVER (PARTITION BY referrer_id ORDER BY moment) FROM events;
SELECT * FROM events e JOIN countries c ON e.year = c.id DISTRIBUTE BY my_udf(e.id);
CREATE TABLE copy USING parquet PARTITIONED BY (year) AS SELECT * FROM events;
"""


def validator(*name):
    schema = json.loads(command.output("schema", *name))
    assert schema["$schema"] == "https://json-schema.org/draft/2020-12/schema"
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


@pytest.fixture(scope="module")
def documents(shop, tmp_path_factory):
    def printed(*arguments, stdin="", conf=CLUSTER, env=None):
        outcome = command.run(*arguments, "--format", "json", stdin=stdin, conf=conf, env=env)
        assert outcome.out, outcome.err
        return json.loads(outcome.out)

    def ask(name, sql, *arguments, **options):
        return printed(name, "-", "--data", shop.folder, *arguments, stdin=sql, **options)

    events, ids = shop.folder / "events", tmp_path_factory.mktemp("queries") / "ids.sql"
    ids.write_text("SELECT id FROM countries")
    return {
        "plan": [
            ask("plan", FULL_JOIN),
            ask("plan", EVERY_KIND),
            ask("plan", "SELECT 1"),
            ask("plan", FULL_JOIN, "--mask-keys", "--sample", "20%"),
            ask("plan", FULL_JOIN, "--dialect", "trino", conf=None),
            printed("join", events, shop.folder / "users", "--on", "referrer_id=id", "--how", "left"),
        ],
        "profile": [
            printed("profile", events, "--key", "referrer_id", "--key", "year,user_id"),
            printed("profile", events, "--key", "user_id", "--sample", "20%", "--mask-keys"),
        ],
        "check": [
            ask("check", FULL_JOIN, "--show-keys"),
            ask("check", FULL_JOIN, "--waive", "straggler=It runs at night."),
            ask("check", EVEN_JOIN),
            ask("check", "SELECT * FROM staging DISTRIBUTE BY id"),
            ask("check", "SELECT FROM ("),
        ],
        "verify": [
            ask("verify", "SELECT nullif(id, 3) AS id FROM countries", ids),
            ask("verify", "SELECT label FROM countries", ids),
            ask("verify", "SELECT id FROM countries", ids),
        ],
    }


@pytest.mark.parametrize("name", NAMES)
def test_output_fits_its_own_schema_and_no_other(name, documents):
    schema = validator(name)
    for document in documents[name]:
        schema.validate(document)
    assert [other for other in NAMES if any(map(schema.is_valid, documents[other]))] == [name]


def test_the_schema_without_a_name_accepts_all_four(documents):
    schema = validator()
    for name in NAMES:
        for document in documents[name]:
            schema.validate(document)
    assert not schema.is_valid({"format_version": 1})


@pytest.mark.parametrize(
    ("name", "path", "value"),
    [
        ("plan", ["shuffles", 0, "kind"], "dance"),
        ("plan", ["shuffles", 0, "partition_rows", 0], "many"),
        ("plan", ["shuffles", 0, "hot_keys", 0, "key"], "7"),
        ("profile", ["rows"], 60_000),
        ("check", ["status"], "fine"),
        ("check", ["findings", 0, "severity"], "fatal"),
        ("verify", ["same"], None),
    ],
)
def test_a_wrong_value_does_not_fit(name, path, value, documents):
    document = parent = copy.deepcopy(documents[name][0])
    for step in path[:-1]:
        parent = parent[step]
    assert parent[path[-1]] != value
    parent[path[-1]] = value
    assert not validator(name).is_valid(document)


def test_an_unknown_schema_is_refused_with_the_choices():
    assert "profile" in command.refusal("schema", "profil")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("che", "check"), ("check --save-b", "--save-baseline"), ("plan --format ht", "html"), ("completions z", "zsh")],
)
def test_bash_completes(typed, offered):
    # Calls the function that the script registers, as bash does on a tab.
    press_tab = f"""
        COMP_WORDS=(unskew {typed})
        COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        completer=$(complete -p unskew | sed -E 's/.*-F ([^ ]+).*/\\1/')
        "$completer" unskew "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD - 1]}}"
        echo "${{COMPREPLY[@]}}"
    """
    done = subprocess.run(
        "bash", input=command.output("completions", "bash") + press_tab, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == (f"{offered}\n", "")


@pytest.mark.parametrize("shell", ["zsh", "fish", "elvish", "powershell"])
def test_the_other_shells_get_a_script(shell):
    assert "save-baseline" in command.output("completions", shell)
