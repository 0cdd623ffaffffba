"""Exports reach ONNX's own operators, and ONNX Runtime gives them the meaning of our ops."""

import numpy as np
import onnx

from cli import assay, graph, run_tests
from onnx_models import runtime

INPUTS = """
x = input(f32, [2, 4, 6, 6], seed=1)
k = input(f32, [2, 2, 5, 6], seed=2)
w = input(f32, [6], seed=3)
filters = input(f32, [4, 2, 2, 3], seed=4)
mask = input(f32, [5], seed=5)
scales = input(f32, [2, 4, 6, 2], seed=6)
bytes = input(i8, [6, 6], seed=7)
nibbles = input(i4, [5], values=[-8, -1, 0, 3, 7])
places = input(i32, [3], values=[5, 0, -2])
"""
# The operator, the opset that it needs, and the statements.
CASES = [
    ("Gelu", 20, "y = gelu(x, approximate=true)"),
    ("Swish", 24, "y = silu(x)"),
    ("Softplus", 18, "y = softplus(x)"),
    ("LogSoftmax", 18, "y = log_softmax(x, axis=1)"),
    ("ReduceLogSumExp", 18, "y = logsumexp(x, [1, 3])"),
    ("RMSNormalization", 23, "y = rms_norm(x, w, eps=0.01)"),
    ("LayerNormalization", 18, "y = layer_norm(x, w, 0.5)"),
    ("Attention", 23, "y = attention(x, k, k, mask, causal=true, scale=-0.5, softcap=3)"),
    ("Resize", 18, "y = resize(x, [2, 4, 9, 4], mode=cubic)"),
    ("Resize", 18, "y = resize(x, [3, 4, 6, 4], mode=linear, coordinates=align_corners)"),
    ("Conv", 18, "y = conv2d(x, filters, padding=[[0, 2], [1, 0]], groups=2)"),
    ("ConvTranspose", 18, "y = conv_transpose2d(x, filters, dilation=2, output_padding=[1, 0])"),
    ("AveragePool", 18, "y = avgpool2d(x, 3, padding=[[0, 2], [1, 0]])"),
    ("MatMulInteger", 18, "y = matmul(bytes, bytes, dtype=i32)"),
    ("CumProd", 26, "y = cumprod(x, 2)"),
    ("Max", 18, "y = cummax(x, 2)"),
    ("Atan", 18, "y = atan2(x, w)"),
    ("Slice", 18, "y = slice(bytes, [[0, 5], [1, 6]], steps=[-2, 3])"),
    ("ScatterElements", 18, "y = scatter(x, places, 7, axis=2)"),
    ("BitCast", 26, "y = bitcast(x, i32)"),
    ("DequantizeLinear", 21, "y = dequantize(nibbles, mask, f32)"),
    ("QuantizeLinear", 21, "q = quantize(x, scales, i4, block=4)\ny = cast(q, i32)"),
    ("Cast", 21, "b = mul(x, 900)\nq = cast(b, f8e4m3, saturate=true)\ny = cast(q, f32)"),
]


def test_each_op_is_its_operator():
    for operator, opset, lines in CASES:
        print("#", operator)
        used = [line for line in INPUTS.split("\n") if line.split(" ")[0] in lines]
        assay(0, "export", graph("g.graph", *used, lines, "output y"), "--out", "m.onnx")
        model = onnx.load("m.onnx")
        onnx.checker.check_model(model, full_check=True)
        assert operator in [node.op_type for node in model.graph.node]
        assert model.opset_import[0].version == opset
        np.save("y.npy", runtime(model, {})[0])
        assay(0, "judge", "g.graph", "--got", "y=y.npy")


def test_a_mask_has_the_dtype_of_the_queries():
    lines = ["x = input(f16, [2, 4], seed=1)", "m = input(f32, [2, 2], seed=2)"]
    assay(0, "export", graph("g.graph", *lines, "y = attention(x, x, x, m)"), "--out", "m.onnx")
    model = onnx.shape_inference.infer_shapes(onnx.load("m.onnx"), strict_mode=True)
    dtypes = {value.name: value.type.tensor_type.elem_type for value in model.graph.value_info}
    (node,) = (node for node in model.graph.node if node.op_type == "Attention")
    assert {dtypes[name] for name in node.input} == {onnx.TensorProto.FLOAT}
    np.save("y.npy", runtime(model, {})[0])
    assay(0, "judge", "g.graph", "--got", "y=y.npy")


def test_what_no_operator_takes_is_unsupported():
    for dtype, line, cause in (
        ("f64", "attention(x, x, x, scale=0.1)", "in f32"),
        ("i32", "conv1d(x, x)", "no such integers"),
        ("i8", "conv_transpose1d(x, x)", "no such integers"),
    ):
        path = graph("g.graph", f"x = input({dtype}, [2, 2, 2], seed=1)", f"y = {line}")
        assert cause in assay(3, "export", path, "--out", "m.onnx")["error"]


run_tests(globals())
