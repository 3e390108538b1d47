"""Runs the binary that `UNSKEW` names."""

import json
import os
import subprocess
import tempfile
from pathlib import Path


def run(*arguments, conf=None, stdin=None):
    settings = [part for key, value in (conf or {}).items() for part in ("--conf", f"{key}={value}")]
    command = [os.environ["UNSKEW"], *map(str, arguments), *settings]
    return subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", timeout=120, check=False)


def report(*arguments, **options):
    done = run(*arguments, "--format", "json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def plan(sql, folder, *arguments, conf=None):
    return report("plan", "-", "--data", folder, *arguments, conf=conf, stdin=sql)


def verify(first, second, *arguments, conf=None):
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, "first.sql"), Path(scratch, "second.sql")]
        for path, sql in zip(paths, (first, second), strict=True):
            path.write_text(sql, encoding="utf-8")
        return run("verify", *paths, *arguments, conf=conf)
