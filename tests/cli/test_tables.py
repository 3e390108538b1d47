"""Which files make up a table, and what happens when they cannot be trusted."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from .harness.command import exact, finding, only, refusal, report, top
from .harness.lake import NO_BROADCAST, noise, write


def counted(path, key="k"):
    return top(report("profile", path, "--key", key)["keys"][0])


def test_partition_folders_are_columns(lake):
    folders = {
        "day=2025-01-01/city=a%2Fb": 3,
        "day=2025-01-01/city=__HIVE_DEFAULT_PARTITION__": 2,
        "day=2025-01-02/city=x y": 1,
    }
    for folder, rows in folders.items():
        write(lake.folder / "t" / folder / "part.parquet", {"k": [1] * rows})
    expected = {("2025-01-01", "a/b"): 3, ("2025-01-01", None): 2, ("2025-01-02", "x y"): 1}
    assert counted(lake.folder / "t", "day,city") == expected
    plan = lake.plan("SELECT * FROM t WHERE day < DATE '2025-01-02' DISTRIBUTE BY k")
    assert sum(only(plan, "repartition")["partition_rows"]) == 5


def test_a_table_is_a_file_a_folder_or_a_glob(lake):
    for name in ["a1", "a2", "b1"]:
        write(lake.folder / f"{name}.parquet", {"k": [name]})
    assert set(counted(lake.folder / "a2.parquet")) == {("a2",)}
    assert set(counted(lake.folder / "a*.parquet")) == {("a1",), ("a2",)}
    assert len(counted(lake.folder)) == 3
    assert "z*.parquet" in refusal("profile", lake.folder / "z*.parquet")


@pytest.mark.parametrize("pattern", ["", "*"])
def test_hidden_files_are_skipped(lake, pattern):
    path = lake.add("t", {"k": [1]})
    for hidden in ["_old.parquet", ".part.parquet", "_temporary/0/part.parquet"]:
        write(path / hidden, {"k": [2]})
    (path / "_SUCCESS").touch()
    (path / ".part-0000.parquet.crc").write_text("checksum")
    assert counted(path / pattern) == {("1",): 1}


@pytest.mark.parametrize(
    ("name", "marker"),
    [("Delta", "_delta_log/0.json"), ("Iceberg", "metadata/v1.metadata.json"), ("Hudi", ".hoodie/hoodie.properties")],
)
@pytest.mark.parametrize("part", ["", "day=1", "day=*/*.parquet"])
def test_table_formats_that_keep_dead_rows_are_refused(lake, name, marker, part):
    write(lake.folder / "t" / "day=1" / "part.parquet", {"k": [1]})
    (lake.folder / "t" / marker).parent.mkdir()
    (lake.folder / "t" / marker).write_text("{}")
    assert name in refusal("profile", lake.folder / "t" / part, "--key", "k")


DAMAGE = {
    "truncated": lambda data: data[: len(data) // 2],
    "text": lambda data: b"k\n1\n2\n3\n4\n5\n6\n",
    "only-magic": lambda data: b"PAR1",
    "encrypted": lambda data: b"PARE" + data[4:-4] + b"PARE",
    "footer-length": lambda data: data[:-8] + b"\xff\xff\xff\x7fPAR1",
    "footer": lambda data: data[:-200] + b"\xff" * 192 + data[-8:],
    "page-header": lambda data: data[:4] + b"\xff" * 64 + data[68:],
    "pages-missing": lambda data: data[:1000] + data[-2000:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_named_and_stops_the_run(lake, damage):
    path = lake.add("t", {"k": noise(3000)}, files=3)
    victim = path / "part-0001.parquet"
    victim.write_bytes(DAMAGE[damage](victim.read_bytes()))
    assert victim.name in refusal("profile", path, "--key", "k")
    assert victim.name in lake.refusal("SELECT * FROM t DISTRIBUTE BY k")


def test_a_page_that_fails_its_checksum_is_not_counted(lake):
    options = {"compression": "none", "use_dictionary": False, "write_page_checksum": True}
    victim = write(lake.folder / "t.parquet", {"k": np.arange(1000)}, **options)
    data = bytearray(victim.read_bytes())
    data[4000] ^= 0xFF
    victim.write_bytes(data)
    with pytest.raises(OSError, match="CRC"):
        pq.read_table(victim, page_checksum_verification=True)
    assert victim.name in refusal("profile", victim, "--key", "k")


def test_a_file_with_another_type_for_the_key_is_named(lake):
    path = lake.add("t", {"k": [1, 2]})
    write(path / "stray.parquet", {"k": ["one"]})
    assert "stray.parquet" in refusal("profile", path, "--key", "k")


@pytest.mark.parametrize("keys", [[], [None] * 4], ids=["empty", "all-null"])
def test_a_join_with_no_keys_on_one_side(lake, keys):
    lake.add("a", {"k": pa.array(keys, pa.int64())})
    lake.add("b", {"k": [1, 2, 3]})
    for how, expected in [("INNER", 0), ("LEFT", len(keys)), ("FULL", len(keys) + 3)]:
        plan = lake.plan(f"SELECT * FROM a {how} JOIN b USING (k)", conf=NO_BROADCAST)
        assert exact(only(plan, "join")["output_rows"]) == expected
        assert keys or finding(plan, "empty-input")
