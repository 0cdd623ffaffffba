"""Each float operator, in f32 and f16 on 1,000 draws of N(0, 3²): the correctly rounded result
passes, that result 20% too large fails, and in f16 `run` comes close to it."""

import math

import numpy as np

from cli import assay, run_tests
from onnx_models import bind, evaluator, save_node

RANDOM = np.random.default_rng(5)


def normal(*shape):
    return RANDOM.normal(0, 3, shape)


def rows():
    return normal(2, 4, 125)


def image():
    return normal(2, 5, 10, 10)


def case(op, *inputs, **attributes):
    """Inputs of f64 take the dtype under test, and the others are constants."""
    return op, inputs, attributes


UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Expm1 Floor Gelu
    HardSigmoid HardSwish Hardmax LeakyRelu Log Log1p LogSoftmax LpNormalization Mish Neg Reciprocal
    Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softmax Softplus Softsign Sqrt Swish Tan Tanh
    ThresholdedRelu"""
BINARY = "Add Div GeGLU Max Min Mod Mul PRelu Sub SwiGLU"
REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
POOL = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 0, 1, 1]}
LABELS = RANDOM.integers(0, 10, 100)
PLACES = RANDOM.integers(0, 125, (2, 4, 125))
REGIONS = np.array([[0, 0, 8, 8], [1.25, 0.5, 7.5, 9], [2, 3, 4.5, 6.75]])

CASES = [
    *(case(op, rows()) for op in UNARY.split()),
    *(case(op, rows(), rows()) for op in BINARY.split()),
    *(case(f"Reduce{name}", normal(250, 4), np.int64([1])) for name in REDUCTIONS.split()),
    *(case(op, rows(), rows(), rows()) for op in ("Sum", "Mean")),
    *(case(op, normal(250, 4), np.array(1)) for op in ("CumSum", "CumProd")),
    *(case(op, image(), **POOL) for op in ("AveragePool", "MaxPool", "LpPool")),
    *(case(f"Global{name}Pool", image()) for name in ("Average", "Max", "Lp")),
    case("AveragePool", image(), count_include_pad=1, **POOL),
    case("Gelu", rows(), approximate="tanh"),
    case("Swish", rows(), alpha=1.702),
    case("Mod", rows(), rows(), fmod=1),
    case("Pow", abs(rows()), rows()),
    case("Clip", rows(), np.array(-2.0), np.array(3.0)),
    case("MatMul", normal(25, 40), normal(40, 25)),
    case("Gemm", normal(25, 40), normal(40, 25), normal(25), alpha=0.3, beta=0.7),
    case("Einsum", normal(25, 40), normal(40, 5), normal(5, 8), equation="ij,jk,kl->il"),
    case("Conv", image(), normal(4, 5, 3, 3), normal(4), pads=[1, 0, 0, 2]),
    case("ConvTranspose", image(), normal(5, 4, 3, 3), normal(4), strides=[2, 1]),
    case("BatchNormalization", image(), normal(5), normal(5), normal(5), abs(normal(5))),
    case("InstanceNormalization", image(), normal(5), normal(5)),
    case("GroupNormalization", rows(), normal(4), normal(4), num_groups=2, stash_type=11),
    case("LayerNormalization", rows(), normal(125), normal(125)),
    case("RMSNormalization", rows(), normal(125)),
    case("MeanVarianceNormalization", image()),
    case("LRN", image(), size=3, alpha=0.1),
    case("Attention", *(normal(1, 5, 25, 8) for _ in range(3)), is_causal=1),
    case("RotaryEmbedding", normal(1, 5, 25, 8), normal(1, 25, 4), normal(1, 25, 4)),
    case("NegativeLogLikelihoodLoss", normal(100, 10), LABELS, abs(normal(10))),
    case("SoftmaxCrossEntropyLoss", normal(100, 10), LABELS, abs(normal(10))),
    *(case("ScatterElements", rows(), PLACES, rows(), axis=2, reduction=r) for r in ("add", "mul")),
    *(
        case("Resize", image(), None, None, np.int64([2, 5, 17, 7]), mode=mode, antialias=flag)
        for mode in ("linear", "cubic")
        for flag in (0, 1)
    ),
    *(
        case("GridSample", image(), normal(2, 9, 9, 2) / 6, mode=mode)
        for mode in ("linear", "cubic")
    ),
    case("RoiAlign", image(), REGIONS, np.int64([0, 1, 1]), output_width=3, sampling_ratio=2),
    *(
        case(
            op, normal(2, 50, 10), normal(1, 4 * n, 10) / 9, normal(1, 4 * n, 4) / 9, hidden_size=4
        )
        for op, n in (("RNN", 1), ("GRU", 3), ("LSTM", 4))
    ),
]


def gelu(x):
    return x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2


def local_response(x):
    squares = np.pad(x * x, [(0, 0), (1, 1), (0, 0), (0, 0)])
    total = squares[:, :-2] + squares[:, 1:-1] + squares[:, 2:]
    return x / (1 + float(np.float32(0.1)) * total / 3) ** 0.75


# For these, ONNX's evaluator has no function, or one that is not accurate in f64.
OWN = {
    "Erf": np.vectorize(math.erf),
    "Gelu": gelu,
    "GeGLU": lambda gate, x: gelu(gate) * x,
    "GlobalLpPool": lambda x: np.sqrt((x * x).sum((2, 3), keepdims=True)),
    "LRN": local_response,
}


def save_case(op, inputs, attributes, dtype, stored):
    named = {
        f"x{i}": x if x is None or x.dtype != float else x.astype(dtype).astype(stored)
        for i, x in enumerate(inputs)
    }
    constants = [name for name, x in named.items() if x is not None and x.dtype.kind == "i"]
    return save_node(op, named, 29, constants=constants, **attributes)


def run_is_close(op, flags, want):
    got = np.array(assay(0, "run", "m.onnx", *flags)["outputs"][0]["values"], float)
    step = float(np.finfo(want.dtype).eps)
    # Where terms cancel, an error counts against the usual size of a result.
    usual = np.median(abs(want[np.isfinite(want)]))
    floor = 2.0**-24 if op in UNARY.split() else step * usual
    np.testing.assert_allclose(got, want.ravel(), 2 * step, floor)


def sweep(dtype):
    problems = []
    for op, inputs, attributes in CASES:
        model, given = save_case(op, inputs, attributes, dtype, float)
        is_own = op in OWN and "approximate" not in attributes
        with np.errstate(all="ignore"):
            exact = OWN[op](*given.values()) if is_own else evaluator(model, given)[0]
            want, too_large = (np.asarray(exact * k).astype(dtype) for k in (1, 1.2))
        flags = bind(**save_case(op, inputs, attributes, dtype, dtype)[1])
        try:
            for status, y in ((0, want), (1, too_large)):
                np.save("y.npy", y)
                assay(status, "judge", "m.onnx", *flags, "--got", "y=y.npy")
            if dtype == np.float16:
                run_is_close(op, flags, want)
        except AssertionError as error:
            problems.append(f"{op} {attributes}: {str(error)[:400]}")
    print(f"# {len(CASES)} cases of {len({op for op, _, _ in CASES})} operators")
    assert not problems, "\n".join(problems)


def test_singles():
    sweep(np.float32)


def test_halves():
    sweep(np.float16)


run_tests(globals())
