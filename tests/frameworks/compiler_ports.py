"""Runs the command on a shipped port, with this Python and its packages."""

import json
import os
import subprocess
import sys
from pathlib import Path

ASSAY = Path(os.environ.get("BUILD", "build"), "assay").resolve()
KNOWN = Path("oracle/ports/known").resolve()
# Gradients, views and a symbolic size that the checks rebind.
COMMON_GRAPHS = {
    "second-gradient": """x = input(f32, [3], values=[1, 2, 3]); s = mul(x, x); c = mul(s, x)
        l = sum(c); g = grad(l, x); m = sum(g); h = grad(m, x); expect h = [6, 12, 18]""",
    "symbolic": """n = var(1, 8, 3); m = mul(n, 2); x = input(i32, [m, 3], seed=1)
        r = reshape(x, [n, 6]); c = cast(n, i32); y = mul(r, c)""",
}


def run(status, *words, **variables):
    environment = os.environ | {"ASSAY_PYTHON": sys.executable} | variables
    done = subprocess.run(
        [ASSAY, *map(str, words)], capture_output=True, text=True, env=environment, check=False
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def assay(status, *words, **variables):
    return json.loads(run(status, *words, "--json", **variables).stdout)


def write_graphs(folder, graphs):
    for name, text in graphs.items():
        (folder / f"{name}.graph").write_text(text.replace(";", "\n") + "\n")
    return folder


def script_failure(case):
    """The end of what the case's stand-alone script prints as it fails."""
    script = assay(0, "script", case)
    assert script["confirmed"] and "assay" not in script["script"]
    return script["output"]


def features_under_dynamic(folder, backend):
    """Of a short campaign that has to pass, and in which about a third of the graphs have vars."""
    flags = ["--runs", 12, "--sizes", "small", "--jobs", 1, "--disable-rule", "DYNAMIC"]
    vocabulary = ["--dtypes", "i32,i64", "--ops", "add,mul,sum,var"]
    assay(0, "fuzz", "--backend", backend, *flags, *vocabulary, "--out", folder)
    return json.loads((folder / "campaign.json").read_text())["feature_hits"]


def refuses_device(case, **variables):
    """A device that is missing is exit 3, with its name, and no finding."""
    said = run(3, "check", case, **variables)
    return all(name in said.stdout + said.stderr for name in variables.values())
