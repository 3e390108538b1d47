"""A hot key of any type and spelling becomes a constant that Spark reads back as that very key."""

from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from .harness import unskew
from .harness.cluster import PARTITIONS, TIME_ZONE
from .harness.rewrites import PLANNING, assert_applied, assert_same, result

HOT_ROWS = 120
PAIR = pa.struct([("it's", pa.int16()), ("b", pa.string())])
# The type, the spellings of the hot key, and keys that a careless constant would be taken for.
KEYS = {
    "quotes": (pa.string(), ["it's \"x\" `y` \\n \\' -- /* ; %_ \\"], ["its", ""]),
    "placeholders": (pa.string(), ["${spark.sql.shuffle.partitions} {{ x }} {% y %} :z {hot}"], ["5"]),
    "controls": (pa.string(), ["\0\t\r\n\x1b[2J\x7f\x85\u202e\ufeff🙂"], ["", "\0"]),
    "empty": (pa.string(), [""], [" "]),
    "binary": (pa.binary(), [b"\0\xff'"], [b"", b"\0"]),
    "boolean": (pa.bool_(), [False], [True]),
    "tinyint": (pa.int8(), [-128], [127]),
    "int": (pa.int32(), [-(2**31)], [0]),
    "bigint": (pa.int64(), [-(2**63)], [1 - 2**63]),
    "unsigned": (pa.uint64(), [2**64 - 1], [2**64 - 2]),
    "float": (pa.float32(), [0.1], [0.10000001]),
    "zeros": (pa.float64(), [-0.0, 0.0], [5e-324]),
    # Parquet's own filters tell these two from what Spark takes to be equal to them.
    "negative-zero": (pa.float64(), [-0.0], [1.0]),
    "nan": (pa.float64(), [float("nan")], [float("inf")]),
    "infinity": (pa.float32(), [float("-inf")], [float("inf")]),
    "decimal": (pa.decimal128(38, 18), [Decimal("-" + "9" * 20 + "." + "9" * 18)], [Decimal("1e-18")]),
    "date": (pa.date32(), [-719_162], [0]),
    # 01:30 comes twice on this day in Los Angeles.
    "timestamp": (pa.timestamp("us", "UTC"), [1_730_626_200_000_001], [1_730_622_600_000_001]),
    "timestamp-ntz": (pa.timestamp("us"), [1_710_037_800_000_001], [1_710_041_400_000_001]),
    "array": (pa.list_(pa.string()), [["'", None]], [["'"], []]),
    "struct": (PAIR, [{"it's": 1, "b": None}], [{"it's": 1, "b": ""}]),
}
# Not the zone that the plan assumes.
RUNNING = {PARTITIONS: "5", TIME_ZONE: "America/Los_Angeles"}


def write_tables(folder, name):
    kind, hot, others = KEYS[name]
    for table, keys in {"a": hot * (HOT_ROWS // len(hot)), "b": hot * 2}.items():
        keys = [*keys, *others, None]
        pq.write_table(pa.table({"id": range(len(keys)), "k": pa.array(keys, kind)}), folder / f"{table}.parquet")


@pytest.mark.parametrize("name", KEYS)
def test_hot_key(cluster, tmp_path, name):
    write_tables(tmp_path, name)
    sql = f"SELECT * FROM parquet.`{tmp_path}/a.parquet` a LEFT JOIN parquet.`{tmp_path}/b.parquet` b ON a.k = b.k"
    session = cluster.session(conf=RUNNING)
    before = result(session, sql)

    for remedy in ("salt", "split"):
        plan = unskew.plan(sql, tmp_path, "--remedy", remedy, conf=PLANNING)
        assert_applied(remedy, sql, plan)
        rewritten = plan["sql"]
        assert not any(opening in rewritten for opening in ("${", "{{", "{%", "\x1b", "\0"))
        with cluster.stages() as stages:
            after = result(session, rewritten)
        assert_same(before, after, f"after {remedy}:\n{rewritten}")
        # A constant that misses the key keeps the rows right, so only the loads show it.
        assert max(max(stage.rows) for stage in stages) < HOT_ROWS, rewritten


@pytest.mark.parametrize("name", ["placeholders", "negative-zero", "nan", "struct"])
@pytest.mark.parametrize(("remedy", "order"), [("join-back", ""), ("range-offsets", "ORDER BY id")])
def test_hot_window_key(cluster, tmp_path, name, remedy, order):
    write_tables(tmp_path, name)
    sql = f"SELECT id, sum(id) OVER (PARTITION BY k {order}) AS total FROM parquet.`{tmp_path}/a.parquet`"
    plan = unskew.plan(sql, tmp_path, "--remedy", remedy, conf=PLANNING)
    assert_applied(remedy, sql, plan)
    session = cluster.session(conf=RUNNING)
    assert_same(result(session, sql), result(session, plan["sql"]), plan["sql"])


def test_hot_interval(cluster, days, tmp_path):
    """Parquet stores it as a plain integer. Only Spark's note in the footer says that it is an interval."""
    gaps = cluster.session(days["today"]).sql("SELECT id, day - DATE '2024-02-01' AS k FROM events WHERE id < 40")
    gaps.write.parquet(str(tmp_path / "gaps"))
    sql = "SELECT a.id, b.id FROM gaps a JOIN gaps b ON a.k = b.k"
    rewritten = unskew.plan(sql, tmp_path, "--remedy", "salt", conf=PLANNING)["sql"]
    session = cluster.session(tmp_path)
    assert_same(result(session, sql), result(session, rewritten), rewritten)
