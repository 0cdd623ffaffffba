"""Nights on a port: one finding for each cause, and what is remembered of it."""

import json
import shutil
import signal
import subprocess
import time
from pathlib import Path

from cli import ASSAY, ROOT, assay, graph, run_tests
from toys import PORT, plant

NARROW = ["--sizes", "small", "--dtypes", "i32", "--max-ops", "4", "--jobs", "1"]
OPS = ["--ops", "maximum,minimum,xor,sub,add,neg"]
INPUTS = ["a = input(i32, [2], values=[1, 6])", "b = input(i32, [2], values=[3, 3])"]


def campaign(status, folder, *flags):
    words = ["fuzz", "--backend", PORT, *NARROW, *OPS, "--runs", 120, "--out", folder]
    return assay(status, *words, *flags)


def night(status, *flags):
    """It has stored cases to fail on, so that nothing depends on how far its campaign gets."""
    graph("cases/xor.graph", *INPUTS, "y = xor(a, b)")
    words = ["nightly", "--backend", PORT, *NARROW, "--ops", "add", "--cases", "cases"]
    return assay(status, *words, "--time", "1s", "--out", "night", *flags)


def causes(report, key="finding_list"):
    return {finding["cause"]: finding.get("status") for finding in report[key]}


def test_one_cause_is_one_finding_and_becomes_one_expected_failure():
    plant("fold_extremes", "fold_xor", "renderer")
    found = campaign(1, "first")
    assert {*causes(found)} == {"rule fold_extremes", "rule fold_xor", "wrong result in sub"}
    for finding in found["finding_list"]:
        assert finding["subject"] == "toy 1.0 on abacus" and "assert" in finding["script"]
        assert "# subject toy 1.0 on abacus" in Path(finding["file"]).read_text()
    assert len(assay(0, "expect", "first", "--dir", "known")["files"]) == 3
    assay(0, "expect", "first", "--dir", "known")
    assert len([*Path("known").iterdir()]) == 3
    campaign(1, "second", "--seed", 1, "--known", "known", "--replay", "known")
    assert assay(0, "report", "second")["known"] == 3


def test_a_finding_with_no_cause_is_not_made_an_expected_failure():
    plant("fold_xor")
    campaign(1, "raw", "--triage", 0)
    assert assay(3, "expect", "raw")["files"] == []


def test_a_cause_is_new_once_and_back_after_its_fix():
    plant("fold_xor")
    first = night(1)
    assert causes(first) == {"rule fold_xor": "new"} and first["subjects"] == ["toy 1.0 on abacus"]
    assert [*first["parts"]] == [f"builtin, graph, {PORT}"], "the night is the port's alone"
    assert "| new | toy 1.0 on abacus | rule fold" in Path("night/report-summary.md").read_text()
    page = Path("night/report.html").read_text()
    assert "rules fired" not in page and "Reached in the subject" in page

    plant()
    reports = ["night/report.json"]
    for folder in ("fixed", "quiet"):
        campaign(0, folder)
        later = assay(0, "report", folder, "--against", reports[-1])
        reports.append(f"{folder}/report.json")
        key = "fixed_list" if folder == "fixed" else "past_list"
        assert causes(later, key) == {"rule fold_xor": "fixed"}

    plant("fold_xor")
    campaign(1, "again", "--seed", 5)
    last = assay(1, "report", "again", "--against", reports[-1])
    assert causes(last) == {"rule fold_xor": "back"} and (last["new"], last["back"]) == (0, 1)
    assert last["finding_list"][0]["first_seen"] == first["finding_list"][0]["first_seen"]
    assert [x["findings"] for x in last["nights"]] == [1, 0, 0, 1]


def test_two_causes_that_turn_out_to_be_one_are_not_fixed():
    plant("fold_extremes", "fold_xor")
    campaign(1, "apart")
    assert assay(1, "report", "apart")["new"] == 2
    shutil.copytree("apart", "joined", ignore=shutil.ignore_patterns("report*"))
    stored = json.loads(Path("joined/campaign.json").read_text())
    stored["finding_list"][0]["aliases"] += stored["finding_list"].pop()["aliases"]
    Path("joined/campaign.json").write_text(json.dumps(stored))
    later = assay(0, "report", "joined", "--against", "apart/report.json")
    assert (later["known"], later["fixed"]) == (1, 0)


def test_a_graph_that_reduces_into_anothers_pattern_has_its_cause():
    plant("renderer")
    for name, lines in {
        "plain": ["y = sub(a, b)"],
        "deep": ["n = neg(a)", "y = sub(n, b)"],
    }.items():
        graph(f"{name}.graph", "# cause kept as it is", *INPUTS, *lines)
        campaign(1, name, "--replay", f"{name}.graph", "--ops", "add", "--runs", 1)
    assert assay(1, "report", "plain", "deep", "--out", "both")["findings"] == 1
    assert assay(0, "report", "deep", "--against", "plain")["known"] == 1


def test_an_error_is_one_cause_with_and_without_a_rule():
    plant("rules-raise")
    (ruled,) = campaign(1, "ruled", "--ops", "xor")["finding_list"]
    (plain,) = campaign(1, "plain", "--ops", "sub")["finding_list"]
    assert ruled["cause"] == "rule fold_xor" and "rule" not in plain
    assert assay(0, "report", "plain", "--against", "ruled")["known"] == 1
    assert assay(0, "report", "ruled", "--against", "plain")["known"] == 1
    assert campaign(1, "both", "--ops", "xor,sub")["findings"] == 1


def test_an_overflow_is_one_cause_whichever_op_shows_it():
    plant("saturates")
    flags = ["--dtypes", "i8,i16", "--ops", "add,mul"]
    (finding,) = campaign(1, "out", *flags)["finding_list"]
    assert finding["cause"] == "wrong result from an overflow of 8 or 16 bits"
    assert {"add", "mul"} <= {pattern.partition(":")[0] for pattern in finding["patterns"]}


def test_a_wrong_move_is_one_cause_whichever_dtype_shows_it():
    plant("flips-nothing")
    flags = ["--dtypes", "i32,f32", "--ops", "flip"]
    (finding,) = campaign(1, "out", *flags)["finding_list"]
    assert finding["cause"] == "wrong result in flip"


def test_a_wrong_value_is_one_cause_whatever_is_computed_from_it():
    plant("renderer")
    flags = ["--dtypes", "i32,f32,bool", "--ops", "sub,cast,lt,where"]
    found = campaign(1, "out", *flags)
    assert {*causes(found)} == {"wrong result in sub"}


def test_a_nan_is_one_cause_whichever_comparison_shows_it():
    plant("negates-comparisons")
    graph("cases/le.graph", "y = le(0.0, nan)")
    graph("cases/ge.graph", "x = input(f32, [], values=[nan])", "y = ge(x, 0.0)")
    assert causes(night(1)) == {"wrong result from a NaN in a comparison": "new"}


def test_a_relu_is_a_maximum_that_may_lose_a_nan():
    plant("loses-nan")
    graph("cases/maximum.graph", "y = maximum(0.0, nan)")
    graph("cases/relu.graph", "x = input(f32, [], values=[nan])", "y = relu(x)")
    assert causes(night(1)) == {"wrong result from a NaN in a maximum or minimum": "new"}


def test_an_interrupted_night_has_a_report_and_loses_nothing():
    plant("fold_xor")
    graph("cases/xor.graph", *INPUTS, "y = xor(a, b)")
    words = ["nightly", "--backend", PORT, *NARROW, "--ops", "add", "--cases", "cases"]
    with subprocess.Popen([ASSAY, *words, "--out", "night"], stdout=subprocess.PIPE) as running:
        while running.poll() is None and not [*Path("night").glob("jobs/*/findings/*.graph")]:
            time.sleep(0.05)
        running.send_signal(signal.SIGINT)
        assert running.wait() == 3
    report = json.loads(Path("night/report.json").read_text())
    assert report["findings"] == 1 and "interrupted" in report["problems"][0]
    assert "not traced" in Path("night/report.html").read_text()
    assert causes(night(1)) == {"rule fold_xor": "new"}


def test_a_finding_that_stalls_leaves_time_for_the_others():
    plant("fold_xor", "renderer", "slow-blame")
    graph("cases/first.graph", INPUTS[0], "y = xor(a, a)")
    graph("cases/second.graph", *INPUTS, "y = sub(a, b)")
    flags = ["--replay", "cases", "--ops", "add", "--runs", 1, "--total-time", "15s"]
    found = campaign(1, "out", *flags)["finding_list"]
    assert {finding.get("cause") for finding in found} == {None, "wrong result in sub"}


def test_an_untraced_finding_is_not_fixed_when_a_shorter_one_is_found():
    plant("fold_xor")
    graph("long.graph", *INPUTS, "n = neg(a)", "m = neg(b)", "y = xor(n, m)")
    graph("short.graph", INPUTS[0], "y = xor(a, a)")
    only = ["--ops", "add", "--runs", 1]
    (untraced,) = campaign(1, "first", *only, "--replay", "long.graph", "--triage", 0)[
        "finding_list"
    ]
    campaign(1, "second", *only, "--replay", untraced["file"], "--replay", "short.graph")
    later = assay(0, "report", "second", "--against", "first")
    assert (later["known"], later["fixed"]) == (1, 0)


def test_a_reduction_that_runs_out_of_time_keeps_its_best():
    plant("fold_xor")
    (finding,) = campaign(1, "out", "--reduce-time", "1ms")["finding_list"]
    assert finding["cause"] == "rule fold_xor" and finding["cut_short"]
    assay(1, "check", finding["file"], "--backend", PORT)


def test_the_findings_of_a_released_night_stay_known():
    shutil.copytree(ROOT / "tests/cli/stored-v1/port-night", "night")
    plant("fold_xor")
    campaign(1, "now", "--ops", "xor")
    report = assay(0, "report", "now", "--against", "night")
    assert causes(report) == {"rule fold_xor": "known"} and report["fixed"] == 0
    assert assay(1, "report", "night", "--out", "opened")["findings"] == 1


run_tests(globals())
