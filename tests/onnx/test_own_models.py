"""A port that takes ONNX runs the user's own file."""

import sys
from pathlib import Path

import numpy as np
import onnx

from cli import assay, faulty_port, run, run_tests
from onnx_models import bind, draw, save, save_node

QUANTISED = """(uint8[1, 4] x) => (uint8[1, 2] y) <float s = {0.5}, uint8 z = {3}> {
    y = QLinearMatMul(x, s, z, w, s, z, s, z) }"""


def check(status, kind, *flags):
    port = faulty_port(kind, "recording_port.py")
    return assay(status, "check", "m.onnx", "--backend", port, *flags)


def sent():
    return [path.read_bytes() for path in sorted(Path().glob("sent-*.onnx"))]


def test_the_file_is_sent_byte_for_byte_to_a_port_that_opts_in():
    save(QUANTISED, w=np.arange(8, dtype=np.uint8).reshape(4, 2))
    flags = bind(x=np.array([[1, 9, 4, 7]], np.uint8))
    check(1, "wrong", *flags)
    assert sent()[0] == Path("m.onnx").read_bytes()
    check(0, "exports-only", *flags)
    assert b"QLinearMatMul" not in sent()[0]


def test_pieces_add_outputs_to_the_same_file():
    text = """(float[N, 64] x) => (float[N, 64] y) {
        a = Gemm(x, w) b = Softsign(a) c = MatMul(b, w) d = Tanh(c) y = MatMul(d, w) }"""
    save(text, w=draw(64, 64) / 8)
    check(0, "none")
    own = Path("m.onnx").read_bytes()
    models = [onnx.load_from_string(model) for model in sent() if model.startswith(own)]
    assert {x.name for model in models for x in model.graph.output} == set("abcdy")


def test_external_data_and_a_given_default_reach_the_runtime():
    model = save("(float[3] x, float[3] b) => (float[3] y) { m = Mul(x, w) y = Add(m, b) }",
                 w=draw(3), b=draw(3))  # fmt: skip
    Path("folder").mkdir()
    onnx.save(model, "folder/m.onnx", save_as_external_data=True, size_threshold=0)
    assay(0, "check", "folder/m.onnx", "--backend", "onnxruntime", *bind(x=draw(3), b=draw(3)))


def test_a_model_that_the_runtime_does_not_load_is_unsupported():
    save_node("Relu", {"x": draw(3)})
    model = onnx.load("m.onnx")
    model.ir_version = 99
    onnx.save(model, "m.onnx")
    (case,) = assay(3, "check", "m.onnx", "--backend", "onnxruntime")["cases"]
    assert "does not load the model" in str(case)


def test_a_script_feeds_the_own_model():
    text = """(float[2, 2] x, float[1] w) => (float[2, 2] y)
        <float two = {2}, float one = {1}, int64[1] axes = {1}> {
        p = Pow(x, two) m = ReduceMean<keepdims = 0>(p, axes) v = Add(m, one) s = Sqrt(v)
        n = Div(x, s) y = Mul(n, w) }"""
    save(text)
    flags = bind(x=np.array([[0, 0], [1, 0]], np.float32), w=np.ones(1, np.float32))
    assay(0, "script", "m.onnx", "--backend", "onnxruntime", "--out", "bug.py", *flags)
    assert "'x': data" in Path("bug.py").read_text()
    assert "Not equal to tolerance" in run("bug.py", program=sys.executable).stderr


run_tests(globals())
