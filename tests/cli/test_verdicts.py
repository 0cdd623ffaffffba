"""Nothing passes that was not checked, and nothing right is reported."""

import json
import os
import pty
import re
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np

from cli import ASSAY, ROOT, assay, faulty_port, graph, refuses, run, run_tests, text


def got(**values):
    for name, value in values.items():
        np.save(f"{name}.npy", value)
    return [word for name in values for word in ("--got", f"{name}={name}.npy")]


def right(path):
    """Each output as `cpu-quick` computes it."""
    text(0, "run", path, "--out", "right")
    return {file.stem: np.load(file) for file in Path("right").glob("*.npy")}


def never_passes(path, wrong):
    assert run("judge", path, *got(y=wrong)).returncode in (1, 3)


def perceptron(*more):
    lines = ["x0 = input(f32, [4, 256], seed=1)"]
    for i in range(6):
        lines += [
            f"w{i} = input(f32, [256, 256], seed={i + 2})",
            f"s{i} = mul(w{i}, 0.153)",
            f"h{i} = matmul(x{i}, s{i})",
            f"x{i + 1} = relu(h{i})",
        ]
    return graph("deep.graph", *lines, "y = contiguous(x6)", *more)


def matmul(dtype, rows, depth):
    return graph(
        "matmul.graph",
        f"a = input({dtype}, [{rows}, {depth}], seed=1)",
        f"b = input({dtype}, [{depth}, {rows}], seed=2)",
        "y = matmul(a, b)",
    )


def test_a_deep_graph_is_inconclusive_and_says_where():
    result = assay(3, "judge", perceptron(), *got(y=np.zeros((4, 256), "f4")))
    assert result["verdict"] == "inconclusive" and result["outside"] == 0
    assert result["blind"] > 512 and result["outputs"][0]["resolution"] == "inf"
    assert re.search(r"blows up at h\d = matmul.*--got", result["message"])


def test_a_deep_graph_is_judged_from_its_intermediates():
    values = right(perceptron("output y, " + ", ".join(f"h{i}" for i in range(6))))
    assert assay(0, "judge", perceptron(), *got(**values))["resolution"] < 0.01
    values["h5"] *= np.float32(1.01)
    values["y"] *= np.float32(1.01)
    assert assay(1, "judge", perceptron(), *got(**values))["first_wrong"] == "h5"
    assert assay(0, "check", perceptron())["cases"][0]["resolution"] < 0.01


def test_wrong_answers_in_half_precision_never_pass():
    graph("softmax.graph", "x = input(bf16, [512], seed=1)", "y = softmax(x)")
    for value in (0, 1, -1):
        never_passes("softmax.graph", np.full(512, value, ml_dtypes.bfloat16))
    graph(
        "attention.graph",
        "q = input(bf16, [128, 64], seed=1)",
        "k = input(bf16, [64, 128], seed=2)",
        "v = input(bf16, [128, 64], seed=3)",
        "s = matmul(q, k)",
        "p = softmax(s)",
        "y = matmul(p, v)",
    )
    never_passes("attention.graph", np.full((128, 64), 1024, "f4"))
    path = matmul("bf16", 4, 4096)
    never_passes(path, (right(path)["y"] * 1.03).astype(ml_dtypes.bfloat16))


def test_a_logarithm_stays_above_that_of_the_least_subnormal():
    graph("g.graph", "x = input(f32, [3], values=[3, 4, -120])", "e = exp(x)", "y = log(e)")
    for last, status in ((-np.inf, 0), (-1e30, 1), (-120, 1)):
        assay(status, "judge", "g.graph", *got(y=np.array([3, 4, last], "f4")))


def test_what_is_unspecified_is_blind_unless_a_run_tests_it_for_traps():
    graph(
        "g.graph",
        "t = input(f32, [1000, 4], seed=1)",
        "i = input(i64, [8], seed=2)",
        "y = gather(t, i)",
    )
    said = text(3, "judge", "g.graph", *got(y=np.full((8, 4), np.nan, "f4")))
    assert said.startswith("inconclusive") and "indices are out of range" in said
    said = text(0, "check", "g.graph")
    assert "only a trap" in said and "last bit" not in said

    graph("nan.graph", "x = input(f32, [2], values=[nan, nan])", "y = neg(x)")
    assay(0, "check", "nan.graph")
    assert assay(3, "check", "nan.graph", "--math", "fast")["inconclusive"] == 1


def test_past_faults_whose_enclosures_are_blind():
    """They cannot pass, so they are not in regress/cases. They must still give no false alarm."""
    blind = ROOT / "tests/cli/blind"
    for backend in ("interp", "cpu-quick", "cpu", "cuda-emu"):
        assert assay(3, "check", blind, "--backend", backend)["inconclusive"] == 7
        result = assay(0, "run", blind / "long-sum-of-one-float.graph", "--backend", backend)
        assert result["outputs"][0]["values"] == [3e9]


def test_a_pass_says_what_it_is_worth():
    path = matmul("f32", 4, 4096)
    y = right(path)["y"]
    said = text(0, "judge", path, *got(y=y))
    assert re.fullmatch(r"pass: an error of [\d.]+% would have shown.*\n", said), said
    assert "decided" in text(0, "judge", path, *got(y=y), "--verbose")
    resolution = assay(0, "judge", path, *got(y=y))["resolution"]
    assay(1, "judge", path, *got(y=y * np.float32(1 + 3 * resolution)))
    assay(3, "judge", path, *got(y=y), "--resolution", f"{resolution * 50}%")
    assay(1, "judge", path, *got(y=-y), "--resolution", "0")
    refuses("--resolution", "judge", path, *got(y=y), "--resolution", "ten")


def test_an_output_that_was_not_given_is_not_passed():
    graph("g.graph", "x = input(i32, [2], values=[1, 2])", "a = neg(x)", "b = abs(x)")
    x = np.array([1, 2], "i4")
    assert assay(3, "judge", "g.graph", *got(a=-x))["unjudged"] == ["b"]
    assay(0, "judge", "g.graph", *got(a=-x), "--partial")
    assay(1, "judge", "g.graph", *got(a=x))
    assay(3, "judge", "g.graph", *got(x=x), "--partial")
    refuses("nothing to judge", "judge", "g.graph")


def test_a_campaign_that_checked_nothing_is_inconclusive():
    assert assay(3, "fuzz", "--time", "1ms")["verdict"] == "inconclusive"
    assert assay(3, "report", "assay-out")["verdict"] == "inconclusive"


def test_a_port_that_declines_most_graphs_does_not_pass():
    port = ["--backend", faulty_port("declines-most")]
    result = assay(3, "fuzz", *port, "--sizes", "small", "--runs", 100, "--jobs", 1)
    assert 0 < result["passed"] < 10 and result["unsupported"] > 90
    assert text(3, "report", "assay-out").startswith("inconclusive")


def test_a_port_with_no_op_does_not_validate():
    graph("none.profile", "assay-profile 1", "ops input")
    flags = ["--rungs", "copies,ops,movement", "--dtypes", "f32"]
    assay(3, "validate", "--backend", "interp", "--profile", "none.profile", *flags)
    assay(3, "validate", "--backend", faulty_port("declines-most"), *flags)


def test_validate_tests_the_op_that_it_is_asked_for():
    flags = ["--ops", "argmax", "--dtypes", "f32", "--runs", 20, "--sizes", "small"]
    result = assay(0, "validate", "--backend", "interp", *flags)
    assert result["table"]["argmax"]["f32"] == "pass"
    assay(
        1, "validate", "--backend", faulty_port("argmin-for-argmax"), *flags, "--reduce-time", "1ms"
    )


def test_outputs_from_an_earlier_pack_do_not_count():
    pack = ["validate", "--pack", "pack", "--rungs", "ops", "--ops", "neg", "--dtypes", "f32"]

    def run_the_pack():
        for case in Path("pack").glob("*/*/case.graph"):
            text(0, "run", case, "--out", case.parent / "outputs")

    assay(0, *pack)
    run_the_pack()
    assay(0, "validate", "--returned", "pack")
    assay(0, *pack)
    assert assay(3, "validate", "--returned", "pack")["passed"] == 0
    run_the_pack()
    assay(0, "validate", "--returned", "pack")


def test_a_large_graph_is_no_hang():
    path = matmul("f32", 1024, 1024)
    said = text(0, "check", path)
    assert "too slow" in said and "interp" in said and "pass: " in said
    assay(0, "check", matmul("f32", 256, 256), "--backend", "interp", "--timeout", "200ms")


def test_too_much_work_is_refused_and_is_no_finding():
    path = matmul("f32", 4096, 4096)
    assert assay(3, "check", path, "--backend", "interp")["unsupported"] == 1
    assay(3, "run", path, "--backend", "interp")
    assay(3, "run", path, "--backend", "ref")
    assert assay(3, "stats", path)["estimated"]["flops"] >= 2 * 4096**3


def test_a_terminal_shows_progress():
    graph("g.graph", "x = input(f32, [4], seed=1)", "y = sqrt(x)")
    ours, theirs = pty.openpty()
    words = [ASSAY, "check", "g.graph", "--backend", faulty_port("hangs"), "--timeout", "3s"]
    subprocess.run(words, stdout=theirs, stderr=theirs)
    shown = os.read(ours, 4096).decode()
    assert re.search(r"\d+ s  g.graph", shown), shown


def test_a_campaign_counts_the_time_and_memory_of_its_port():
    port = ["--backend", faulty_port("costly")]
    result = assay(0, "fuzz", *port, "--runs", 10, "--jobs", 1, "--ops", "neg")
    assert result["cpu_seconds"] >= 10 * 0.1 and result["peak_rss_bytes"] >= 300 << 20


def test_a_plan_cannot_name_a_command_or_leave_its_folder():
    Path("night").mkdir()
    for folder, backend in (("../outside", "interp"), ("jobs/a", "exec:touch RAN")):
        job = {"folder": folder, "engine": "builtin", "target": "graph", "backend": backend}
        plan = {"format": "assay-plan", "version": 1, "command": "nightly", "seed": "1"}
        plan |= {"jobs": [job | {"weight": 6}], "skipped": [], "shard": [0, 1], "identity": ""}
        Path("night/plan.json").write_text(json.dumps(plan))
        refuses("plan.json", "nightly", "--out", "night", "--time", "1s")
        assert os.listdir() == ["night"] and not list(Path().rglob("RAN"))


run_tests(globals())
