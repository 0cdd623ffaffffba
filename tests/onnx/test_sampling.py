"""GridSample and RoiAlign beside ONNX's reference evaluator and ONNX Runtime."""

from itertools import product

import numpy as np

from cli import assay, run_tests
from onnx_models import (
    draw,
    evaluator,
    node_agrees,
    node_is_judged,
    node_is_refused,
    runtime,
    save_node,
)

MODES, PADDINGS = ("linear", "nearest", "cubic"), ("zeros", "border", "reflection")
BINS = {"output_height": 2, "output_width": 3}


def image_and_grid():
    return {"x": draw(2, 2, 4, 5), "grid": draw(2, 3, 4, 2) * np.float32([0.7, 1.9])}


def image_and_regions():
    regions = np.float32([[0, 0, 13, 9], [2.5, 1, 3, 1.4], [-6, 3, 22, 17], [4, 4, 4, 4]])
    return {"x": draw(2, 3, 6, 8), "regions": regions, "images": np.int64([1, 0, 1, 0])}


def test_every_mode_of_a_grid():
    for mode, padding, aligns in product(MODES, PADDINGS, (0, 1)):
        # The evaluator alone moves a cubic sample to the border before it picks the taps.
        other = runtime if (mode, padding) == ("cubic", "border") else evaluator
        node_agrees(
            other,
            "GridSample",
            image_and_grid(),
            mode=mode,
            padding_mode=padding,
            align_corners=aligns,
        )


def test_grids_of_other_ranks():
    for mode, inputs in product(
        MODES,
        [
            {"x": draw(2, 3, 5), "grid": draw(2, 6, 1)},
            {"x": draw(1, 2, 3, 1, 4), "grid": draw(1, 2, 2, 3, 3)},
        ],
    ):
        node_agrees(evaluator, "GridSample", inputs, mode=mode, padding_mode="reflection")


def test_nearest_takes_the_even_pixel_in_a_tie():
    inputs = {"x": draw(1, 1, 4), "grid": np.float32([[[-1], [-0.5], [0], [0.5], [1]]])}
    node_agrees(evaluator, "GridSample", inputs, mode="nearest")


def test_every_mode_of_regions():
    for mode, ratio, coordinates in product(
        ("avg", "max"), (0, 2), ("half_pixel", "output_half_pixel")
    ):
        node_agrees(
            evaluator,
            "RoiAlign",
            image_and_regions(),
            mode=mode,
            sampling_ratio=ratio,
            coordinate_transformation_mode=coordinates,
            spatial_scale=0.5,
            **BINS,
        )
    node_agrees(runtime, "RoiAlign", image_and_regions(), opset=10, **BINS)


def test_a_wrong_sample_is_rejected():
    for mode, padding, aligns in product(MODES, PADDINGS, (0, 1)):
        inputs = {"x": np.maximum(draw(2, 2, 9, 30), 0), "grid": draw(2, 20, 20, 2) * 0.6}
        options = {"mode": mode, "padding_mode": padding, "align_corners": aligns}
        node_is_judged(runtime, "GridSample", inputs, **options)
    node_is_judged(runtime, "RoiAlign", image_and_regions(), sampling_ratio=2, **BINS)


def test_seeded_coordinates_leave_nothing_unspecified():
    for op, inputs, attributes in [
        ("GridSample", image_and_grid(), {}),
        ("RoiAlign", image_and_regions(), {"sampling_ratio": 2}),
    ]:
        save_node(op, inputs, **attributes)
        assert assay(0, "check", "m.onnx", "--backend", "interp")["unspecified"] == 0


def test_misfits_are_refused():
    node_is_refused(2, "does not fit", "GridSample", image_and_grid() | {"grid": draw(2, 3, 4, 3)})
    node_is_refused(2, "another batch", "GridSample", image_and_grid() | {"grid": draw(1, 3, 4, 2)})
    node_is_refused(3, "sampling_ratio", "RoiAlign", image_and_regions())
    node_is_refused(3, "limit", "RoiAlign", image_and_regions(), sampling_ratio=1 << 30)
    node_is_refused(2, "empty", "RoiAlign", image_and_regions(), output_height=0)


run_tests(globals())
