"""The exceptions. Each survives pickling, so that it can leave a worker process."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._results import Check, Comparison


class Error(Exception):
    """unskew could not do its job. Also the base of the other exceptions."""


class CheckFailed(Error):
    """A check found a problem."""

    def __init__(self, result: Check) -> None:
        super().__init__(result)
        self.result = result


class CheckUndecided(Error):
    """A check could not tell, as when a table is missing or a filter matches no rows."""

    def __init__(self, result: Check) -> None:
        super().__init__(result)
        self.result = result


class ResultsDiffer(Error):
    """Two queries do not return the same columns and rows."""

    def __init__(self, result: Comparison) -> None:
        super().__init__(result)
        self.result = result
