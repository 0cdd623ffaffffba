#!/usr/bin/env python3
"""The speed of campaigns and of the interpreter, as ratios to the release in the same run.

The two commands take turns, on one core and with empty kernel caches. A checked run is one run of a
compiled graph whose every result the oracle judged: the graph itself, another set of inputs, another
binding, a variant or a restart.
"""

import argparse
import json
import os
import resource
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

CAMPAIGNS = {
    "cpu": ["--backend", "cpu"],
    "cpu-O2": ["--backend", "cpu"],
    "cuda-ptx": ["--backend", "cuda-ptx"],
    "libfuzzer": ["--engine", "libfuzzer"],
    "afl": ["--engine", "afl"],
    "cpu-quick": ["--backend", "cpu-quick"],
}
# The release has only small graphs, and no probes.
AS_THE_RELEASE = ["--sizes", "small", "--probes", "off"]
# By default clang optimises only the most novel part of the code. The release optimises all of it.
MORE_FLAGS = {"cpu-O2": ["--compiler-opt", "on"]}
MATMUL = (
    "a = input(f32, [256, 256], seed=1)\nb = input(f32, [256, 256], seed=2)\ny = matmul(a, b)\n"
)
UNAVAILABLE = 3


class UnavailableError(Exception):
    pass


@dataclass
class Rates:
    """For one CPU-second."""

    graphs: float
    runs: float
    mean_ops: float


def campaign(assay: Path, flags: list[str], seconds: float) -> Rates:
    with tempfile.TemporaryDirectory() as work:
        words = [assay, "fuzz", "--jobs=1", "--seed=1", f"--time={seconds}s", "--json", *flags]
        env = os.environ | {"ASSAY_CACHE": f"{work}/cache"}
        done = subprocess.run([*words, f"--out={work}/out"], env=env, capture_output=True)
    if done.returncode == UNAVAILABLE:
        raise UnavailableError(done.stderr.decode().strip())
    if done.returncode:
        raise SystemExit(f"{assay} fuzz {' '.join(flags)} is not clean:\n{done.stdout.decode()}")
    result = json.loads(done.stdout)
    graphs = result["graphs"] - result["unsupported"] - result.get("invalid", 0)
    again = sum(result["checks"][kind] for kind in ("rebindings", "variants", "restarts"))
    runs = graphs + again + result.get("input_sets", 0)
    return Rates(graphs / result["cpu_seconds"], runs / result["cpu_seconds"], result["mean_ops"])


def interpreter_seconds(assay: Path) -> float:
    """The least CPU time of the whole command, with its start and the drawing of the inputs."""
    times = []
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # whose idle threads spin as it starts
    with tempfile.NamedTemporaryFile("w", suffix=".graph") as graph:
        print(MATMUL, file=graph, flush=True)
        for _ in range(5):
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            words = [assay, "run", graph.name, "--backend=interp"]
            subprocess.run(words, env=env, check=True, stdout=subprocess.DEVNULL)
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return min(times)


def compare(old: float, new: float) -> str:
    return f"{old:8.1f} {new:8.1f} {new / old:6.2f}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path)
    parser.add_argument("assay", type=Path)
    parser.add_argument("--seconds", type=float, default=30, help="of each campaign")
    parser.add_argument("--only", nargs="+", choices=CAMPAIGNS, default=list(CAMPAIGNS))
    options = parser.parse_args()

    status = 0
    print(f"{'A CPU-second':12} {'checked runs':>24} {'distinct graphs':>24} {'ops a graph':>15}")
    print(
        f"{'':12}" + f" {'release':>8} {'now':>8} {'ratio':>6}" * 2 + f" {'release':>8} {'now':>6}"
    )
    for name in options.only:
        try:
            old = campaign(options.release, CAMPAIGNS[name], options.seconds)
            flags = CAMPAIGNS[name] + AS_THE_RELEASE + MORE_FLAGS.get(name, [])
            new = campaign(options.assay, flags, options.seconds)
        except UnavailableError as error:
            print(f"{name:12} not measured: {error}")
            status = UNAVAILABLE
            continue
        rates = f"{compare(old.runs, new.runs)} {compare(old.graphs, new.graphs)}"
        print(f"{name:12} {rates} {old.mean_ops:8.1f} {new.mean_ops:6.1f}", flush=True)
    before, now = interpreter_seconds(options.release), interpreter_seconds(options.assay)
    print(f"interp, a 256³ matmul: {before:.3f} s, now {now:.3f} s, ratio {before / now:.1f}")
    return status


if __name__ == "__main__":
    raise SystemExit(main())
