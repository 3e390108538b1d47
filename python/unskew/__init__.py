"""Finds the keys that will stall a Spark job, before it runs. A typed API over the `unskew` program's JSON."""

from ._commands import check, plan, profile, verify
from ._errors import CheckFailed, CheckUndecided, Error, ResultsDiffer
from ._process import find_binary
from ._results import (
    Aqe,
    Check,
    CheckedQuery,
    CheckFinding,
    Comparison,
    Count,
    Example,
    Finding,
    HotKey,
    KeyProfile,
    Plan,
    Profile,
    Rejection,
    Sample,
    Shuffle,
    Tasks,
    TopKey,
)

__all__ = [
    "Aqe",
    "Check",
    "CheckFailed",
    "CheckFinding",
    "CheckUndecided",
    "CheckedQuery",
    "Comparison",
    "Count",
    "Error",
    "Example",
    "Finding",
    "HotKey",
    "KeyProfile",
    "Plan",
    "Profile",
    "Rejection",
    "ResultsDiffer",
    "Sample",
    "Shuffle",
    "Tasks",
    "TopKey",
    "check",
    "find_binary",
    "plan",
    "profile",
    "verify",
]
