"""Slices of symbolic axes, and selection by masks and lengths."""

import numpy as np

from cli import assay, run_tests
from onnx_models import agrees, bind, draw, evaluator, node_agrees, node_is_refused, runtime, save


def import_slice(start, end, source="x"):
    text = (
        f"(float[n] x) => (float[] y) {{ twice = Concat<axis=0>(x, x) y = Slice({source}, a, b) }}"
    )
    save(text, a=np.int64([start]), b=np.int64([end]))
    assert assay(0, "import", "m.onnx", "--out", "m.graph")["vars"] == ["n"]


def test_a_bound_past_every_binding_is_clamped():
    x = draw(7)
    for start, end in (
        (0, 99999),
        (1, 5000),
        (-5000, -1),
        (5000, 6000),
        (0, -5000),
        (0, 1),
        (-1, 5000),
    ):
        import_slice(start, end)
        agrees([x[start:end]], "m.graph", x=x)
    import_slice(1, 9000, "twice")
    agrees([np.tile(x, 2)[1:]], "m.graph", x=x)


def test_a_truncation_limits_its_var():
    for start, end in ((0, 8), (-8, 1 << 40)):
        import_slice(start, end)
        for x in (draw(3), draw(8)):
            agrees([x], "m.graph", x=x)
        x = draw(9)
        assay(2, "run", "m.graph", *bind(x=x))
        agrees([x[start:end]], x=x)


def test_constant_masks():
    for mask in (np.array([False, True, True]), np.zeros(2, bool)):
        for attributes in ({}, {"axis": -1}):
            node_agrees(evaluator, "Compress", {"x": draw(2, 4), "mask": mask}, **attributes)
    for x in (np.maximum(draw(2, 3, 4), 0), np.zeros((2, 2), np.float32)):
        node_agrees(evaluator, "NonZero", {"x": x})
    inputs = {"x": draw(2), "mask": np.ones(3, bool)}
    node_is_refused(3, "contents of 'mask'", "Compress", inputs)
    node_is_refused(2, "past the end", "Compress", inputs, constants=["mask"])


def test_sequences_are_reversed_up_to_their_lengths():
    for time, shape in enumerate([(4, 3, 2), (3, 4, 2)]):
        inputs = {"x": draw(*shape), "lengths": np.int64([4, 1, 3])}
        node_agrees(runtime, "ReverseSequence", inputs, time_axis=time, batch_axis=1 - time)


run_tests(globals())
