"""Resize and Upsample beside ONNX's reference evaluator, and ONNX Runtime for early opsets."""

from itertools import product

import numpy as np

from cli import assay, run_tests
from onnx_models import (
    agrees,
    draw,
    evaluator,
    node_agrees,
    node_is_judged,
    node_is_refused,
    runtime,
    save,
)

MODES = ("nearest", "linear", "cubic")
COORDINATES = (
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
)
FIXED = {"constants": ("roi", "scales", "sizes")}


def inputs(roi=None, scales=None, sizes=None, dtype=np.float32):
    return {
        "x": draw(1, 2, 5, 8, dtype=dtype),
        "roi": roi and np.float32(roi),
        "scales": scales and np.float32(scales),
        "sizes": sizes and np.int64(sizes),
    }


def compare(given, **attributes):
    node_agrees(evaluator, "Resize", given, **FIXED, **attributes)


def test_every_mode_with_every_coordinate_mode():
    for mode, coordinates in product(MODES, COORDINATES):
        for given in (inputs(scales=[1, 1, 1.7, 0.6]), inputs(sizes=[1, 2, 1, 13])):
            compare(given, mode=mode, coordinate_transformation_mode=coordinates)


def test_ties_of_nearest():
    for rounding in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"):
        for coordinates in ("half_pixel", "asymmetric"):
            given = inputs(scales=[1, 1, 2, 0.5], dtype=np.int8)
            compare(given, nearest_mode=rounding, coordinate_transformation_mode=coordinates)


def test_filters():
    for mode, antialias, exclude in product(MODES[1:], (0, 1), (0, 1)):
        given = inputs(scales=[1, 1, 1.5, 0.3])
        compare(given, mode=mode, antialias=antialias, exclude_outside=exclude, cubic_coeff_a=-0.5)


def test_axes_and_aspect_ratios():
    for policy in ("stretch", "not_larger", "not_smaller"):
        compare(inputs(sizes=[7, 9]), mode="linear", axes=[-1, 2], keep_aspect_ratio_policy=policy)


def test_cropping():
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    for mode, target in product(MODES, ({"sizes": [4, 8]}, {"sizes": [1, 3]}, {"scales": [2, 1]})):
        compare(inputs(roi=[0.3, -0.2, 1.2, 0.9], **target), mode=mode, axes=[2, 3], **crop)


def test_early_opsets():
    x = draw(1, 2, 5, 8)
    for mode in MODES[:2]:
        node_agrees(runtime, "Upsample", {"x": x}, opset=7, mode=mode, scales=[1.0, 1.0, 2.0, 1.5])
        for op, opset, scale in (("Upsample", 9, 1.5), ("Resize", 10, 0.6)):
            given = {"x": x, "scales": np.float32([1, 1, 2, scale])}
            node_agrees(runtime, op, given, opset=opset, mode=mode, **FIXED)
    given = inputs(sizes=[1, 2, 3, 5]) | {"roi": np.float32([]), "scales": np.float32([])}
    node_agrees(
        runtime,
        "Resize",
        given,
        opset=11,
        coordinate_transformation_mode="tf_half_pixel_for_nn",
        **FIXED,
    )


def test_a_wrong_pixel_is_rejected():
    # At these scales the weights are exact, though the evaluator computes the cubic ones in f32.
    for mode, dtype in product(MODES, (np.float32, np.float16)):
        node_is_judged(
            evaluator, "Resize", inputs(scales=[1, 1, 2, 0.5], dtype=dtype), mode=mode, **FIXED
        )


def test_an_axis_that_keeps_its_size_may_be_symbolic():
    save(
        "(float[n, 3] x) => (float[] y) { b = Shape<end=1>(x) s = Concat<axis=0>(b, w) y = Resize(x, , , s) }",
        w=np.int64([6]),
    )
    assert assay(0, "import", "m.onnx", "--out", "m.graph")["vars"] == ["n"]
    x = draw(4, 3)
    agrees([x.repeat(2, 1)], "m.graph", x=x)


def test_misfits_are_refused():
    corners = {"opset": 13, "coordinate_transformation_mode": "align_corners"}
    for status, cause, given, attributes in [
        (2, "either scales or sizes", inputs(), {}),
        (2, "2 scales for 4 axes", inputs(scales=[2, 2]), {}),
        (2, "not positive", inputs(scales=[1, 1, 1, np.nan]), {}),
        (2, "too long", inputs(scales=[1, 1, 1, np.inf]), {}),
        (2, "twice", inputs(sizes=[2, 2]), {"axes": [3, -1]}),
        (3, "limit", inputs(sizes=[1, 2, 5, 1 << 24]), {}),
        (3, "integers", inputs(sizes=[1, 2, 5, 9], dtype=np.int8), {"mode": "linear"}),
        (3, "ambiguous", inputs(scales=[1, 1, 0.5, 1]), corners),
    ]:
        node_is_refused(status, cause, "Resize", given, **FIXED, **attributes)


def test_the_rounding_of_a_real_kernels_coordinates_is_admitted():
    # Zeros beside other values show a coordinate that falls just short of a whole number.
    x = np.maximum(draw(1, 1, 6, 210), 0)
    places = [
        "half_pixel",
        "half_pixel_symmetric",
        "pytorch_half_pixel",
        "align_corners",
        "asymmetric",
    ]
    targets = [{"scales": np.float32([1, 1, 1.7, 0.6])}, {"sizes": np.int64([1, 1, 14, 90])}]
    variants = [{}, {"antialias": 1}, {"exclude_outside": 1, "cubic_coeff_a": -0.5}]
    for mode, place, target, more in product(("linear", "cubic"), places, targets, variants):
        if mode == "linear" and "exclude_outside" in more:
            continue
        inputs = {"x": x, "roi": None, "scales": None} | target
        options = {"mode": mode, "coordinate_transformation_mode": place, **more}
        node_is_judged(runtime, "Resize", inputs, constants=tuple(target), **options)


run_tests(globals())
