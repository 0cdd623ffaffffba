"""The other programs that a port runs: git, and Python on a script of its own."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from typing import Any

# With these a script has failed for a fault of its own.
SCRIPT_ERRORS = ("NameError", "SyntaxError", "ImportError", "ModuleNotFoundError")
WRONG_TYPE = "the result has"  # so a script says of its dtype or its shape


def commit_of(path: str) -> str:
    """Empty unless git tracks the file. An environment often lies inside some other checkout."""
    if not shutil.which("git"):
        return ""
    command = ["git", "-C", os.path.dirname(path)]
    tracks = subprocess.run([*command, "ls-files", path], capture_output=True, check=False).stdout
    head = [*command, "rev-parse", "HEAD"]
    done = subprocess.run(head, capture_output=True, text=True, check=False) if tracks else None
    return done.stdout.strip() if done and done.returncode == 0 else ""


def try_script(
    script: str, is_error: bool, is_value: bool, seconds: float | None
) -> dict[str, Any]:
    """Runs it. An error has to recur, and a wrong result has to fail the assertion about it."""
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "report.py")
        with open(path, "w", encoding="utf-8") as file:
            file.write(script)
        try:
            done = subprocess.run(
                [sys.executable, "-B", "-u", path],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=seconds,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return {"fails": False, "timed_out": True, "output": ""}
    lines = done.stdout.decode(errors="replace").replace(folder + os.sep, "").splitlines()
    if done.returncode < 0:
        lines.append(signal.strsignal(-done.returncode) or "")
    if is_error:
        fails = not any(line.startswith(SCRIPT_ERRORS) for line in lines)
    else:
        failed = [line for line in lines if line.startswith("AssertionError")]
        fails = any(not (is_value and WRONG_TYPE in line) for line in failed)
    output = "\n".join(line[:200] for line in lines[-15:]).replace("\0", "")
    return {"fails": fails and done.returncode != 0, "output": output}
