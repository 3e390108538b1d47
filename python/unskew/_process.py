"""Finds the program and runs it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

from ._errors import Error

FORMAT_VERSION = 1
PROGRAM = "unskew.exe" if sys.platform == "win32" else "unskew"
# How long an interrupted run may take to cancel its queries on a server.
GRACE_SECONDS = 10


def find_binary() -> Path:
    """The program: the one that `UNSKEW` names, else the one installed with this package, else the one on the path."""
    if named := os.environ.get("UNSKEW"):
        found = shutil.which(named)
        if found is None:
            raise Error(f"UNSKEW is {named}, which is not a program; correct it or unset it")
    else:
        found = next((str(path) for path in _installed() if path.is_file()), None) or shutil.which(PROGRAM)
        if found is None:
            raise Error("cannot find the unskew program; install the wheel, or set UNSKEW to the program's path")
    return Path(found).absolute()


def _installed() -> Iterator[Path]:
    packages = Path(__file__).parent.parent
    # `pip install --target` puts scripts beside the packages, and records another place.
    yield packages / "bin" / PROGRAM
    for distribution in metadata.distributions(name="unskew", path=[str(packages)]):
        yield from (Path(file.locate()).resolve() for file in distribution.files or () if file.name == PROGRAM)
    yield Path(sysconfig.get_path("scripts"), PROGRAM)


@dataclass(frozen=True)
class Call:
    """One command, which can be run again for another format."""

    command: str
    flags: list[str]
    operands: list[str]
    stdin: str = ""
    folder: str = field(default_factory=os.getcwd)

    def output(self, format: str) -> str:
        """What the command prints. It has done its job if there is a report, whatever that says."""
        # Every flag is one word with its value, and `--` ends them, so that no text can pass for a flag.
        words = [str(find_binary()), self.command, f"--format={format}", *self.flags, "--", *self.operands]
        stdin, pipe = self.stdin.encode(), subprocess.PIPE
        try:
            process = subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=pipe, cwd=self.folder)
        except OSError as error:
            raise Error(f"cannot run {words[0]}: {error}") from None
        with process:
            try:
                out, err = process.communicate(stdin)
            except BaseException:
                _stop(process)
                raise
        if process.returncode == 0 or (process.returncode in (1, 2) and out):
            return out.decode()
        message = err.decode(errors="replace").strip().removeprefix("error: ")
        if process.returncode != 2 or not message:
            message = f"unskew stopped with status {process.returncode}\n{message}".strip()
        raise Error(message)

    def report(self) -> dict[str, Any]:
        try:
            document = json.loads(self.output("json"))
        except json.JSONDecodeError:
            document = None
        if not isinstance(document, dict) or document.get("format_version") != FORMAT_VERSION:
            raise Error(
                f"{find_binary()} did not print JSON of format version {FORMAT_VERSION}; "
                "use the program that came with this package"
            )
        return document


def _stop(process: "subprocess.Popen[bytes]") -> None:
    try:
        process.send_signal(signal.SIGTERM if sys.platform == "win32" else signal.SIGINT)
        process.wait(GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        pass
    finally:
        process.kill()
