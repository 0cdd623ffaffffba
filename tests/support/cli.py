"""What the command-line tests in Python share.

A test file defines functions named test_*, and ends with `run_tests(globals())`. Each test runs in
an empty folder. ONLY=PREFIX runs those whose names start so.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

ROOT = Path.cwd()
BUILD = os.environ.get("BUILD", "build")
BUILT = Path(BUILD).resolve()
ASSAY = BUILT / "assay"
os.environ["ASSAY_CACHE"] = str(BUILT / "test-cache")
os.environ["CUDA_VISIBLE_DEVICES"] = "-1"  # so that `cuda` is missing on every machine


def run(*words, program=ASSAY, **options):
    return subprocess.run([program, *map(str, words)], capture_output=True, text=True, **options)


def text(status, *words, **options):
    """What the command prints on both streams. It has to exit with `status`."""
    done = run(*words, **options)
    assert done.returncode == status, (words, done.returncode, done.stdout, done.stderr)
    return done.stdout + done.stderr


def assay(status, *words, **options):
    """The command's JSON. It has to exit with `status`."""
    done = run(*words, "--json", **options)
    assert done.returncode == status, (words, done.returncode, done.stdout[:2000], done.stderr)
    return json.loads(done.stdout)


def refuses(cause, *words):
    said = text(2, *words)
    assert cause in said, said


def graph(name, *lines):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("\n".join(lines) + "\n")
    return name


def with_faults(faults):
    """The path of a build with those faults planted."""
    target = f"{BUILD}/faulty/{faults}/assay"
    (BUILT / "faulty").mkdir(exist_ok=True)
    lock = BUILT / f"faulty/{faults}.lock"  # another suite may be building the same one
    make = ["flock", lock, "make", "-s", "-C", ROOT, f"BUILD={BUILD}", target]
    subprocess.run(make, check=True, capture_output=True, env=os.environ | {"MAKEFLAGS": ""})
    return ROOT / target


def faulty_port(fault, program="faulty_port.py"):
    words = [sys.executable, "-B", str(ROOT / "tests/ports" / program), fault]
    return f"exec:PYTHONPATH={shlex.quote(str(ROOT / 'oracle/ports'))} exec {shlex.join(words)}"


def simulated_port(kind):
    return faulty_port(kind, "simulated_port.py")


def run_tests(scope):
    for name, test in list(scope.items()):
        if name.startswith(os.environ.get("ONLY", "test_")):
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                try:
                    test()
                    print(f"ok - {name}", flush=True)
                except Exception:  # noqa: BLE001 - any exception fails the test
                    traceback.print_exc(file=sys.stdout)
                    print(f"not ok - {name}", flush=True)
