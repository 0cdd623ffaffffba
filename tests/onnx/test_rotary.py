"""RotaryEmbedding beside ONNX's reference evaluator."""

from itertools import product

import numpy as np

from cli import assay, run_tests
from onnx_models import draw, evaluator, node_agrees, node_is_judged, node_is_refused, save_node

OP = "RotaryEmbedding"


def inputs(shape=(2, 3, 5, 8), pairs=4, has_ids=True):
    cache = (7, pairs) if has_ids else (2, 5, pairs)
    ids = np.int64([[0, 6, 2, 2, 1], [5, 4, 3, 0, 1]]) if has_ids else None
    return {"x": draw(*shape), "cos": draw(*cache), "sin": draw(*cache), "ids": ids}


def test_every_layout():
    for shape, rotated, interleaved, has_ids in product(
        [(2, 3, 5, 8), (2, 5, 24)], (0, 6), (0, 1), (False, True)
    ):
        given = inputs(shape, rotated // 2 or 4, has_ids)
        node_agrees(
            evaluator,
            OP,
            given,
            opset=23,
            num_heads=3,
            rotary_embedding_dim=rotated,
            interleaved=interleaved,
        )


def test_a_wrong_rotation_is_rejected():
    node_is_judged(evaluator, OP, inputs(), opset=23)


def test_seeded_positions_are_in_range():
    save_node(OP, inputs(), opset=23)
    assert assay(0, "check", "m.onnx", "--backend", "interp")["unspecified"] == 0


def test_misfits_are_refused():
    node_is_refused(2, "num_heads", OP, inputs((2, 5, 24)), opset=23)
    node_is_refused(2, "one angle", OP, inputs(pairs=1), opset=23)
    node_is_refused(2, "odd", OP, inputs(), opset=23, rotary_embedding_dim=3)


run_tests(globals())
