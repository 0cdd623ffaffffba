"""What opsets 27 to 29 changed, beside ONNX's reference evaluator."""

from itertools import product

import numpy as np
import onnx

from cli import assay, run_tests
from onnx_models import (
    agrees,
    draw,
    evaluator,
    node_agrees,
    node_is_judged,
    node_is_refused,
    save_node,
)


def compare(op, inputs, **attributes):
    node_agrees(evaluator, op, inputs, opset=29, **attributes)


def test_the_newest_opset_of_the_pinned_onnx_is_read():
    node_agrees(evaluator, "Relu", {"x": draw(3)}, opset=onnx.defs.onnx_opset_version())


def test_a_range_of_halves_is_computed_in_its_stash_type():
    inputs = {name: np.array(v, np.float16) for name, v in {"a": 0.3, "b": 90, "c": 0.7}.items()}
    compare("Range", inputs)
    compare("Range", inputs, stash_type=1)


def test_a_shift_past_the_width_leaves_the_sign():
    for direction, dtype in product(("LEFT", "RIGHT"), (np.int8, np.uint8, np.int32)):
        x, count = np.array([[-77], [77]]), np.array([0, 3, 7, 8, 31, 32, 100, -1])
        compare("BitShift", {"x": x.astype(dtype), "n": count.astype(dtype)}, direction=direction)
        assert assay(0, "check", "m.onnx", "--backend", "interp")["unspecified"] == 0


def test_space_to_depth_has_modes():
    for mode in ("DCR", "CRD"):
        compare("SpaceToDepth", {"x": draw(2, 3, 4, 6)}, blocksize=2, mode=mode)


def test_gemm_takes_any_rank():
    for shape, turns in (((3,), 0), ((3,), 1), ((2, 5, 3), 0), ((2, 2, 3, 5), 1)):
        inputs = {"a": draw(*shape), "b": draw(4, 3), "c": draw(4)}
        compare("Gemm", inputs, transA=turns, transB=1, alpha=0.5)
    node_is_refused(2, "not matrices", "Gemm", inputs, opset=28)


def test_scatters_reduce():
    for reduction, dtype in product(("add", "mul", "max", "min", "mean"), (np.float32, np.int8)):
        x, u = (draw(2, 3) * 50).astype(dtype), (draw(4, 2, 3) * 50).astype(dtype)
        with np.errstate(over="ignore"):
            for op, indices, updates in [
                ("ScatterElements", np.int32([[0, -1, 0], [1, 1, 1]]), u[0]),
                ("ScatterND", np.int32([[1], [-1], [1], [1]]), u[:, 0]),
                ("ScatterND", np.zeros((4, 0), np.int64), u),
            ]:
                compare(op, {"x": x, "i": indices, "u": updates}, reduction=reduction)


def test_more_dtypes():
    compare("GatherND", {"x": draw(3, 4), "i": np.int32([[2, -1], [0, 1]])})
    compare("Celu", {"x": draw(9, dtype=np.float64)}, alpha=0.5)
    compare("ReduceLogSum", {"x": abs(draw(3, 4))})
    compare("OneHot", {"i": np.int64([1, -1, 5]), "n": np.array(3), "v": draw(2)})
    compare("Mod", {"a": np.int32([-7, 7]), "b": np.int32([3, -3])})


def test_mean_variance_normalisation_has_an_epsilon_and_all_axes():
    x = draw(2, 3, 4, 2)
    compare("MeanVarianceNormalization", {"x": x}, epsilon=0.5)
    model, _ = save_node("MeanVarianceNormalization", {"x": x}, opset=29)
    model.graph.node[0].attribute.add(name="axes", type=onnx.AttributeProto.INTS)
    onnx.save(model, "m.onnx")
    agrees([(x - x.mean()) / x.std()], x=x)


def test_gated_activations():
    inputs = {"a": draw(3, 4), "b": draw(3, 4)}
    compare("Swish", {"x": draw(5)}, alpha=0.5)
    compare("SwiGLU", inputs, alpha=1.5)
    for approximate in ("none", "tanh"):
        compare("GeGLU", inputs, approximate=approximate)
    node_is_judged(evaluator, "SwiGLU", inputs, opset=29)
    node_is_refused(2, "differ in shape", "SwiGLU", inputs | {"b": draw(4)}, opset=29)


def test_the_hamming_window_has_new_coefficients():
    for opset, attributes in ((17, {}), (29, {}), (29, {"alpha": 0.6, "beta": 0.3, "periodic": 0})):
        node_agrees(evaluator, "HammingWindow", {"n": np.array(9)}, opset=opset, **attributes)


def test_other_new_operators_are_refused_by_name():
    for op in ("LinearAttention", "CausalConvWithState", "GroupedMatMul", "LogCumSumExp", "Pack"):
        node_is_refused(3, f"operator {op} ", op, {"x": draw(2)}, opset=29)


run_tests(globals())
