"""The port of tests/ports/toy_port.py, in the working folder."""

import shlex
import sys
from pathlib import Path

from cli import ROOT

PORT = "exec:./port"


def write_port(folder="."):
    """Its subject is whichever `toy` Python finds first, and at last the one in `installed`."""
    paths = f"{shlex.quote(str(ROOT / 'oracle/ports'))}:{shlex.quote(str(Path.cwd()))}/installed"
    program = shlex.join([sys.executable, "-B", str(ROOT / "tests/ports/toy_port.py")])
    port = Path(folder, "port")
    port.write_text(f'#!/bin/sh\nPYTHONPATH="$PYTHONPATH":{paths} exec {program}\n')
    port.chmod(0o755)


def plant(*faults, folder="installed"):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "toy.py").write_text(f"FAULTS = {list(faults)}\n")
    if folder == "installed":
        write_port()
