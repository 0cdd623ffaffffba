"""Deep graphs, judged piece by piece through a port and by `judge`."""

import numpy as np

import models
from cli import assay, graph, run_tests, simulated_port


def check(status, kind):
    return assay(status, "check", "g.graph", "--backend", simulated_port(kind))["cases"][0]


def failure_of(kind):
    return check(1, kind)["failures"][0]


def test_a_wrong_layer_of_a_perceptron_is_named():
    graph("g.graph", *models.perceptron(12, 128))
    assert check(0, "right")["resolution"] < 1e-3
    for kind, name in (("off-matmul:7", "dense7.product"), ("off-relu:10", "relu10")):
        failure = failure_of(kind)
        assert (failure["check"], failure["first_wrong"]) == ("restart", name), failure
        assert "fused" not in failure["detail"]


def test_a_wrong_op_is_named_where_all_before_it_may_have_been_recomputed():
    steps = [(f"t{i} = mul(x{i}, 64)", f"x{i + 1} = sin(t{i})") for i in range(12)]
    graph("g.graph", "x0 = input(f32, [64], seed=1)", *sum(steps, ()), "y = neg(x12)")
    failure = failure_of("neg-copies")
    assert failure["first_wrong"] == "y" and "runs alone" in failure["detail"], failure


def test_a_wrong_layer_is_named_where_the_sums_are_short_enough_to_be_recomputed():
    graph("g.graph", *models.perceptron(12, 32))
    assert failure_of("off-relu:10")["first_wrong"] == "relu10"


def test_an_error_that_needs_two_ops_fused_is_named():
    graph("g.graph", *models.transformer(4, 64, tokens=8))
    assert check(0, "right")["resolution"] < 1e-3
    for kind, first, second in (
        ("fused-matmul:22", "up3.product", "up3"),
        ("fused-gelu:2", "gelu2", "down2.product"),
    ):
        failure = failure_of(kind)
        assert failure["first_wrong"] == second, failure
        assert "only when fused with" in failure["detail"] and first in failure["detail"], failure


def test_right_pieces_do_not_vouch_for_an_uncut_run_that_gives_something_else():
    graph("g.graph", *models.perceptron(12, 128))
    assert "the uncut run gives other values" in check(3, "doubles-uncut")["message"]


def test_a_wrong_neg_or_view_after_six_layers_is_named():
    lines = ["flipped = neg(relu5)", "turned = permute(flipped, [1, 0])", "y = tanh(turned)"]
    graph("g.graph", *models.perceptron(6, 256), *lines)
    assert failure_of("neg-copies")["first_wrong"] == "flipped"
    assert failure_of("permute-flips")["first_wrong"] == "turned"


def test_a_shown_value_need_not_be_the_one_that_was_used():
    lines = [*models.inputs("f32", a=(512,), b=(512,)), "p = mul(a, b)", "c = neg(p)"]
    graph("g.graph", *lines, "residue = mulacc(a, b, c)", "y = div(residue, 4)")
    assert check(3, "recomputes")["failures"] == []
    graph("g.graph", *models.perceptron(6, 64, "f16"))
    assert check(0, "stays-wide")["failures"] == []


def judge(status, **values):
    for name, value in values.items():
        np.save(name, value)
    return assay(status, "judge", "g.graph", "--got", *(f"{name}={name}.npy" for name in values))


def test_judge_restarts_even_where_the_whole_would_pass():
    draw = np.random.default_rng(1).standard_normal
    x, v, w = (draw((64, 64), np.float32) for _ in range(3))
    for name, value in (("x", x), ("v", v), ("w", w)):
        np.save(name, value)
    inputs = (f'{name} = input(f32, [64, 64], file="{name}.npy")' for name in "xvw")
    graph("g.graph", *inputs, "h = matmul(x, v)", "y = matmul(h, w)")
    h = x @ v
    off = h @ w + np.float32(2e-5) * (abs(h) @ abs(w)) / 4
    judge(0, y=off)
    assert judge(1, h=h, y=off)["first_wrong"] == "y"
    assert judge(0, h=h, y=h @ w)["resolution"] < judge(0, y=h @ w)["resolution"] / 4


def test_judge_allows_for_a_recomputed_operand():
    a, b = np.random.default_rng(2).uniform(1, 2, (2, 256)).astype(np.float32)
    for name, value in (("a", a), ("b", b)):
        np.save(name, value)
    inputs = (f'{name} = input(f32, [256], file="{name}.npy")' for name in "ab")
    graph("g.graph", *inputs, "s = mulacc(a, b, a)", "y = neg(s)")
    fused = (a.astype(np.float64) * b + a).astype(np.float32)
    assert (fused != a * b + a).any()
    judge(0, s=a * b + a, y=-fused)
    judge(1, s=a * b + a, y=-fused * np.float32(1.00001))


run_tests(globals())
