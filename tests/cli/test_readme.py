"""The README's first command prints what the README shows."""

import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_first_command_prints_the_excerpt():
    readme = (ROOT / "README.md").read_text()
    arguments = re.search(r"^cargo run -- ([^#\n]*)", readme, re.MULTILINE).group(1).split()
    excerpt = re.search(r"```text\n(.*?)```", readme, re.DOTALL).group(1)
    command = [os.environ["UNSKEW"], *arguments]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | {"COLUMNS": "80"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    printed = done.stdout.splitlines()
    assert [line for line in excerpt.splitlines() if line not in printed] == []
