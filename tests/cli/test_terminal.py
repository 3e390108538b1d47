"""What reaches the screen: it fits, it is inert, and it hides keys on request."""

import re

import pytest

from .harness.command import exact, only, output, report, run, top
from .harness.lake import CLUSTER, noise
from .harness.shop import FULL_JOIN

CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
JOIN = "SELECT o.id, b.name FROM orders o FULL JOIN buyers b ON o.buyer = b.id"
SECRET = "alice@example.com"


def fill(lake, hot):
    others = noise(10_000)
    lake.add("buyers", {"id": [hot, *others], "name": noise(10_001, seed=1)}, files=8)
    return lake.add(
        "orders", {"id": range(20_000), "buyer": [key for other in others for key in (hot, other)]}, files=32
    )


def everything_printed(lake, *arguments, formats=("text", "json")):
    orders, buyers = lake.folder / "orders", lake.folder / "buyers"
    for chosen in formats:
        options = [*arguments, "--format", chosen]
        yield run("plan", "-", "--data", lake.folder, *options, stdin=JOIN, conf=CLUSTER)
        yield run("join", orders, buyers, "--on", "buyer=id", "--how", "full", *options, conf=CLUSTER)
        if chosen in ("text", "json"):
            yield run("profile", orders, "--key", "buyer", *options)
            yield lake.verify(
                "SELECT buyer FROM orders WHERE id < 4", "SELECT buyer FROM orders WHERE id < 2", *options
            )


def test_control_characters_in_a_key_never_reach_the_terminal(lake):
    hot = "a\x1b[31m\x07\r\x00\x7f\x9b\u202e'\\z"
    orders = fill(lake, hot)
    for outcome in everything_printed(lake, formats=["text", "json", "sql", "diff"]):
        assert outcome.out, outcome.err
        assert CONTROLS.findall(outcome.out + outcome.err) == []
    assert top(report("profile", orders, "--key", "buyer", "--top", 1)["keys"][0]) == {(hot,): 10_000}
    rewritten = lake.plan(JOIN)["sql"]
    lake.assert_rewritten(JOIN, rewritten)
    # The escaped literal must still be the key, or the rewrite would be correct but useless.
    assert "straggler" not in [finding["name"] for finding in lake.plan(rewritten)["findings"]]


def test_control_characters_in_names_never_reach_the_terminal(lake):
    path = lake.add("t", {"k\x1b[31m": [1, 1]})
    (lake.folder / "bad\x1b[31m.parquet").write_text("not Parquet")
    for outcome in [run("profile", path), run("profile", path, "--key", "k"), run("profile", lake.folder / "bad*")]:
        assert CONTROLS.findall(outcome.out + outcome.err) == []


def test_masked_keys_appear_nowhere(lake):
    fill(lake, SECRET)
    assert all(SECRET in outcome.out for outcome in everything_printed(lake, formats=["text"]))
    for outcome in everything_printed(lake, "--mask-keys"):
        assert outcome.out, outcome.err
        assert "alice" not in outcome.out + outcome.err
    assert exact(only(lake.plan(JOIN, "--mask-keys"), "join")["hot_keys"][0]["rows"]) == 10_001


def test_masking_withholds_the_sql(lake):
    fill(lake, SECRET)
    assert "--mask-keys" in lake.refusal(JOIN, "--mask-keys", "--format", "sql")
    assert "alice" not in lake.refusal(f"SELECT nothing FROM orders WHERE buyer = '{SECRET}'", "--mask-keys")
    assert "alice" not in lake.printed(f"SELECT * FROM orders DISTRIBUTE BY nvl(buyer, '{SECRET}')", "--mask-keys")


@pytest.mark.parametrize("width", [80, 120])
@pytest.mark.parametrize("hot", ["guest", "x" * 300], ids=["short", "long"])
def test_reports_fit_the_terminal(lake, hot, width):
    orders, env = fill(lake, hot), {"COLUMNS": str(width)}
    # SQL is printed as it is, to be copied.
    plan = lake.printed(JOIN, env=env).partition("Run this instead")[0]
    profile = output("profile", orders, env=env)
    assert [line for line in (plan + profile).splitlines() if len(line) > width] == []


def test_the_report_opens_with_its_verdict_and_ends_with_the_sql(shop):
    text, plan = shop.printed(FULL_JOIN), shop.plan(FULL_JOIN)
    assert " ".join(text.split("\n\n")[0].split()) == plan["verdict"]
    assert re.match(r"One task gets 38% of the rows, \d+ times the median: user_id = 7\.", plan["verdict"])
    assert text.endswith(plan["sql"])
    assert "\x1b" not in text
