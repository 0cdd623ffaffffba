"""Models that ONNX's own helpers make, through the command, beside ONNX's reference evaluator."""

import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from cli import ROOT, assay, refuses, run_tests
from onnx_models import agrees, bind, save

RANDOM = np.random.default_rng(1)


def floats(*shape):
    return RANDOM.uniform(-2, 2, shape).astype(np.float32)


# The installed test data ends at opset 17.
NEWER = [
    (20, "y = Gelu(x)"),
    (20, 'y = Gelu<approximate="tanh">(x)'),
    (18, "y = Mish(x)"),
    (26, "y = Transpose<perm=[1, 0, 3, 2]>(x)"),
    (23, "w = Constant<value_floats=[1.0, 2.0, 3.0]>() y = RMSNormalization(x, w)"),
    (
        21,
        "w = Constant<value_floats=[1.0, 2.0, 3.0, 4.0]>() y = GroupNormalization<num_groups=2>(x, w, w)",
    ),
    (22, "y = LpNormalization<axis=1>(x)"),
    (18, "a = Constant<value_ints=[-1, 1]>() y = ReduceLogSumExp<keepdims=0>(x, a)"),
    (18, "y = ReduceL1<noop_with_empty_axes=1>(x)"),
    (18, "p, y = Split<axis=2, num_outputs=2>(x)"),
    (
        19,
        'p = Constant<value_ints=[2, 4]>() a = Constant<value_ints=[2]>() y = Pad<mode="wrap">(x, p, , a)',
    ),
    (19, "y = AveragePool<kernel_shape=[2, 2], dilations=[2, 1], pads=[1, 0, 0, 1]>(x)"),
    (
        22,
        "y = AveragePool<kernel_shape=[2, 2], strides=[2, 2], pads=[1, 1, 1, 1], ceil_mode=1, count_include_pad=1>(x)",
    ),
    (22, "y = MaxPool<kernel_shape=[1, 1], strides=[3, 3], ceil_mode=1>(x)"),
    (
        18,
        "i = Cast<to=3>(x) n = BitwiseNot(i) o = BitwiseXor(n, i) a = BitwiseAnd(o, n) y = Cast<to=1>(a)",
    ),
    (21, "i = Cast<to=7>(x) n = Constant<value_int=61>() p = Pow(i, n) y = Cast<to=1>(p)"),
    (
        21,
        "s = Constant<value_ints=[-1]>() e = Constant<value_ints=[-9]>() a = Constant<value_ints=[2]>() t = Constant<value_ints=[-2]>() y = Slice(x, s, e, a, t)",
    ),
]


def test_newer_opsets():
    x = floats(2, 4, 5, 3)
    for opset, body in NEWER:
        model = save(f"(float[2, 4, 5, 3] x) => (float[] y) {{ {body} }}", opset)
        model.graph.output[0].type.tensor_type.ClearField("shape")
        agrees(ort.InferenceSession(model.SerializeToString()).run(None, {"x": x}), x=x)


HEADS = """(float[batch, length, 6] x) => (float[batch, ?] y) {
    s = Shape(x) zero = Constant<value_ints=[0]>() b = Gather(s, zero)
    rest = Constant<value_ints=[-1, 2, 3]>() t = Concat<axis=0>(b, rest) r = Reshape(x, t)
    p = Transpose<perm=[0, 2, 1, 3]>(r) c = Concat<axis=2>(p, p) m = Softmax(c) y = Flatten(m) }"""


def test_symbolic_dimensions_become_vars():
    model = save(HEADS)
    assert assay(0, "import", "m.onnx", "--out", "m.graph")["vars"] == ["batch", "length"]
    assert "gather" not in Path("m.graph").read_text()
    for x in (floats(2, 5, 6), floats(1, 3, 6)):
        for path in ("m.onnx", "m.graph"):
            agrees(ReferenceEvaluator(model).run(None, {"x": x}), path, x=x)
    assert assay(0, "check", "m.onnx", "--var", "length=4")["passed"] == 1
    assert "--input x=" in assay(2, "run", "m.onnx")["error"]
    assert "axis 2" in assay(2, "run", "m.onnx", *bind(x=floats(1, 1, 5)))["error"]
    assert "'lenght'" in assay(2, "check", "m.onnx", "--var", "lenght=4")["cases"][0]["error"]


def test_what_is_unsupported_is_named_with_its_node():
    for status, body, words in [
        (3, "[first] y = Det(x)", ["Det", "'first'"]),
        (3, "[first] y = Relu<slope=2>(x)", ["slope", "'first'"]),
        (3, "[first] y = Cast<to=18>(x)", ["float8e4m3fnuz", "'first'"]),
        (3, "[first] y = com.example.Relu(x)", ["com.example", "'first'"]),
        (3, "a, y = Split<num_outputs=2>(x)", ["'n'", "--var"]),
        (2, "y = Add(x, missing)", ["'missing'"]),
    ]:
        save(f"(float[n, 2] x) => (float[] y) {{ {body} }}")
        error = assay(status, "import", "m.onnx", "--out", "m.graph")["error"]
        assert all(word in error for word in words), error
    save("(float x) => (float y) { y = Relu(x) }", opset=30)
    assert "opset 30" in assay(3, "import", "m.onnx", "--out", "m.graph")["error"]
    assert not Path("m.graph").exists()


def test_names_stay_names():
    model = save(
        "(float[2] a, float[2] b) => (float[2] y, float[2] z) { y = Sub(a, b) z = Identity(y) }"
    )
    model.graph.input[0].name = model.graph.node[0].input[0] = "in:0"
    model.graph.input[1].name = model.graph.node[0].input[1] = "in_0"
    model.graph.output[1].name = model.graph.node[1].output[0] = '../nan\n")#'
    onnx.save(model, "m.onnx")
    a, b = floats(2), floats(2)
    agrees([a - b, a - b], **{"in:0": a, "in_0": b})
    assay(0, "import", "m.onnx", "--out", "m.graph")
    assay(0, "run", "m.graph", "--out", "results")
    assert len(list(Path("results").glob("*.npy"))) == 2


def test_external_data_comes_only_from_the_folder():
    w, x = floats(100, 50), floats(2, 100)
    model = save("(float[2, 100] x) => (float[2, 50] y) { y = MatMul(x, w) }", w=w)
    Path("in").mkdir()
    onnx.save(model, "in/m.onnx", save_as_external_data=True, location="w.bin")
    agrees([x @ w], "in/m.onnx", x=x)
    assay(0, "import", "in/m.onnx", "--out", 'a "b".graph')
    agrees([x @ w], 'a "b".graph', x=x)
    Path("inner.bin").write_bytes(w.tobytes())
    Path("in/link.bin").symlink_to("../inner.bin")
    Path("in/short.bin").write_bytes(w.tobytes()[:-1])
    for location in ("../inner.bin", str(Path("inner.bin").resolve()), "link.bin", "short.bin"):
        model.graph.initializer[0].external_data[0].value = location
        Path("in/m.onnx").write_bytes(model.SerializeToString())
        assert "external data" in assay(2, "import", "in/m.onnx", "--out", "m.graph")["error"]


def field(number, data):
    size, length = len(data), b""
    while size > 127:
        length, size = length + bytes([size & 127 | 128]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + data


def test_broken_files_are_refused():
    whole = save(HEADS).SerializeToString()
    nested = b""
    for _ in range(10000):
        nested = field(1, field(5, field(6, nested)))
    for data in [whole[:end] for end in range(0, len(whole), 23)] + [field(7, nested)]:
        Path("m.onnx").write_bytes(data)
        assay(2, "import", "m.onnx", "--out", "m.graph")
    os.truncate("m.onnx", 3 << 30)
    assert "limit" in assay(2, "import", "m.onnx", "--out", "m.graph")["error"]


def test_the_node_tests():
    result = assay(
        3, "check", "/usr/share/libonnx-testdata/data/node", "--backend", "ref,cpu-quick"
    )
    assert result["passed"] >= 845 and result["failed"] == result["invalid"] == 0
    assert all("error" in case for case in result["cases"] if case["verdict"] != "pass")


def test_a_wrong_stored_output_fails():
    Path("case/test_data_set_0").mkdir(parents=True)
    save("(float[3] x) => (float[3] y) { y = Exp(x) }", name="case/model.onnx")
    x = floats(3)
    onnx.save_tensor(numpy_helper.from_array(x), "case/test_data_set_0/input_0.pb")
    for status, scale in ((0, 1.0005), (1, 1.002)):
        stored = numpy_helper.from_array(np.exp(x) * np.float32(scale))
        onnx.save_tensor(stored, "case/test_data_set_0/output_0.pb")
        assay(status, "check", "case")


def test_exports_pass_the_checker():
    assay(
        0,
        "gen",
        "--sizes",
        "small",
        "--count",
        400,
        "--out",
        "g",
        "--profile",
        ROOT / "oracle/ports/onnx.profile",
    )
    for path in sorted(Path("g").glob("*.graph")):
        assay(0, "export", path, "--out", "m.onnx")
        onnx.checker.check_model("m.onnx", full_check=True)


def test_an_export_keeps_integers_and_nans():
    Path("g.graph").write_text("""
        a = input(i32, [5], values=[-7, 7, -2147483648, 5, -1])
        b = input(i32, [5], values=[2, -2, -1, 0, 31])
        q = floordiv(a, b)
        r = cmod(a, b)
        s = shr(a, 1)
        x = input(f32, [2, 3], values=[1, nan, inf, 3, 2, 3])
        m = min(x, [1])
        p = argmax(x, 1)
        o = sort(x, 1)""")
    assay(0, "export", "g.graph", "--out", "m.onnx")
    session = ort.InferenceSession("m.onnx")
    for output, values in zip(session.get_outputs(), session.run(None, {}), strict=True):
        np.save(output.name, values)
    got = [f"{name}={name}.npy" for name in "qrsmpo"]
    assert assay(0, "judge", "g.graph", "--got", *got)["outside"] == 0


def test_export_refuses_by_name():
    for op, line in (
        ("rand", "rand(f32, [2], 1)"),
        ("erfc", "erfc(x)"),
        ("assign", "assign(x, 1)"),
    ):
        Path("g.graph").write_text(f"x = input(f32, [2], seed=1)\ny = {line}\n")
        refusal = assay(3, "export", "g.graph", "--out", "m.onnx")
        assert f"ONNX cannot say the {op}" in refusal["error"] and refusal["line"] == 2


def test_a_finding_of_onnx_runtime_is_saved_as_a_model_and_reduces():
    flags = ("--backend", "onnxruntime")
    assay(
        1,
        "fuzz",
        *flags,
        "--sizes",
        "small",
        "--ops",
        "sum,neg",
        "--dtypes",
        "i64",
        "--runs",
        300,
        "--jobs",
        1,
        "--out",
        "o",
    )
    model = next(Path("o/findings").glob("*.onnx"))
    onnx.checker.check_model(model, full_check=True)
    assert assay(0, "reduce", model, *flags, "--out", "r.graph")["ops_after"] == 1


def test_a_models_own_name_means_its_own_tensor():
    model = save(
        "(float[2] a, float[2] b) => (float[2] y, float[2] z, float[2] w) "
        "{ y = Sub(a, b) z = Add(a, b) w = Neg(a) }"
    )
    names = {"a": "入力", "b": "fc.b", "y": "out.0", "z": "out_0", "w": "出力"}
    for value in (*model.graph.input, *model.graph.output):
        value.name = names[value.name]
    for node in model.graph.node:
        node.input[:] = [names[name] for name in node.input]
        node.output[:] = [names[name] for name in node.output]
    onnx.save(model, "m.onnx")
    a, b = floats(2), floats(2)
    judge = ["judge", "m.onnx", *bind(**{"入力": a, "fc_b": b}), "--partial", "--got"]
    for name, values in {"out.0": a - b, "out_0": a + b, "出力": -a}.items():
        np.save("right.npy", values)
        assay(0, *judge, f"{name}=right.npy")
        assay(1, *judge, f"{name}=in0.npy")
    refuses("could mean", *judge, "______=right.npy")


def test_seeded_indices_are_in_range():
    save(
        "(int64[4, 9] ids, int64[4, 9] mask) => (float[4, 9, 8] y) <int64[1] last = {2}> {"
        " e = Gather(words, ids) i = Cast<to=6>(ids) p = Gather(places, i) s = Add(e, p)"
        " m = Cast<to=1>(mask) u = Unsqueeze(m, last) y = Mul(s, u) }",
        words=floats(1000, 8),
        places=floats(50, 8),
    )
    result = assay(0, "check", "m.onnx")
    assert result["unspecified"] == 0 and result["resolution"] < 1e-5
    assay(0, "import", "m.onnx", "--out", "m.graph")
    assert assay(0, "check", "m.graph")["unspecified"] == 0


run_tests(globals())
