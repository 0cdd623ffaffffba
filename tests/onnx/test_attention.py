"""Attention beside ONNX's reference evaluator and ONNX Runtime."""

from itertools import product
from pathlib import Path

import numpy as np

from cli import assay, run_tests
from onnx_models import (
    draw,
    evaluator,
    node_agrees,
    node_is_judged,
    node_is_refused,
    runtime,
    save,
    save_node,
)


def heads(**more):
    """Four heads of three queries share two heads of five keys."""
    names = ("q", "k", "v", "mask", "past_k", "past_v", "lengths")
    given = {"q": draw(2, 4, 3, 8), "k": draw(2, 2, 5, 8), "v": draw(2, 2, 5, 6), **more}
    return {name: given.get(name) for name in names[: max(map(names.index, given)) + 1]}


def past():
    return {"past_k": draw(2, 2, 4, 8), "past_v": draw(2, 2, 4, 6)}


def test_masks_and_caches():
    masks = [None, draw(3, 9) > 0, draw(2, 1, 3, 9), draw(4, 3, 7)]
    for mask, causal, stage in product(masks, (0, 1), range(1, 4)):
        options = {"is_causal": causal, "qk_matmul_output_mode": stage, "softcap": 1.5}
        node_agrees(
            evaluator, "Attention", heads(mask=mask, **past()), opset=24, outputs=4, **options
        )


def test_the_raw_scores_are_scaled():
    node_agrees(evaluator, "Attention", heads(**past()), opset=23, outputs=4, scale=0.7)


def test_lengths_and_windows():
    for more, causal, left in product([{}, past(), {"lengths": np.int64([2, 5])}], (0, 1), (-1, 1)):
        window = {"left_window_size": left, "right_window_size": 0 if causal else 1}
        node_agrees(evaluator, "Attention", heads(**more), opset=25, is_causal=causal, **window)


def test_heads_side_by_side():
    inputs = {"q": draw(2, 3, 32), "k": draw(2, 5, 16), "v": draw(2, 5, 12)}
    node_agrees(evaluator, "Attention", inputs, opset=23, q_num_heads=4, kv_num_heads=2)
    node_is_refused(2, "q_num_heads", "Attention", inputs, opset=23)


def test_a_query_with_no_key_gives_zeros():
    mask = np.array([[0, 1, 1, 1, 1], [0] * 5, [1] * 5], bool)
    for form in (mask, np.where(mask, 0, -np.inf).astype(np.float32)):
        node_agrees(evaluator, "Attention", heads(mask=form), opset=23, is_causal=1)


def test_a_real_kernel_is_admitted():
    for options in ({}, {"is_causal": 1}, {"softcap": 2.0, "scale": 0.5}):
        node_is_judged(runtime, "Attention", heads(mask=draw(3, 5)), opset=23, **options)


def test_it_is_one_op_and_keeps_its_vars():
    save_node("Attention", heads(), 23, is_causal=1)
    assert assay(0, "import", "m.onnx", "--out", "m.graph")["statements"] == 4
    assert "causal=true" in Path("m.graph").read_text()
    save(
        """(float[b, n, 8] x, float[b, 2, m, 4] past) => (float[] y, float[] k, float[] v) {
           y, k, v = Attention<q_num_heads=2, kv_num_heads=2, is_causal=1>(x, x, x, , past, past) }""",
        23,
    )
    assert assay(0, "import", "m.onnx", "--out", "m.graph")["vars"] == ["b", "n", "m"]
    sizes = ["--var", "b=2", "--var", "n=3", "--var", "m=4"]
    assay(0, "check", "m.graph", *sizes, "--backend", "ref,cpu-quick")


run_tests(globals())
