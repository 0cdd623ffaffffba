"""Operators at the edges of their definitions: narrow floats, NaNs, ties and small inputs."""

import numpy as np
from onnx.reference import ReferenceEvaluator

from cli import assay, refuses, run_tests
from onnx_models import agrees, bind, save

NAN, INF = np.nan, np.inf
HALVES = np.random.default_rng(2).normal(0, 3, (2, 4, 125)).astype(np.float16)

# Each with a factor for its input, which makes a square, a sum or an exponential overflow f16.
FORMULAS = [
    ("Mean(x, x, x, x)", 3000),
    ("LogSoftmax(x)", 200),
    ("InstanceNormalization(x, w, w)", 200),
    ("MeanVarianceNormalization<axes=[2]>(x)", 200),
    ("LpNormalization(x)", 200),
    ("ReduceL2(x)", 200),
    ("ReduceLogSumExp(x)", 200),
]


def judged(status, want, x):
    np.save("want.npy", want.astype(x.dtype))
    assay(status, "judge", "m.onnx", *bind(x=x), "--got", "y=want.npy")


def test_a_formula_of_halves_admits_the_rounded_result_and_not_a_fifth_more():
    for formula, factor in FORMULAS:
        x, w = HALVES * np.float16(factor), np.array([1, 2, 0.5, -1])
        text = "({0}[2, 4, 125] x) => ({0}[] y) {{ y = {1} }}"
        exact = ReferenceEvaluator(save(text.format("double", formula), 22, w=w))
        (want,) = exact.run(None, {"x": x.astype(float)})
        save(text.format("float16", formula), 22, w=w.astype(np.float16))
        print("#", formula)
        with np.errstate(over="ignore"):
            judged(0, want, x)
            judged(1, want * 1.2, x)


def test_softplus_keeps_its_tail():
    for name, dtype in (("float", np.float32), ("double", np.float64)):
        save(f"({name}[n] x) => ({name}[n] y) {{ y = Softplus(x) }}")
        x = np.append(HALVES, [-20, -80, 100, 0, -INF, INF]).astype(dtype)
        want = np.logaddexp(x.astype(np.longdouble), 0)
        judged(0, want, x)
        got = assay(0, "run", "m.onnx", *bind(x=x))["outputs"][0]["values"]
        np.testing.assert_allclose(np.array(got, dtype), want.astype(dtype), np.finfo(dtype).eps)


def test_statistics_in_f32_are_not_cut_to_f16():
    one = np.ones(1, np.float32)
    save(
        "(float16[1, 1, 2] x) => (float16[1, 1, 2] y) { y = BatchNormalization(x, s, z, z, v) }",
        s=one,
        z=one * 0,
        v=one * 1e5,
    )
    x = np.array([[[100, 600]]], np.float16)
    judged(0, x.astype(float) / np.sqrt(1e5), x)


def test_a_beta_of_zero_ignores_the_addend():
    save(
        "(float[1, 2] a, float[2, 1] b, float[1] c) => (float[] y) { y = Gemm<beta=0.0>(a, b, c) }"
    )
    agrees(
        [np.array([[11]])], a=np.float32([[1, 2]]), b=np.float32([[3], [4]]), c=np.float32([NAN])
    )


def test_a_fraction_of_a_product_of_halves_does_not_overflow():
    save("(float16[1, 1] a) => (float16[] y) { y = Gemm<alpha=0.125>(a, a) }")
    agrees([np.array([[32768]])], a=np.float16([[512]]))


def test_a_range_of_floats_is_as_long_as_numpys():
    for limit, step in np.float32([(0.3, 0.1), (1, 0.1), (0.9, 0.3), (-0.7, -0.1), (1, -1)]):
        zero = np.float32(0)
        save("() => (float[] y) { y = Range(a, b, c) }", a=zero, b=limit, c=step)
        agrees([np.arange(0, float(limit), float(step))])


def test_the_smallest_floats_end_with_infinities_and_then_nans():
    x = np.float32([[NAN, 2, INF, 1, NAN, -INF, INF], [3, 3, 1, 0, 7, 1, 2], [NAN] * 7])
    for k in (1, 4, 7):
        save(
            "(float[3, n] x) => (float[] y, int64[] i) { y, i = TopK<largest=0>(x, k) }",
            k=np.int64([k]),
        )
        agrees([np.sort(x)[:, :k], np.argsort(x, kind="stable")[:, :k]], x=x)


def test_a_repeated_index_takes_any_one_of_its_own_updates():
    save("(float[5] x, int64[6] i, float[6] u) => (float[] y) { y = ScatterElements(x, i, u) }")
    x, u = np.zeros(5, np.float32), np.float32([1, 2, 3, 4, 5, 6])
    inputs = {"x": x, "i": np.int64([1, 3, 1, -1, 1, 4]), "u": u}
    agrees([np.array([0, 5, 0, 2, 6])], **inputs)
    for status, y in ((0, [0, 1, 0, 2, 4]), (1, [0, 5, 0, 2, 2])):
        np.save("y.npy", np.float32(y))
        assay(status, "judge", "m.onnx", *bind(**inputs), "--got", "y=y.npy", "--resolution", "90%")


def test_a_remainder_of_floats_takes_the_sign_of_its_divisor():
    save("(float[n] a, float[n] b) => (float[n] y) { y = Mod(a, b) }", 28)
    a, b = np.float32([5, -5, 4, -0.0, 3, -3, INF]), np.float32([-3, 3, -2, 1, INF, INF, 2])
    np.save("y.npy", np.float32([-1, 1, -0.0, 0, 3, INF, NAN]))
    assay(0, "judge", "m.onnx", *bind(a=a, b=b), "--got", "y=y.npy")


def test_a_window_of_a_signal_admits_its_rounded_result():
    angle = np.arange(1000) * 2 * np.pi / 1000
    for op, (a, b, c) in {
        "Hann": (0.5, 0.5, 0),
        "Hamming": (25 / 46, 21 / 46, 0),
        "Blackman": (0.42, 0.5, 0.08),
    }.items():
        save(f"() => (float[] y) {{ y = {op}Window(n) }}", n=np.int64(1000))
        for status, factor in ((0, 1), (1, 1.2)):
            np.save("y.npy", np.float32(factor * (a - b * np.cos(angle) + c * np.cos(2 * angle))))
            assay(status, "judge", "m.onnx", "--got", "y=y.npy")


def test_under_ceil_mode_one_window_may_hang_over_a_small_input():
    text = "(float[1, 1, 2] x) => (float[] y) {{ y = {}<kernel_shape=[{}], strides=[2], {}>(x) }}"
    for pool, want in (("MaxPool", 4), ("AveragePool", 2.5)):
        save(text.format(pool, 3, "ceil_mode=1"))
        agrees([np.full((1, 1, 1), want)], x=np.float32([[[1, 4]]]))
    for kernel, mode in ((3, "ceil_mode=0"), (4, "ceil_mode=1")):
        save(text.format("MaxPool", kernel, mode))
        refuses("larger than its input", "check", "m.onnx")


run_tests(globals())
