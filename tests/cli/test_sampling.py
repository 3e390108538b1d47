"""Bounds from `--sample` hold, and are narrow enough to use, however the files are ordered."""

import numpy as np
import pytest

from .harness.command import covers, exact, only, report
from .harness.lake import Lake, null_where, shuffled, skewed

ROWS, NULL_ROWS = 400_000, 32_000
HOT = {5000: 80_000, 12_000: 36_000, 17_000: 22_000}
SEEDS = range(10)
LAYOUTS = ["shuffled", "sorted", "clustered"]


@pytest.fixture(scope="module")
def layouts(tmp_path_factory):
    lake = Lake(tmp_path_factory.mktemp("layouts"))
    keys = skewed(ROWS, HOT | {0: NULL_ROWS}, np.setdiff1d(np.arange(1, 20_001), list(HOT)))
    runs = shuffled(np.sort(keys).reshape(-1, 2000)).ravel()
    for name, ordered in zip(LAYOUTS, [keys, np.sort(keys), runs], strict=True):
        options = {"row_group_size": 10_000, "data_page_size": 512, "write_batch_size": 250}
        lake.add(name, {"k": null_where(ordered, 0)}, files=8, **options)
    lake.add("partners", {"k": np.arange(1, 20_001)})
    return lake


def sampled(layouts, layout, seed, fraction="5%"):
    return report("profile", layouts.folder / layout, "--key", "k", "--sample", fraction, "--seed", seed)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_large_key_is_listed_with_useful_bounds_that_hold(layouts, layout):
    held = []
    for seed in SEEDS:
        profile = sampled(layouts, layout, seed)
        (key,) = profile["keys"]
        assert exact(profile["rows"]) == ROWS
        assert 0.025 * ROWS <= profile["sample"]["rows_read"] <= 0.1 * ROWS
        listed = {entry["key"][0]: entry["rows"] for entry in key["top"]}
        for value, rows in HOT.items():
            assert listed[str(value)]["high"] <= 4 * rows
            held.append(covers(listed[str(value)], rows))
        held += [covers(key["null_rows"], NULL_ROWS), covers(key["distinct"], 20_000)]
    assert np.mean(held) >= 0.95


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_key_above_the_stated_share_is_not_missed(layouts, layout):
    for seed in SEEDS[:3]:
        profile = sampled(layouts, layout, seed, "1%")
        due = {str(value) for value, rows in HOT.items() if rows / ROWS > profile["sample"]["missed_share"]}
        assert due
        assert due <= {entry["key"][0] for entry in profile["keys"][0]["top"]}


def test_a_seed_repeats_its_sample(layouts):
    assert sampled(layouts, "shuffled", 1) == sampled(layouts, "shuffled", 1, "0.05")
    assert sampled(layouts, "shuffled", 1) != sampled(layouts, "shuffled", 2)


def test_a_sample_of_everything_is_exact(layouts):
    (key,) = sampled(layouts, "clustered", 0, "100%")["keys"]
    assert exact(key["top"][0]["rows"]) == HOT[5000]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_sampled_join_is_an_estimate_of_the_whole_join(layouts, layout):
    sql = f"SELECT a.k FROM {layout} a JOIN partners b ON a.k = b.k"
    join = only(layouts.plan(sql, "--sample", "5%"), "join")
    assert join["accuracy"] == "estimate"
    assert covers(join["output_rows"], ROWS - NULL_ROWS)
    assert join["output_rows"]["value"] == pytest.approx(ROWS - NULL_ROWS, rel=0.2)
    assert join["hot_keys"][0]["key"] == ["5000"]
    assert covers(join["hot_keys"][0]["output_rows"], HOT[5000])


def test_the_footers_narrow_the_bounds_in_sorted_files(layouts):
    (key,) = sampled(layouts, "sorted", seed=0)["keys"]
    listed = {entry["key"][0]: entry["rows"] for entry in key["top"]}
    for value, rows in HOT.items():
        assert covers(listed[str(value)], rows)
        # Only the row groups at its two ends are in doubt.
        assert listed[str(value)]["high"] - listed[str(value)]["low"] <= 20_000
