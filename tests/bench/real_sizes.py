"""Usage: PYTHONPATH=tests/support PYTHON tests/bench/real_sizes.py [attention] [norms] [networks]

Plants bugs in a port's kernels at real sizes, and counts those that are caught and located.
"""

import json
import os
import subprocess
import sys
import tempfile

import models
from cli import ASSAY, graph, simulated_port

ATTENTION_BUGS = ("mask-off-by-one", "last-key-dropped", "no-rescale", "scale-off", "output-off")
LAYER_OPS = ("matmul", "add", "relu", "layer_norm", "attention", "gelu")


def run(command, kind):
    """The command's JSON, and its CPU-seconds. The port is no child of it, and is not counted."""
    words = [ASSAY, command, "case.graph", "--json", "--backend", simulated_port(kind)]
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(words, stdout=subprocess.PIPE, env=env) as process:
        result = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    return result, usage.ru_utime + usage.ru_stime


def probe_each(title, lines, bugs):
    graph("case.graph", *lines)
    right, seconds = run("probe", "right")
    results = [run("probe", bug) for bug in bugs]
    missed = [bug for bug, (x, _) in zip(bugs, results, strict=True) if x["verdict"] != "fail"]
    seconds = max(seconds, *(own for _, own in results))
    print(
        f"{title}: {len(bugs) - len(missed)} of {len(bugs)} caught; the right one: "
        f"{right['verdict']} at {right['resolution']:.2%}; at most {seconds:.1f} CPU-s",
        *missed,
        flush=True,
    )
    return not missed and right["verdict"] == "pass"


def attention():
    return [
        probe_each(f"{keys} keys", models.attention("bf16", keys), ATTENTION_BUGS)
        for keys in (1024, 4096, 16384)
    ]


def norms():
    return [
        probe_each(f"{op} of {dtype}", models.norm(op, dtype), ("wrong-eps", "n-minus-1"))
        for op in ("rms_norm", "layer_norm")
        for dtype in ("f32", "bf16")
    ]


def check_each_layer(title, lines):
    graph("case.graph", *lines)
    right = run("check", "right")[0]
    print(f"{title}, right: {right['verdict']} at {right['resolution']:.2%}", flush=True)
    all_found = right["verdict"] == "pass"
    for fault in ("off", "fused"):
        tried, missed = 0, []
        for op in LAYER_OPS:
            for nth, name in enumerate(models.names_of(lines, op)):
                wrong = name if fault == "off" else models.first_user(lines, name)
                # A fault in moving a value is no fusion of two ops.
                if not wrong or wrong.endswith(".split") or wrong.startswith("moved"):
                    continue
                failures = run("check", f"{fault}-{op}:{nth}")[0]["cases"][0]["failures"]
                tried += 1
                missed += [] if failures and failures[0].get("first_wrong") == wrong else [wrong]
        print(f"{title}, {fault}: {tried - len(missed)} of {tried} located", *missed, flush=True)
        all_found &= not missed
    return all_found


def networks():
    return [
        check_each_layer("perceptron", models.perceptron(12, 256)),
        check_each_layer("transformer", models.transformer(4, 128)),
    ]


if __name__ == "__main__":
    parts = {part.__name__: part for part in (attention, norms, networks)}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        results = [ok for name in sys.argv[1:] or parts for ok in parts[name]()]
    sys.exit(not all(results))
