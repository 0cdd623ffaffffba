"""Convolutions and pools of every rank, beside ONNX Runtime."""

from itertools import product
from pathlib import Path

from cli import assay, run_tests
from onnx_models import draw, node_agrees, node_is_judged, runtime, save

RANKS = (1, 2, 3)


def image(rank):
    return draw(2, 4, *(6, 5, 4)[:rank])


def paddings(rank):
    explicit = {"pads": [*(1, 0, 2)[:rank], *(0, 2, 1)[:rank]]}
    return [explicit, {"auto_pad": "SAME_UPPER"}, {"auto_pad": "SAME_LOWER"}]


def imported():
    assay(0, "import", "m.onnx", "--out", "m.graph")
    return Path("m.graph").read_text()


def test_convolutions():
    for rank, op in product(RANKS, ("Conv", "ConvTranspose")):
        for padding in paddings(rank):
            inputs = {"x": image(rank), "w": draw(4, 2, *[3] * rank), "b": draw(4)}
            node_is_judged(runtime, op, inputs, group=2, strides=(2, 1, 2)[:rank], **padding)
        assert f"{'conv' if op == 'Conv' else 'conv_transpose'}{rank}d(" in imported()


def test_the_size_of_a_transposed_convolution():
    inputs = {"x": image(2), "w": draw(4, 3, 3, 2)}
    for options in (
        {"output_padding": [1, 2], "dilations": [2, 1]},
        {"output_padding": [1, 0], "pads": [0, 1, 2, 0]},
        {"output_shape": [14, 15]},
        {"output_shape": [10, 13]},
    ):
        node_agrees(runtime, "ConvTranspose", inputs, strides=[2, 3], **options)


def test_pools():
    for rank, op, ceil in product(RANKS, ("MaxPool", "AveragePool", "LpPool"), (0, 1)):
        window = {"kernel_shape": [3] * rank, "strides": [2] * rank, **paddings(rank)[0]}
        node_is_judged(runtime, op, {"x": image(rank)}, ceil_mode=ceil, **window)
        assert op == "LpPool" or f"pool{rank}d(" in imported()
        if op == "AveragePool":
            window |= {"count_include_pad": 1, "ceil_mode": ceil}
            node_is_judged(runtime, op, {"x": image(rank)}, **window)
            node_is_judged(runtime, op, {"x": image(rank)}, dilations=(2, 1, 1)[:rank], **window)


def test_the_places_of_maxima():
    for rank, order in product(RANKS, (0, 1)):
        window = {"kernel_shape": [3] * rank, "strides": [2] * rank, **paddings(rank)[0]}
        ties = {"x": image(rank).round()}
        node_agrees(runtime, "MaxPool", ties, outputs=2, storage_order=order, **window)


def test_a_formula_keeps_its_vars():
    save(
        """(float[2, 4, h] x) => (float[] y) {
           c = Conv<pads=[1, 0]>(x, w, b) t = ConvTranspose(c, w, b)
           Conv_0 = Neg(t) y = InstanceNormalization(Conv_0, b, b) }""",
        w=draw(4, 4, 2),
        b=draw(4),
    )
    assert imported().count("fused=true") == 3
    assay(0, "check", "m.graph", "--var", "h=7", "--backend", "ref,cpu-quick")


run_tests(globals())
