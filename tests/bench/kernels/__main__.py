"""Right and subtly wrong kernels at real sizes, under Assay and under two common tolerances.

Usage: make bench-kernels [FLAGS='WORD...']
With words, only the kernels whose family, problem and name have them all are run.
"""

import statistics
import sys
import time

import attention  # noqa: F401
import layers  # noqa: F401
import products  # noqa: F401
import rows  # noqa: F401
import torch
from catalogue import PROBLEMS

import assay

TOLERANCES = {"assert_close": {}, "1e-2": {"rtol": 1e-2, "atol": 1e-2}}


def as_list(result):
    return list(result) if isinstance(result, tuple | list) else [result]


def verdict_by_tolerance(got, want, tolerance):
    try:
        torch.testing.assert_close(as_list(got), as_list(want), **tolerance)
    except AssertionError:
        return "fail"
    return "pass"


def measure(problem, kernel):
    inputs = problem.inputs()
    start = time.process_time()
    report = assay.probe(kernel, problem.reference, *inputs)
    seconds = time.process_time() - start
    got, want = kernel(*inputs), problem.reference(*inputs)
    verdicts = {name: verdict_by_tolerance(got, want, how) for name, how in TOLERANCES.items()}
    return report, seconds, {"Assay": report.verdict, **verdicts}


def main(words):
    torch.set_num_threads(1)  # so that CPU time is the time that an idle machine takes
    verdicts, times = {True: [], False: []}, {True: [], False: []}
    for problem in PROBLEMS:
        for name, is_right, kernel in problem.kernels:
            title = f"{problem.family}, {problem.name}: {'right' if is_right else 'wrong'}: {name}"
            if not all(word in title for word in words):
                continue
            report, seconds, found = measure(problem, kernel)
            verdicts[is_right].append(found)
            times[is_right].append(seconds)
            failures = report.details["failures"]
            how = failures[0].get("probe", "given") if failures else f"{report.resolution:.2%}"
            print(f"{title:84} {seconds:5.1f} s {how:11}", *found.values(), flush=True)
    right, wrong = verdicts[True], verdicts[False]
    for judge in ("Assay", *TOLERANCES):
        print(
            f"{judge}: fails {sum(found[judge] == 'fail' for found in wrong)} of {len(wrong)} wrong "
            f"kernels, and passes {sum(found[judge] == 'pass' for found in right)} of {len(right)} "
            "right ones"
        )
    groups = {"all": times[True] + times[False], "right": times[True], "wrong": times[False]}
    for group, seconds in groups.items():
        if seconds:
            print(f"{group}: median {statistics.median(seconds):.1f} s, most {max(seconds):.1f} s")
    return any(found["Assay"] != "pass" for found in right)


sys.exit(main(sys.argv[1:]))
