"""Storage dtypes, quantisation and integer products, beside ONNX's reference evaluator."""

from itertools import product
from pathlib import Path

import ml_dtypes as ml
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from cli import assay, run_tests
from onnx_models import (
    RANDOM,
    agrees,
    draw,
    evaluator,
    node_agrees,
    node_is_judged,
    runtime,
    save,
)

STORAGE = [ml.float8_e4m3fn, ml.float8_e5m2, ml.float4_e2m1fn, ml.int4, ml.uint4]


def number_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def whole(dtype, *shape):
    return RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)


def test_every_way_to_store_a_tensor():
    values = np.array([1, 2, 0.5, 4, 1])  # an odd count leaves half a byte over
    for dtype, way in product([*STORAGE, ml.float8_e8m0fnu], ("raw", "listed", "external")):
        stored = values.astype(dtype)
        model = save("() => (float[5] y) { y = Cast<to=1>(w) }", 24)
        listed = helper.make_tensor("w", number_of(dtype), [5], stored.astype(np.float32))
        model.graph.initializer.append(
            listed if way == "listed" else numpy_helper.from_array(stored, "w")
        )
        onnx.save(model, "m.onnx", save_as_external_data=way == "external", size_threshold=0)
        agrees([stored.astype(float)])


def cast_agrees(x, want, attributes):
    save(f"(float[n] x) => (float[n] y) {{ t = Cast<{attributes}>(x) y = Cast<to=1>(t) }}", 24)
    agrees([np.array(want)], x=np.float32(x))


def test_a_cast_saturates_unless_it_is_told_not_to():
    x, nan, inf = [1.1, -1e6, np.inf, np.nan], np.nan, np.inf
    cast_agrees(x, [1.125, -448, 448, nan], f"to={TensorProto.FLOAT8E4M3FN}")
    cast_agrees(x, [1.125, nan, nan, nan], f"to={TensorProto.FLOAT8E4M3FN}, saturate=0")
    cast_agrees(x, [1, -57344, 57344, nan], f"to={TensorProto.FLOAT8E5M2}")
    cast_agrees(x, [1, -inf, inf, nan], f"to={TensorProto.FLOAT8E5M2}, saturate=0")
    cast_agrees(x, [1.099609375, -inf, inf, nan], f"to={TensorProto.FLOAT16}")


def test_a_scale_rounds_in_its_direction():
    x, to, top = [1, 1.2, 1.5, 3.9, 2e38], f"to={TensorProto.FLOAT8E8M0}", 2.0**127
    cast_agrees(x, [1, 2, 2, 4, top], to)
    cast_agrees(x, [1, 1, 1, 2, top], f'{to}, round_mode="down"')
    cast_agrees(x, [1, 1, 2, 4, top], f'{to}, round_mode="nearest"')
    cast_agrees(x, [1, 1, 2, 4, np.nan], f'{to}, round_mode="nearest", saturate=0')


def test_every_granularity_and_dtype():
    layouts = [((), ""), ((7,), "<axis=1>"), ((2, 3), "<axis=-1, block_size=3>")]
    for dtype, (shape, layout) in product([*STORAGE, np.int8, np.uint16], layouts):
        is_float = "float" in np.dtype(dtype).name
        model = save(
            f"""(float[2, 7] x) => (float[2, 7] y) {{
                q = QuantizeLinear{layout}(x, s, z) y = DequantizeLinear{layout}(q, s, z) }}""",
            23,
            s=np.asarray(abs(draw(*shape)) / 4 + 0.1, np.float32),
            z=np.full(shape, 0 if is_float else 3).astype(dtype),
        )
        x = draw(2, 7) * 3
        agrees(evaluator(model, {"x": x}), x=x)
    assay(0, "import", "m.onnx", "--out", "m.graph")
    assert Path("m.graph").read_text().count("block=3") == 2


def test_quantising_without_saturation_or_in_a_narrow_precision():
    text = "(float[n] x) => (float[] y) {{ q = QuantizeLinear<{}>(x, s) y = Cast<to=1>(q) }}"
    save(text.format("output_dtype=17, saturate=0"), 23, s=np.float32(0.5))
    agrees([np.array([2, np.nan])], x=np.float32([1, 300]))
    save(text.format("output_dtype=5, precision=10"), 23, s=np.float32(1))
    agrees([np.array([2048, 4100])], x=np.float32([2049, 4099]))


def test_dynamic_quantisation():
    for x in (draw(5, 7), abs(draw(9)), np.zeros(3, np.float32)):
        node_agrees(runtime, "DynamicQuantizeLinear", {"x": x}, outputs=3)


def test_integer_products_and_convolutions():
    a, b = whole(np.uint8, 2, 3, 9), whole(np.int8, 9, 4)
    node_agrees(evaluator, "MatMulInteger", {"a": a, "b": b})
    zeros = {"a_zero": whole(np.uint8, 1), "b_zero": whole(np.int8, 4)}
    node_agrees(evaluator, "MatMulInteger", {"a": a, "b": b, **zeros})
    inputs = {"x": a, "w": whole(np.uint8, 4, 3, 2), "x_zero": np.array(7, np.uint8)}
    node_agrees(runtime, "ConvInteger", inputs, pads=[1, 2], strides=[2])


def test_requantised_results_are_judged():
    def operand(name, values, *shape):
        scale = np.asarray(abs(draw(*shape)) / 100 + 0.01, np.float32)
        return {name: values, f"{name}_scale": scale, f"{name}_zero": np.full(shape, 120, np.uint8)}

    result = {"y_scale": np.array(0.2, np.float32), "y_zero": np.array(128, np.uint8)}
    inputs = operand("a", whole(np.uint8, 6, 9)) | operand("b", whole(np.uint8, 9, 4), 4) | result
    node_is_judged(runtime, "QLinearMatMul", inputs)
    inputs = operand("x", whole(np.uint8, 1, 2, 5, 5)) | operand(
        "w", whole(np.uint8, 3, 2, 2, 2), 3
    )
    inputs |= result | {"bias": np.int32([5000, -7000, 0])}
    node_is_judged(runtime, "QLinearConv", inputs, pads=[1, 0, 0, 1])


run_tests(globals())
