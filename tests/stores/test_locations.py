"""A table in a bucket is read as the same files on a disk are."""

import numpy as np
import pyarrow as pa
import pytest
from cli.harness.command import exact, output, refusal, report, run, top
from cli.harness.delta import Log, field
from cli.harness.lake import CLUSTER, Lake, write
from cli.harness.shop import FULL_JOIN, fill
from deltalake import DeltaTable, write_deltalake

pytestmark = pytest.mark.usefixtures("s3")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("messy")
    parts = ["day=2025-01-01/city=a%2Fb", "day=2025-01-01/city=__HIVE_DEFAULT_PARTITION__", "day=2025-01-02/city=x y+é"]
    for number, part in enumerate(parts, 1):
        write(folder / "t" / part / "000000_0", {"k": [number] * number})
    for hidden in ["_temporary/0/part.parquet", "day=2025-01-02/city=x y+é/.part.parquet"]:
        write(folder / "t" / hidden, {"k": [99]})
    for empty in ["_SUCCESS", "day=2025-01-01_$folder$", "day=2025-01-01/city=a%2Fb/empty.parquet"]:
        (folder / "t" / empty).touch()
    write(folder / "t2" / "part.parquet", {"k": [98]})
    write(folder / "one.parquet", {"k": [5, 5]})
    write(folder / "shop.db" / "two" / "part.parquet", {"k": [6]})
    for name, marker in [("iceberg", "metadata/v1.metadata.json"), ("hudi", ".hoodie/hoodie.properties")]:
        write(folder / name / "day=1" / "part.parquet", {"k": [1]})
        (folder / name / marker).parent.mkdir()
        (folder / name / marker).write_text("{}")
    (folder / "text.parquet").write_text("This is not Parquet.")
    return folder


@pytest.fixture(scope="module")
def bucket(minio, folder):
    return minio.upload(folder)


def found(path, *arguments):
    profile = report("profile", path, *arguments)
    return profile["files"], profile["rows"], profile["keys"]


@pytest.mark.parametrize("scheme", ["s3", "s3a"])
@pytest.mark.parametrize("path", ["t", "t/", "t/day=2025-01-01", "t/day=*-0[2-9]", "t/*/*/0*", "one.parquet", "o?e.*"])
def test_a_location_is_an_object_a_folder_or_a_glob(folder, bucket, scheme, path):
    assert found(f"{scheme}://{bucket}/{path}") == found(folder / path)


def test_partition_folders_are_columns_and_are_pruned(s3, bucket):
    (key,) = report("profile", f"s3://{bucket}/t", "--key", "k,city", "--where", "day = '2025-01-02'")["keys"]
    assert top(key) == {("3", "x y+é"): 3}
    assert not [request for request in s3.requests if "city=a%2Fb" in request.path]


def test_tables_are_named_by_data_by_table_or_in_the_sql(bucket):
    sources = ["t", "one", "shop.two", "named", f"parquet.`s3://{bucket}/one.parquet`", "declared"]
    sql = f"CREATE TABLE declared USING parquet LOCATION 's3a://{bucket}/t2';\n"
    sql += "".join(f"SELECT k FROM {source} DISTRIBUTE BY k;\n" for source in sources)
    plan = report("plan", "-", "--data", f"s3://{bucket}/", "--table", f"named=s3://{bucket}/t/*-02", stdin=sql)
    assert [exact(shuffle["rows"]) for shuffle in plan["shuffles"]] == [6, 2, 1, 3, 2, 1]


def test_a_whole_bucket_can_be_one_table(minio, small):
    assert found(f"s3://{minio.upload(small.folder / 't')}") == found(small.folder / "t")


@pytest.mark.parametrize(
    ("path", "word"),
    [
        ("nothing", "no data file"),
        ("t/z*", "no data file"),
        ("text.parquet", "not Parquet"),
        ("iceberg", "Iceberg"),
        ("hudi", "Hudi"),
        ("hudi/day=1", "Hudi"),
    ],
)
def test_what_is_no_table_is_refused(bucket, path, word):
    message = refusal("profile", f"s3://{bucket}/{path}", "--key", "k")
    assert word in message
    assert f"s3://{bucket}/{path.partition('/')[0]}" in message


def test_a_missing_bucket_and_an_unknown_scheme_are_named():
    assert "s3://no-such-bucket" in refusal("profile", "s3://no-such-bucket/t")
    assert "--remote" in refusal("profile", "hdfs://127.0.0.1/t")


def test_a_listing_goes_on_past_1000_objects(s3, minio, lake):
    for day in range(1010):
        write(lake.folder / "t" / f"day={day:04}" / "part.parquet", {"k": [day]})
    profile = report("profile", f"s3://{minio.upload(lake.folder)}/t", "--key", "k", "--where", "day >= 995")
    assert profile["files"] == 1010
    assert (exact(profile["rows"]), exact(profile["keys"][0]["distinct"])) == (15, 15)
    assert any("continuation-token" in request.query for request in s3.requests)


def test_every_command_gives_what_it_gives_on_a_disk(minio, tmp_path_factory):
    shop, scratch = fill(Lake(tmp_path_factory.mktemp("shop"))), tmp_path_factory.mktemp("queries")
    url, query = f"s3://{minio.upload(shop.folder)}", scratch / "query.sql"
    query.write_text(FULL_JOIN)
    plan = report("plan", query, "--data", url, conf=CLUSTER)
    assert plan.pop("bytes_fetched") > 0
    assert plan == shop.plan(FULL_JOIN)
    joined = report("join", f"{url}/events", f"{url}/users", "--on", "user_id=id", "--how", "full", conf=CLUSTER)
    assert joined["shuffles"][0]["partition_rows"] == plan["shuffles"][0]["partition_rows"]
    assert f"parquet.`{url}/events`" in joined["sql"]
    verified = report("verify", query, "-", "--data", url, stdin=plan["sql"])
    assert (plan["rewritten"], verified["same"], verified["bytes_fetched"] > 0) == (True, True, True)
    far, near = (run("check", query, "--data", data, conf=CLUSTER) for data in (url, shop.folder))
    assert (far.status, far.out) == (near.status, near.out)
    assert output("plan", query, "--data", url, "--format", "sql", conf=CLUSTER).endswith(plan["sql"])


def test_delta_with_a_checkpoint_and_versions(s3, minio, lake):
    path = lake.folder / "a table"
    for k, city in enumerate(["a/b", "x y", None]):
        rows = pa.table({"k": [k] * 3, "city": pa.array([city] * 3, pa.string())})
        write_deltalake(path, rows, mode="append", partition_by=["city"])
    DeltaTable(path).create_checkpoint()
    DeltaTable(path).delete("k = 0")
    url = f"s3://{minio.upload(lake.folder)}/a table"
    assert top(report("profile", url, "--key", "k,city", "--where", "k < 2")["keys"][0]) == {("1", "x y"): 3}
    assert not [request for request in s3.requests if "HIVE_DEFAULT" in request.path]
    for version in ["", "@v0", "@v2"]:
        assert found(url + version) == found(f"{path}{version}")
    assert "table's own folder" in refusal("profile", f"{url}/city=*")


def test_delta_with_deletion_vectors(minio, lake):
    log, keys = Log(lake.folder / "t", [field("k", "long")]), np.arange(100_000) % 5
    log.add("a.parquet", {"k": keys}, row_group_size=30_000, max_rows_per_page=100, write_page_index=True)
    log.delete("a.parquet", np.flatnonzero(keys == 3))
    url = f"s3a://{minio.upload(lake.folder)}/t"
    assert top(report("profile", url, "--key", "k")["keys"][0]) == {(key,): 20_000 for key in "0124"}
    (sampled,) = report("profile", url, "--key", "k", "--sample", "5%")["keys"]
    assert {entry["key"][0] for entry in sampled["top"]} == set("0124")
