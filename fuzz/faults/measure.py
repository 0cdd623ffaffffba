#!/usr/bin/env python3
"""Plants each fault, and times campaigns from an empty corpus to their first finding."""

import argparse
import itertools
import json
import math
import os
import re
import shutil
import signal
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import mechanical

BUILD = Path(os.environ.get("BUILD", "build"))
RESULTS = BUILD / "faults"
UNPLANTED = RESULTS / "unplanted"
FLOAT_SIGNATURE = re.compile(":(wrong float|wrong sign of zero|missing NaN|missing infinity)")


@dataclass
class Run:
    """Times are CPU-seconds, and infinite for a miss."""

    fault: str
    engine: str
    seed: int
    seconds: float
    tolerant_seconds: float


def output_of(*words: str) -> str:
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def plant(fault: str, engines: list[str]) -> Path:
    folder = BUILD / "faulty" / fault
    goal = folder / ("assay" if engines == ["builtin"] else "afl/graph")
    output_of("make", "-o", "libfuzzer", f"BUILD={BUILD}", "FAULT_OPT=-O1", str(goal))
    return folder / "assay"


def cpu_seconds(pid: str) -> float:
    """Of a process and all that it has started."""
    try:
        times = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:  # it has just ended
        return 0
    return sum(map(int, times)) / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, children))


def fuzz(words: list[str], env: dict[str, str], limit: float) -> Any:
    seen = 0.0  # the campaign cannot count a hung target that dies with its AFL++
    with subprocess.Popen(words, env=env, stdout=subprocess.PIPE) as process:
        while True:
            try:
                output = process.communicate(timeout=0.5)[0]
                if not output:  # a fault can stop the command from starting at all
                    return {"error": f"ended with status {process.returncode} and no summary"}
                result = json.loads(output)
                return result | {"cpu_seconds": max(seen, result.get("cpu_seconds", 0))}
            except subprocess.TimeoutExpired:
                seen = max(seen, cpu_seconds(str(process.pid)))
                if seen > limit:
                    process.send_signal(signal.SIGINT)


def campaign(assay: Path, flags: list[str], limit: float, tolerant: bool) -> tuple[float, bool]:
    """The time to the first finding, and whether a tolerance could have a say in that one."""
    out = assay.parent / "campaign"
    shutil.rmtree(out, ignore_errors=True)
    words = [str(assay), "fuzz", "--json", "--out", str(out), "--jobs", "1", "--triage", "0"]
    words += ["--max-findings", "1", "--time", "1d"]
    env = os.environ | ({"ASSAY_JUDGE_BY_TOLERANCE": "1"} if tolerant else {})
    # Every campaign of a seed has the same graphs, and must not gain by the kernels of the last.
    cache = assay.parent / "cache"
    shutil.rmtree(cache, ignore_errors=True)
    env["ASSAY_CACHE"] = str(cache.resolve())
    result = fuzz(words + flags, env, limit)
    if not result.get("findings") or result["cpu_seconds"] > limit:
        if "error" in result:
            print(f"{assay}: {result['error']}")
        return math.inf, False
    # A finding counts only if it goes away with the fault.
    if (
        subprocess.run([BUILD / "assay", "check", out / "findings"], capture_output=True).returncode
        == 1
    ):
        shutil.copytree(out / "findings", UNPLANTED, dirs_exist_ok=True)
        print(f"{assay}: a miss, since what it found fails with no fault planted; see {UNPLANTED}")
        return math.inf, False
    signatures = [finding["signature"] for finding in result["finding_list"]]
    return result["cpu_seconds"], all(map(FLOAT_SIGNATURE.search, signatures))


def measure(fault: str, options: argparse.Namespace) -> list[Run]:
    assay = plant(fault, options.engines)
    backend = output_of("fuzz/faults/fault-field", fault, "on").strip() or "cpu-quick"
    timeout = "2s" if output_of("fuzz/faults/fault-field", fault, "shows") == "hang\n" else "20s"
    runs = []
    for engine, seed in itertools.product(options.engines, options.seeds):
        flags = [
            "--engine",
            engine,
            "--seed",
            str(seed),
            "--backend",
            backend,
            "--timeout",
            timeout,
        ]
        seconds, is_float = campaign(assay, flags, options.limit, tolerant=False)
        tolerant = seconds if options.tolerance else math.inf
        if is_float and options.tolerance:
            tolerant = campaign(assay, flags, options.limit, tolerant=True)[0]
        runs.append(Run(fault, engine, seed, seconds, tolerant))
    shutil.rmtree(assay.parent)
    times = " ".join(f"{run.seconds:.2f}" for run in runs)
    if options.tolerance:
        times += "; by tolerance " + " ".join(f"{run.tolerant_seconds:.2f}" for run in runs)
    print(f"{fault}: {times.replace('inf', 'missed')}", flush=True)
    return runs


def summary(times: list[float]) -> str:
    caught = sum(map(math.isfinite, times))
    share, median = caught / len(times), statistics.median(times)
    return f"{caught} of {len(times)} ({share:.1%}), median {median:.2f} s"


def choose_faults(options: argparse.Namespace) -> list[str]:
    if options.mechanical:
        folder = RESULTS / "mechanical"
        folder.mkdir(exist_ok=True)
        drawn = itertools.islice(mechanical.draw(options.draw), options.mechanical)
        (folder / "drawn.faults").write_text("".join(entry for _, entry in drawn))
        os.environ["FAULTS"] = str(folder)
    return options.faults or output_of("fuzz/faults/plant-faults", "none").split()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="*", help="all of the catalogue by default")
    parser.add_argument("--engines", nargs="+", default=["builtin", "libfuzzer", "afl"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--limit", type=float, default=60, help="CPU-seconds a run")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--mechanical", type=int, metavar="N", help="use N random mutations")
    parser.add_argument("--draw", type=int, default=1, help="the seed that chooses them")
    parser.add_argument(
        "--no-tolerance", dest="tolerance", action="store_false", help="skip the runs by tolerance"
    )
    options = parser.parse_args()
    os.environ["MAKEFLAGS"] = ""
    shutil.rmtree(UNPLANTED, ignore_errors=True)
    RESULTS.mkdir(parents=True, exist_ok=True)
    output_of("make", f"BUILD={BUILD}", str(BUILD / "fuzz/faults/tolerance.o"))

    with ThreadPoolExecutor(options.jobs) as pool:
        by_fault = pool.map(lambda fault: measure(fault, options), choose_faults(options))
        runs = list(itertools.chain.from_iterable(by_fault))
    rows = [{k: None if v == math.inf else v for k, v in asdict(run).items()} for run in runs]
    name = "mechanical.json" if options.mechanical else "planted.json"
    (RESULTS / name).write_text(json.dumps(rows, indent=1))
    for engine in options.engines:
        own = [run for run in runs if run.engine == engine]
        print(f"{engine}: {summary([run.seconds for run in own])}")
        if options.tolerance:
            print(f"  by tolerance: {summary([run.tolerant_seconds for run in own])}")
    if UNPLANTED.exists():
        raise SystemExit(f"the graphs in {UNPLANTED} fail with no fault planted")


if __name__ == "__main__":
    main()
