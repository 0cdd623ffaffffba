"""Einsum beside ONNX's reference evaluator."""

from pathlib import Path

import numpy as np

from cli import assay, run_tests
from onnx_models import agrees, draw, evaluator, node_agrees, node_is_judged, node_is_refused, save

EQUATIONS = [
    ("ij,jk->ik", (2, 3), (3, 4)),
    ("ij,jk", (2, 0), (0, 4)),
    ("bA", (2, 3)),
    ("->", ()),
    (",i", (), (3,)),
    ("i,j->ji", (2,), (3,)),
    ("ii", (3, 3)),
    ("ijiki->kij", (2, 3, 2, 4, 2)),
    ("...ii ->...i", (2, 3, 3)),
    ("a...b,...b", (2, 3, 1, 4), (5, 4)),
    ("i...,j...->j...i", (2,), (3, 4, 2)),
    ("bhqd,bhkd->bqhk", (2, 3, 4, 5), (2, 1, 2, 5)),
    ("ij,ij->", (2, 1), (2, 3)),
    ("ab,cd,bc,dd,e->a", (2, 3), (4, 2), (3, 4), (2, 2), (3,)),
    ("i,i,i", (3,), (3,), (3,)),
]


def operands(*shapes, dtype=np.float32):
    return {f"x{i}": (draw(*shape) * 2).astype(dtype) for i, shape in enumerate(shapes)}


def test_equations():
    for equation, *shapes in EQUATIONS:
        for dtype in (np.float32, np.int32):
            node_agrees(evaluator, "Einsum", operands(*shapes, dtype=dtype), equation=equation)


def test_a_wrong_product_is_rejected():
    for dtype in (np.float32, np.float16):
        inputs = operands((2, 3, 4), (4, 2, 5), dtype=dtype)
        node_is_judged(evaluator, "Einsum", inputs, equation="bij,jbk->kbi")


def test_a_contraction_is_a_matmul_and_keeps_its_vars():
    save('(float[b, n, 4] x) => (float[] y) { y = Einsum<equation="bid,bjd->bij">(x, x) }')
    assert assay(0, "import", "m.onnx", "--out", "m.graph")["vars"] == ["b", "n"]
    assert "matmul" in Path("m.graph").read_text()
    x = draw(2, 3, 4)
    agrees([x @ x.transpose(0, 2, 1)], "m.graph", x=x)


def test_malformed_equations_are_refused():
    for equation, cause in [
        ("ij", "one term for each"),
        ("ij,jk,k", "one term for each"),
        ("i,jk", "rank 2"),
        ("i1,jk", "not letters"),
        ("ij,jk->......", "not letters"),
        ("ij,jk->ii", "repeats a label"),
        ("ij,jk->z", "no input has"),
        ("ij,ik", "two sizes"),
        ("ii,jk", "diagonal"),
    ]:
        node_is_refused(2, cause, "Einsum", operands((2, 3), (3, 4)), equation=equation)


run_tests(globals())
