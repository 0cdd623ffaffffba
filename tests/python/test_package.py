"""The Python package on NumPy arrays and graphs, which needs no framework."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx

from cli import BUILT, graph, run_tests, text

sys.path.insert(0, str(BUILT / "python"))
import assay

PRODUCT = "y = matmul(a, b)"
RANDOM = np.random.default_rng(0)
A, B = RANDOM.standard_normal((16, 4096), "f"), RANDOM.standard_normal((4096, 16), "f")


def raised(kind, function, *args, **kwargs):
    try:
        function(*args, **kwargs)
    except kind as error:
        return error
    raise AssertionError(f"no {kind.__name__}")


def cuts_to_tf32(a, b):
    return (a.view(np.uint32) & 0xFFFFE000).view(np.float32) @ b


def test_a_right_kernel_passes_and_its_arithmetic_is_described():
    report = assay.assert_correct(np.matmul, PRODUCT, A, B)
    assert report and report.resolution == 0 and report.counterexample is None
    assert report.arithmetic[0]["operand_bits"] == [24, 24]
    typed = f"\ufeff\r\n    # Größe\r\n    {PRODUCT}\r\n    "
    for reference in (graph("g=1.graph", PRODUCT), typed):
        profile = "\n    assay-profile 1\n    freedoms +matmul-tf32\n    "
        assert assay.probe(cuts_to_tf32, reference, A, B, profile=profile, resolution="5%")


def test_a_failure_says_where_on_what_and_how_to_repeat_it():
    assert assay.judge(cuts_to_tf32(A, B), PRODUCT, A, B)  # these inputs cannot show it
    error = raised(AssertionError, assay.assert_correct, cuts_to_tf32, PRODUCT, A, B)
    assert not isinstance(error, assay.Inconclusive) and not error.report
    for part in ("y: f32[16, 16] has", "ULP outside", "on the probe wide-first", "11 bits: tf32"):
        assert part in str(error), str(error)
    inputs = error.report.counterexample
    assert assay.judge(cuts_to_tf32(*inputs), PRODUCT, *inputs).verdict == "fail"
    names = {**globals(), "reference": PRODUCT, "input0": A, "input1": B}
    again = raised(AssertionError, eval, str(error).split("repeat: ")[1], names)
    assert [probe["name"] for probe in again.report.details["probes"]] == ["wide-first"]
    assay.assert_correct(cuts_to_tf32, PRODUCT, A, B, profile="tf32")


def test_a_report_prints_as_the_command_does():
    np.save("a.npy", A), np.save("b.npy", B), np.save("y.npy", A @ B)
    words = ["judge", graph("g.graph", PRODUCT), "--input", "a=a.npy", "--input", "b=b.npy"]
    assert f"{assay.judge(A @ B, Path('g.graph'), A, B)}\n" == text(0, *words, "--got", "y=y.npy")


def test_a_wide_bound_is_inconclusive():
    error = raised(assay.Inconclusive, assay.assert_correct, np.exp, "y = exp(x)", A, resolution=0)
    assert "y = exp(...)" in str(error) and error.report.verdict == "inconclusive"
    assert assay.judge([A], "y = relu(x)\nz = abs(x)", abs(A)[:, :0]).verdict == "fail"
    assert assay.judge([abs(A)], "y = abs(x)\nz = neg(x)", A).verdict == "inconclusive"


def test_a_wrong_dtype_or_shape_fails():
    assert "wrong dtype" in str(assay.probe(lambda a, b: a.astype("d") @ b, PRODUCT, A, B))
    assert "wrong shape" in str(assay.probe(lambda a, b: (a @ b)[:1], PRODUCT, A, B))


def test_the_kernel_gets_copies_with_the_callers_strides():
    inputs = np.asfortranarray(A), np.repeat(B, 2, 1)[::-1, ::2]
    before = [each.copy() for each in inputs]

    def kernel(a, b):
        assert (a.strides, b.strides) == (inputs[0].strides, inputs[1].strides)
        assert not np.shares_memory(a, inputs[0])
        return a @ b

    assay.assert_correct(kernel, PRODUCT, *inputs)
    assert all(map(np.array_equal, inputs, before))
    assay.assert_correct(np.matmul, PRODUCT, np.broadcast_to(A[0], A.shape), B.astype(">f4"))


def test_an_input_may_be_written_only_to_return_it():
    assay.assert_correct(lambda x: np.negative(x, out=x), "y = neg(x)", A)
    report = assay.probe(lambda x: np.negative(x, out=x).copy(), "y = neg(x)", A)
    assert "an input changed" in str(report) and np.array_equal(report.counterexample[0], A)


def test_integers_keep_their_values_unless_they_are_multiplied():
    indices = np.array([3, 1, 3], np.int8)

    def looks_up(table, rows, b):
        assert np.array_equal(rows, indices)
        return table[rows] @ b

    assay.assert_correct(looks_up, "a = gather(table, rows)\n" + PRODUCT, A, indices, B)
    small = [(x * 4).astype(np.int8) for x in (A, B)]
    to_i32 = "y = matmul(a, b, dtype=i32)"
    assay.assert_correct(lambda a, b: a.astype("i") @ b.astype("i"), to_i32, *small)
    report = assay.probe(lambda a, b: (a.astype("f") @ b.astype("f")).astype("i"), to_i32, *small)
    assert report.details["failures"][0]["probe"] == "extremes"


def test_a_mask_of_floats_keeps_its_values():
    mask = (A > 0).astype("f")
    masked_sum = "p = mul(x, mask)\ny = sum(p, 1)"
    report = assay.assert_correct(lambda x, mask: x.sum(1, where=mask != 0), masked_sum, A, mask)
    assert report.details["probes"]


def test_dull_inputs_give_no_empty_pass():
    ones = np.ones(8, "f")
    assert assay.judge(np.maximum(ones, ones), "y = mul(a, b)", ones, ones)
    report = assay.probe(np.maximum, "y = mul(a, b)", ones, ones)
    assert report.details["failures"][0]["probe"] == "noise"


def test_every_narrow_dtype_crosses():
    for name in ("bfloat16", "float8_e4m3fn", "float8_e5m2", "float4_e2m1fn", "int4"):
        x = (A[:2, :9] * 2).astype(getattr(ml_dtypes, name))
        assay.assert_correct(np.transpose, "y = permute(x, [1, 0])", x)
        assert assay.judge(x.astype("f") + 1, "y = cast(x, f32)", x).verdict == "fail"


def test_a_graph_may_bring_its_inputs_and_sizes():
    seeded = "a = input(f32, [4, 8], seed=1)\nb = input(f32, [8, 3])\n" + PRODUCT
    assay.assert_correct(np.matmul, seeded)
    sized = "n = var(1, 99, 1)\nx = input(f32, [n])\ns = input(f32, [])\ny = mul(x, s)"
    assay.assert_correct(np.multiply, sized, A[0, :7], np.float32(3))
    steps = {"h": A @ B, "y": np.maximum(A @ B, 0) + 1}
    assert assay.judge(steps, "h = matmul(a, b)\ny = relu(h)", A, B).details["first_wrong"] == "y"


def test_an_onnx_model_keeps_its_weights():
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["" : 21]> dense (float[n, 4096] x) => (float[n, 16] y)'
        "{ y = MatMul(x, w) }"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(B, "w"))
    onnx.save(model, "dense.onnx")
    for reference in (model, model.SerializeToString(), "dense.onnx"):
        assay.assert_correct(lambda x: x @ B, reference, A)
    assert assay.probe(lambda x: x[:, 1:] @ B[1:], model, A).verdict == "fail"
    assert "1 input, but 2" in str(raised(ValueError, assay.probe, np.matmul, model, A, B))


def test_bad_arguments_are_named():
    cases = [
        (ValueError, "contracted sizes", (A, PRODUCT, A, A), {}),
        (ValueError, "no.graph", (A, "no.graph", A), {}),
        (ValueError, "matmull", (A, "y = matmull(a, b)", A, B), {}),
        (ValueError, "h200", (A, PRODUCT, A, B), {"profile": "h200"}),
        (ValueError, "share", (A, PRODUCT, A, B), {"resolution": 10}),
        (ValueError, "is bf16, but was given as f32", (A, "x = input(bf16, [1])\ny = neg(x)", np.ones(1, "f")), {}),
        (TypeError, "no dtype complex64", (A, PRODUCT, A + 1j, B), {}),
        (TypeError, "not one result", (A @ B, A @ B, A, B), {}),
        (TypeError, "output is a str", ("text", PRODUCT, A, B), {}),
        (assay.TraceError, "NumPy cannot be traced", (A, np.matmul, A, B), {}),
    ]  # fmt: skip
    for kind, cause, args, kwargs in cases:
        error = raised(kind, assay.judge, *args, **kwargs)
        assert cause in str(error), (cause, error)
    assert "peaks" in str(raised(ValueError, assay.probe, np.matmul, PRODUCT, A, B, only="peaks"))
    assert "gave 2 tensors" in str(raised(ValueError, assay.probe, lambda *x: x, PRODUCT, A, B))


def test_what_a_kernel_raises_reaches_the_caller():
    def refuses_probes(a, b):
        return a @ b if np.array_equal(a, A) else 1 / 0

    error = raised(ZeroDivisionError, assay.probe, refuses_probes, PRODUCT, A, B)
    assert "on a probe" in error.__notes__[0]


def test_an_interrupt_while_the_oracle_works_is_not_lost():
    timers = []

    def kernel(a, b):
        if not timers:
            timers.append(threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGINT)))
            timers[0].start()
        return np.zeros((len(a), b.shape[1]), "f") + a @ b

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    raised(KeyboardInterrupt, assay.probe, kernel, PRODUCT, np.tile(A, (16, 1)), np.tile(B, 16))
    signal.signal(signal.SIGINT, previous)


def test_threads_get_their_own_verdicts():
    with ThreadPoolExecutor(4) as pool:
        reports = pool.map(lambda k: assay.probe(k, PRODUCT, A, B), [np.matmul, cuts_to_tf32] * 4)
        assert [report.verdict for report in reports] == ["pass", "fail"] * 4


def test_a_notebook_shows_the_map_and_text_stays_text():
    def kernel(x):
        y = -x
        y[3, 4000] = 7
        return y

    kernel.__name__ = "<script>"
    report = assay.probe(kernel, "y = neg(x)", A)
    assert np.argwhere(report.wrong["y"]).tolist() == [[3, 4000]]
    page = report._repr_html_()
    assert '<rect x="125" y="3"' in page and page.count("<rect") == 1 and "<script>" not in page


def test_importing_loads_no_framework_and_a_verdict_writes_no_file():
    script = (
        "import assay, sys, numpy as np; x = np.ones(3, 'f');"
        "assay.assert_correct(np.negative, 'y = neg(x)', x);"
        "assert not {'torch', 'jax', 'onnx'} & set(sys.modules)"
    )
    environment = {"PYTHONPATH": str(BUILT / "python"), "TMPDIR": os.getcwd(), "HOME": os.getcwd()}
    subprocess.run([sys.executable, "-B", "-c", script], env=environment, check=True)
    assert not os.listdir()


run_tests(globals())
