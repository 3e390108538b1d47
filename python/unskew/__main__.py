"""`python -m unskew` is the `unskew` program, also where that is not on the path."""

import os
import subprocess
import sys

from . import Error, find_binary


def main() -> int:
    try:
        command = [str(find_binary()), *sys.argv[1:]]
        # Windows has no exec that keeps the process, and so its exit status.
        if sys.platform == "win32":
            return subprocess.call(command)
        os.execv(command[0], command)
    except (Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
