"""Reads the SQL under `cases/`."""

import re
from pathlib import Path

FOLDER = Path(__file__).parent.parent / "cases"


def queries(file):
    """Each query by the name on the `-- case:` line above it."""
    parts = re.split(r"^-- case: (.*)\n", (FOLDER / file).read_text(encoding="utf-8"), flags=re.MULTILINE)
    return {name.replace(" ", "-"): sql.strip() for name, sql in zip(parts[1::2], parts[2::2], strict=True)}


def lines(file):
    """The expressions of a file that has one on each line."""
    text = (FOLDER / file).read_text(encoding="utf-8")
    return [line for line in text.splitlines() if line and not line.startswith("--")]
