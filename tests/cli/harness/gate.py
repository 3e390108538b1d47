"""Runs `unskew check` in a scratch folder, as a pipeline would."""

import json
from pathlib import Path

import numpy as np

from . import command
from .lake import CLUSTER, noise, null_where, skewed

FORMATS = ["text", "json", "markdown", "junit", "github"]
STATUSES = ["passed", "failed", "undecided"]
STORED = Path(__file__).parents[1] / "stored"

ORDERS, BUYERS = 20_000, 5000
# A key that makes the orders NULL, and the first of the ordinary buyers.
GUEST, FIRST_BUYER = 0, 1001
NIGHTLY = "SELECT o.id, b.name\nFROM orders o\nJOIN buyers b ON o.buyer_id = b.id\n"


def fill_day(lake, hot=None, orders=ORDERS, copies=1):
    """Orders spread evenly over the buyers, apart from those in `hot`. Each buyer is listed `copies` times."""
    ids = np.arange(FIRST_BUYER, FIRST_BUYER + BUYERS)
    keys = skewed(orders, hot or {}, ids)
    lake.add("orders", {"id": np.arange(orders), "buyer_id": null_where(keys, GUEST)}, files=16)
    lake.add("buyers", {"id": np.tile(ids, copies), "name": noise(BUYERS * copies)}, files=4)
    return lake


def write_text(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def enter(folder, monkeypatch):
    """Makes `folder` the current one, with no secret for masking."""
    monkeypatch.chdir(folder)
    monkeypatch.delenv("UNSKEW_MASK_KEY", raising=False)
    return folder


def judged(*arguments, **options):
    """The JSON report of a check, whose status, exit status and findings must tell one story."""
    outcome = command.run("check", *arguments, "--format", "json", **options)
    assert outcome.out, outcome.err
    report = json.loads(outcome.out)
    assert report["format_version"] == 1
    assert (report["status"], report["passed"]) == (STATUSES[outcome.status], outcome.status == 0)
    effects = {finding["effect"] for finding in report["findings"]}
    assert outcome.status == (1 if "fails" in effects else 2 if "undecided" in effects else 0), report
    assert outcome.status != 2 or outcome.err.strip()
    return report


def check(lake, sql, *arguments, conf=None, env=None, file="job.sql"):
    return judged(write_text(file, sql), "--data", lake.folder, *arguments, conf=CLUSTER | (conf or {}), env=env)


def printed(lake, sql, *arguments, conf=None, env=None, file="job.sql"):
    arguments = ["check", write_text(file, sql), "--data", lake.folder, *arguments]
    return command.run(*arguments, conf=CLUSTER | (conf or {}), env=env)


def verdict(report):
    """The status, and the names of the findings that have an effect on it."""
    return report["status"], {finding["name"] for finding in report["findings"] if finding["effect"] != "none"}


PASSED = ("passed", set())
