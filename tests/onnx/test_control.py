"""If, Loop and Scan, which are decided and unrolled while importing."""

import numpy as np

from cli import run_tests
from onnx_models import agrees, draw, import_fails, runtime, save

X = draw(3, 4)
BRANCHES = """y = If(c) <
    then_branch = a () => (float[3, 4] z) <float k = {2.0}> {
        t = Mul(x, k) n = Not(c)
        z = If(n) <then_branch = p () => (float[3, 4] u) { u = Abs(t) },
                   else_branch = q () => (float[3, 4] u) { u = Add(t, x) }> },
    else_branch = b () => (float[3, 4] z) { z = Neg(x) }>"""
LOOP = """(float[3, 4] x) => (float[3, 4] y, float[?, 3, 4] all) { y, all = Loop(count, go, x) <
    body = b (int64 i, bool c, float[3, 4] s) => (bool more, float[3, 4] t, float[3, 4] u) {
        more = Less(i, last) f = Cast<to=1>(i) u = Mul(x, f) t = Add(s, u) }> }"""


def test_a_constant_condition_picks_its_branch():
    for condition in (True, False):
        model = save(f"(float[3, 4] x) => (float[3, 4] y) {{ {BRANCHES} }}", c=np.array(condition))
        agrees(runtime(model, {"x": X}), x=X)


def test_a_condition_on_a_fixed_axis_is_constant():
    text = f"(float[n, 4] x) => (float[] y) {{ s = Shape<start=1>(x) c = Equal(s, w) {BRANCHES} }}"
    save(text, w=np.int64([4]))
    agrees([X * 3], x=X)
    save(text.replace("start", "end"), w=np.int64([4]))
    import_fails(3, "dimension 'n'")


def test_an_unknown_condition_is_unsupported():
    save(f"(float[3, 4] x, bool c) => (float[] y) {{ {BRANCHES} }}")
    import_fails(3, "condition is not a constant")


def test_a_branch_keeps_its_names():
    save(f"(float[3, 4] x) => (float[] w) {{ {BRANCHES} w = Neg(t) }}", c=np.array(True))
    import_fails(2, "'t' is used before")


def test_a_loop_ends_by_its_count_or_its_condition():
    for count, last in ((3, 9), (9, 3)):
        model = save(LOOP, count=np.array(count), go=np.array(True), last=np.array(last))
        agrees(runtime(model, {"x": X}), x=X)


def test_a_long_loop_is_refused():
    save(LOOP, count=np.array(1 << 60), go=np.array(True), last=np.array(1 << 60))
    import_fails(3, "limit")


def test_a_scan_has_axes_and_directions():
    model = save(
        """(float[3, 4] x) => (float[3] y, float[3, 4] all) { y, all = Scan(start, x) <
        num_scan_inputs=1, scan_input_axes=[-1], scan_input_directions=[1],
        scan_output_axes=[1], scan_output_directions=[1],
        body = b (float[3] s, float[3] v) => (float[3] t, float[3] u) { t = Sub(v, s) u = Neg(t) }> }""",
        start=draw(3),
    )
    agrees(runtime(model, {"x": X}), x=X)


run_tests(globals())
