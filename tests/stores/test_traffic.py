"""How much is fetched, and what happens when the network or the store fails."""

import threading
import time
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest
from cli.harness.command import refusal, report, run
from cli.harness.lake import CLUSTER, Lake, skewed, write
from deltalake import write_deltalake

ROWS = 200_000


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    lake, rng = Lake(tmp_path_factory.mktemp("wide")), np.random.default_rng(1)
    keys = skewed(ROWS, {7: ROWS // 4}, rng.integers(2**60, size=ROWS))
    others = [(f"c{number}", rng.integers(1000, size=ROWS)) for number in range(20)]
    options = {"row_group_size": 25_000, "max_rows_per_page": 100, "use_dictionary": False}
    lake.add("t", dict([*others[:10], ("k", keys), *others[10:]]), files=4, **options)
    lake.add(
        "indexed", {"k": keys, "small": keys % 50}, write_page_index=True, **options | {"use_dictionary": ["small"]}
    )
    return lake


@pytest.fixture(scope="module")
def bucket(minio, wide):
    return f"s3://{minio.upload(wide.folder)}"


def sent(proxy):
    return sum(request.sent for request in proxy.requests)


def loads(profile):
    return pytest.approx(profile["keys"][0]["partition_rows"], abs=1)


def test_a_profile_fetches_one_column_and_the_footers(s3, wide, bucket):
    footers = [pq.read_metadata(path) for path in (wide.folder / "t").iterdir()]
    groups = [footer.row_group(number) for footer in footers for number in range(footer.num_row_groups)]
    column = sum(group.column(10).total_compressed_size for group in groups)
    profile = report("profile", f"{bucket}/t", "--key", "k")
    assert profile["keys"][0]["partition_rows"] == loads(report("profile", wide.folder / "t", "--key", "k"))
    assert column < sent(s3) <= 1.2 * column + sum(footer.serialized_size + 8 for footer in footers)
    assert profile["bytes_fetched"] == sent(s3)


def test_only_a_store_brings_a_note_of_the_bytes(s3, small, table):
    assert "fetched" in run("profile", table).err
    assert "fetched" not in run("profile", small.folder / "t").err
    assert "bytes_fetched" not in report("profile", small.folder / "t")


def test_a_plan_fetches_nothing_twice(s3, bucket):
    sql = "SELECT a.c1, b.small FROM t a FULL JOIN indexed b ON a.k = b.k"
    assert report("plan", "-", "--data", bucket, stdin=sql, conf=CLUSTER)["shuffles"][0]["hot_keys"]
    ranges = Counter((request.path, request.start) for request in s3.requests if request.start is not None)
    assert set(ranges.values()) == {1}


@pytest.mark.parametrize("key", ["k", "small", "k,small"])
def test_a_sample_fetches_only_its_pages_where_there_is_a_page_index(s3, wide, bucket, key):
    whole = report("profile", f"{bucket}/indexed", "--key", key)
    arguments = ["--key", key, "--sample", "2%"]
    part = report("profile", f"{bucket}/indexed", *arguments)
    assert part["keys"][0]["partition_rows"] == loads(report("profile", wide.folder / "indexed", *arguments))
    assert part["bytes_fetched"] < whole["bytes_fetched"] / 3
    assert part["bytes_fetched"] + whole["bytes_fetched"] == sent(s3)


def test_a_sample_needs_no_page_index(s3, wide, bucket):
    far, near = (report("profile", f"{root}/t", "--key", "k", "--sample", "2%") for root in (bucket, wide.folder))
    assert far["keys"][0]["partition_rows"] == loads(near)


def test_requests_are_under_way_at_the_same_time(s3, bucket):
    together = threading.Barrier(4, timeout=10)

    def wait_for_the_others(request):
        together.wait()
        return s3.forward(request)

    s3.inject(wait_for_the_others, lambda request: request.start == 4)
    report("profile", f"{bucket}/t", "--key", "c0", "--threads", 1)
    assert not together.broken


def first_attempts():
    seen = set()

    def is_first(request):
        # The rest of an answer that was cut is asked for by a range with the same end.
        identity = request.method, request.target, request.headers.get("Range", "").partition("-")[2]
        return identity not in seen and not seen.add(identity)

    return is_first


@pytest.fixture(scope="module")
def formats(minio, small, table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("delta")
    write_deltalake(folder / "t", small.tables["t"])
    return {"parquet": table, "delta": f"s3://{minio.upload(folder)}/t"}


@pytest.mark.parametrize("form", ["parquet", "delta"])
@pytest.mark.parametrize("fault", ["throttle", "fail", "hang_up"])
def test_a_request_that_fails_once_is_repeated(s3, small, formats, fault, form):
    met = s3.inject(getattr(s3, fault), first_attempts())
    assert report("profile", formats[form])["keys"] == report("profile", small.folder / "t")["keys"]
    assert len(met) > 3


@pytest.mark.parametrize("form", ["parquet", "delta"])
@pytest.mark.parametrize("what", ["objects", "listings"])
def test_an_answer_that_is_cut_once_is_fetched_again(s3, small, formats, what, form):
    is_first, is_listing = first_attempts(), what == "listings"
    met = s3.inject(s3.cut, lambda request: ("list-type" in request.query) == is_listing and is_first(request))
    assert report("profile", formats[form])["keys"] == report("profile", small.folder / "t")["keys"]
    assert met


def is_column(request):
    return request.start == 4 and request.path.endswith("part-0001.parquet")


def test_a_silent_connection_is_given_up_for_another(s3, small, table):
    is_first, start = first_attempts(), time.monotonic()
    met = s3.inject(s3.stay_silent, lambda request: is_column(request) and is_first(request))
    assert report("profile", table)["keys"] == report("profile", small.folder / "t")["keys"]
    assert len(met) == 1
    assert time.monotonic() - start < 60


@pytest.mark.parametrize(("fault", "word"), [("throttle", "throttling"), ("hang_up", "connection")])
def test_retries_come_to_an_end(s3, table, fault, word):
    met = s3.inject(getattr(s3, fault), is_column)
    message = refusal("profile", table, "--key", "k")
    assert f"{table}/part-0001.parquet" in message
    assert word in message
    assert 2 < len(met) <= 20


@pytest.mark.parametrize("fate", ["changed", "vanished"])
def test_an_object_that_is_disturbed_between_its_footer_and_its_rows_is_named(s3, minio, lake, fate):
    # Of the same size, so that only its tag can tell.
    old, new = (write(lake.folder / name / "part-0001.parquet", {"k": [k] * 9}) for name, k in [("t", 1), ("u", 2)])
    assert old.stat().st_size == new.stat().st_size
    key = f"{minio.upload(lake.folder)}/t/part-0001.parquet"

    def disturb(request):
        minio.send("PUT", key, new.read_bytes()) if fate == "changed" else minio.send("DELETE", key)
        return s3.forward(request)

    s3.inject(disturb, is_column)
    message = refusal("profile", f"s3://{key.rpartition('/')[0]}", "--key", "k")
    assert f"s3://{key}" in message
    assert fate in message
