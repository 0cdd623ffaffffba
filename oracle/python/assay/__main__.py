"""The `assay` command. It is a C program, which takes over this process."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    command = Path(__file__).with_name("bin") / "assay"
    # Python ignores SIGPIPE, and a program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execve(
        command, ["assay", *sys.argv[1:]], os.environ | {"ASSAY_WHEEL_PYTHON": sys.executable}
    )


if __name__ == "__main__":
    main()
