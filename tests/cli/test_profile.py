"""`profile` against counts made in Python."""

from collections import Counter
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

from .harness.command import covers, exact, output, report, top
from .harness.shop import EVENTS, HOT_ROWS, NULL_ROWS


def test_several_keys_in_one_run(shop):
    keys = ["--key", "USER_ID", "--key", "referrer_id", "--key", "year,user_id"]
    profile = report("profile", shop.folder / "events", *keys, "--top", 4, conf={"spark.sql.shuffle.partitions": 9})
    user, referrer, pair = profile["keys"]
    assert exact(profile["rows"]) == EVENTS
    assert (user["top"][0]["key"], exact(user["top"][0]["rows"]), exact(user["null_rows"])) == (["7"], HOT_ROWS, 0)
    assert covers(user["distinct"], len(set(shop.column("events", "user_id"))))
    assert (referrer["top"][0]["key"], exact(referrer["null_rows"])) == ([None], NULL_ROWS)
    pairs = Counter(zip(shop.column("events", "year"), shop.column("events", "user_id"), strict=True))
    assert list(top(pair).items()) == [((str(year), str(user)), rows) for (year, user), rows in pairs.most_common(4)]
    assert all((len(key["partition_rows"]), sum(key["partition_rows"])) == (9, EVENTS) for key in profile["keys"])


def test_without_a_key_every_plausible_column_is_listed_worst_first(shop):
    columns = [key["columns"][0] for key in report("profile", shop.folder / "events")["keys"]]
    assert columns[:2] == ["referrer_id", "user_id"]
    assert set(columns) == set(shop.tables["events"].column_names) - {"price"}


def test_where_counts_only_some_rows(shop):
    (key,) = report("profile", shop.folder / "events", "--key", "year", "--where", "amount < 10")["keys"]
    rows = zip(shop.column("events", "year"), shop.column("events", "amount"), strict=True)
    assert top(key) == Counter((str(year),) for year, amount in rows if amount < 10)


def test_struct_fields_and_quoted_names(lake):
    people = [{"home": {"city": "Oslo"}}] * 3 + [{"home": {"city": None}}, {"home": None}, None]
    path = lake.add("t", {"person": people, "a b,c": [1, 1, 2, 2, 2, None]})
    city, quoted, both = report(
        "profile", path, "--key", "person.home.city", "--key", "`a b,c`", "--key", "person.home.city,`a b,c`"
    )["keys"]
    assert top(city) == {("Oslo",): 3, (None,): 3}
    assert top(quoted) == {("2",): 3, ("1",): 2, (None,): 1}
    assert (exact(both["null_rows"]), exact(both["distinct"])) == (3, 2)


@pytest.mark.parametrize(
    ("value", "kind", "text"),
    [
        (True, pa.bool_(), "true"),
        (-128, pa.int8(), "-128"),
        (2**63 - 1, pa.int64(), "9223372036854775807"),
        (2**64 - 1, pa.uint64(), "18446744073709551615"),
        (1.5, pa.float32(), "1.5"),
        (float("nan"), pa.float64(), "NaN"),
        (Decimal("-12.30"), pa.decimal128(30, 2), "-12.30"),
        (date(1969, 12, 31), pa.date32(), "1969-12-31"),
        (86_400_500_000, pa.timestamp("us", "UTC"), "1970-01-02 00:00:00.5"),
        ("größe 😀", pa.string(), "größe 😀"),
    ],
)
def test_values_are_spelled_as_spark_spells_them(lake, value, kind, text):
    path = lake.add("t", {"k": pa.array([value, None, value], kind)})
    assert top(report("profile", path, "--key", "k")["keys"][0]) == {(text,): 2, (None,): 1}


def test_an_empty_table(lake):
    path = lake.add("t", {"k": pa.array([], pa.int64())})
    profile = report("profile", path, "--key", "k")
    assert (exact(profile["rows"]), exact(profile["keys"][0]["distinct"]), profile["keys"][0]["top"]) == (0, 0, [])
    assert "NaN" not in output("profile", path)


def test_a_key_that_is_always_null(lake):
    path = lake.add("t", {"k": pa.nulls(50, pa.string())})
    (key,) = report("profile", path, "--key", "k")["keys"]
    assert (top(key), exact(key["null_rows"]), exact(key["distinct"])) == ({(None,): 50}, 50, 0)
    # Spark's hash of NULL is its seed.
    assert key["partition_rows"][42] == 50
