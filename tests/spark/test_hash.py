"""`profile` puts every row in the partition that Spark's hash gives it."""

import random
import struct
from collections import Counter
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from .harness import unskew
from .harness.cluster import PARTITIONS

COUNT = 199
NAN, INFINITY = float("nan"), float("inf")
OTHER_NAN = struct.unpack(">d", bytes.fromhex("fff8400000000001"))[0]
FLOATS = [0.0, -0.0, NAN, OTHER_NAN, INFINITY, -INFINITY, 0.1, -1.5, 1e-40, 3e38]
TEXTS = ["", "a", "ab", "abc", "abcd", "abcde", "é", "abcé", "日本語", "🙂", "\0", "x" * 301]
MOMENTS = [0, 1, -1, 1_700_000_000_123, -2_000_000_000_001]


def signed(bits):
    return [0, 1, -1, 42, 2 ** (bits - 1) - 1, -(2 ** (bits - 1))]


def unsigned(bits):
    return [0, 1, 128, 2 ** (bits - 1) - 1, 2 ** (bits - 1), 2**bits - 1]


def decimals(precision, scale):
    """Wide decimals are hashed by their shortest bytes, whose number changes around 128 and 32,768."""
    unscaled = [n for n in (0, 1, 127, 128, 129, 255, 256, 32768, 10**precision - 1) if n < 10**precision]
    return pa.decimal128(precision, scale), [Decimal(f"{sign * n}e-{scale}") for n in unscaled for sign in (1, -1)]


POINT = pa.struct([("a", pa.int32()), ("b", pa.string()), ("inner", pa.struct([("c", pa.float64())]))])
POINTS = [{"a": a, "b": b, "inner": inner} for a in (1, None) for b in ("é", None) for inner in ({"c": -0.0}, None)]
COLUMNS = {
    "flag": (pa.bool_(), [True, False]),
    **{f"int{bits}": (getattr(pa, f"int{bits}")(), signed(bits)) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (getattr(pa, f"uint{bits}")(), unsigned(bits)) for bits in (8, 16, 32, 64)},
    "float32": (pa.float32(), FLOATS),
    "float64": (pa.float64(), FLOATS),
    **{f"decimal{p}": decimals(p, s) for p, s in [(3, 1), (9, 2), (10, 0), (18, 4), (19, 0), (38, 10)]},
    "text": (pa.string(), TEXTS),
    "large_text": (pa.large_string(), TEXTS),
    "category": (pa.dictionary(pa.int8(), pa.string()), TEXTS),
    "bytes": (pa.binary(), [b"", b"\0", b"\xff", b"\x80\x81\x82", b"abcd\xfe"]),
    "fixed_bytes": (pa.binary(3), [b"\0\0\0", b"\xff\x80a"]),
    "day": (pa.date32(), [0, -1, 19782, -100_000, 2_932_896]),
    "millis": (pa.timestamp("ms", "UTC"), MOMENTS),
    "micros": (pa.timestamp("us", "Asia/Tokyo"), MOMENTS),
    "millis_ntz": (pa.timestamp("ms"), MOMENTS),
    "micros_ntz": (pa.timestamp("us"), MOMENTS),
    "numbers": (pa.list_(pa.int32()), [[], [None], [1], [1, None, 2], [2, 1]]),
    "texts": (pa.list_(pa.string()), [[], [""], ["a", "é"], ["aé"]]),
    "matrix": (pa.list_(pa.list_(pa.float32())), [[[]], [[-0.0], None, [NAN, 1.0]]]),
    "point": (POINT, POINTS),
    "points": (pa.list_(POINT), [[], POINTS[:2], [None, POINTS[3]]]),
    "odd name": (pa.int32(), signed(32)),
}
KEYS = [f"`{name}`" for name in COLUMNS] + [
    "point.a",
    "point.inner.c",
    "int32,text",
    "text,int32",
    "flag,decimal38,float64,day",
    "point.b,numbers",
]
ENCODINGS = {
    "dictionary": {},
    "plain": {"use_dictionary": False, "store_decimal_as_integer": True, "compression": "zstd"},
    "version-2": {"data_page_version": "2.0", "row_group_size": 100, "store_schema": False},
    "int96": {"use_deprecated_int96_timestamps": True},
}


def every_type():
    rng = random.Random(1)
    columns = {name: pa.array(rng.choices([*values, None], k=300), kind) for name, (kind, values) in COLUMNS.items()}
    return pa.table(columns)


def assert_same_partitions(cluster, path, keys):
    frame = cluster.session().read.parquet(str(path))
    rows = frame.selectExpr(*(f"pmod(hash({key}), {COUNT})" for key in keys)).collect()
    profile = unskew.report("profile", path, *(f"--key={key}" for key in keys), conf={PARTITIONS: COUNT})
    assert profile["rows"]["value"] == len(rows)
    wrong = []
    for key, found, partitions in zip(keys, profile["keys"], zip(*rows, strict=True), strict=True):
        counts = Counter(partitions)
        if found["partition_rows"] != [counts[partition] for partition in range(COUNT)]:
            wrong.append(key)
    assert wrong == []


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_type(cluster, tmp_path, encoding):
    pq.write_table(every_type(), tmp_path / "table.parquet", **ENCODINGS[encoding])
    assert_same_partitions(cluster, tmp_path / "table.parquet", KEYS)


@pytest.mark.parametrize("legacy", ["false", "true"])
def test_files_that_spark_wrote(cluster, tmp_path, legacy):
    pq.write_table(every_type(), tmp_path / "source.parquet")
    conf = {"spark.sql.parquet.writeLegacyFormat": legacy, "spark.sql.parquet.outputTimestampType": "INT96"}
    frame = cluster.session(conf=conf).read.parquet(str(tmp_path / "source.parquet"))
    intervals = ["make_ym_interval(0, int16) AS months", "make_dt_interval(int8, 0, 0, decimal3) AS duration"]
    frame.selectExpr("*", *intervals).write.parquet(str(tmp_path / "table"))
    assert_same_partitions(cluster, tmp_path / "table", [*KEYS, "months", "duration"])


def test_folder_columns_take_the_types_that_spark_infers(cluster, tmp_path):
    null = "__HIVE_DEFAULT_PARTITION__"
    folders = {
        "small": ["1", "-2", "007", null],
        "large": ["1", "3000000000", null, "4"],
        "huge": ["1", "2", "99999999999999999999", "3"],
        "ratio": ["1.5", "2", "1e3", null],
        "day": ["2024-02-29", "1999-12-31", null, "2024-02-29"],
        "moment": ["2024-02-29 10%3A00%3A00", null, "2024-03-01 00%3A00%3A01", "2024-03-01"],
        "label": ["a%2Fb", "12", "x y", "true"],
    }
    for at in range(4):
        folder = tmp_path.joinpath(*(f"{name}={values[at]}" for name, values in folders.items()))
        folder.mkdir(parents=True)
        pq.write_table(pa.table({"id": range(at + 1)}), folder / "part.parquet")
    assert_same_partitions(cluster, tmp_path, [*folders, "day,id"])
