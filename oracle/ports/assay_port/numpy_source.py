"""Graphs as lines of NumPy: the NumPy port, and the second opinion in every port's bug reports."""

import inspect
import math

from assay_port import Graph, Type, WrongElement, read_literal
from assay_port.commands import WRONG_TYPE
from assay_port.numpy_ops import HELPERS
from assay_port.source import (
    LONG_NAMES,
    ML_DTYPES,
    Dialect,
    Form,
    Site,
    input_arrays,
    spell,
    tensor_of,
    text_of,
)


def dtype_text(dtype: str) -> str:
    return f"{'ml_dtypes' if dtype in ML_DTYPES else 'np'}.{LONG_NAMES[dtype]}"


def widened(form: str, operands: str = "012") -> Form:
    """Floats go through f64 and round once, so that the result does not rest on NumPy's errors."""

    def choose(site: Site) -> str:
        text = form
        for i in operands if site.types[0].is_float else "":
            text = text.replace(f"{{{i}}}", f"{{{i}}}.astype(np.float64)")
        return f"np.asarray({text}).astype({{T}})"

    return choose


def ordered(form: str) -> Form:
    """NumPy orders bf16 by a comparison that mishandles NaN."""
    return lambda site: in_doubles(form, site) if site.types[0].dtype == "bf16" else form


def source(site: Site) -> str:
    if not (layout := site.statement.layout):
        return "{data}"
    width = Type(site.result.dtype, ()).bytes
    strides = spell([stride * width for stride in layout.strides])
    return (
        f"np.ndarray({{shape}}, {{T}}, {{data}}, offset={layout.offset * width}, strides={strides})"
    )


def maxpool(site: Site) -> str:
    least = "-np.inf" if site.result.is_float else "np.iinfo({T}).min"
    axes = spell(tuple(range(-len(site["kernel"]), 0)))
    return f"windows({{0}}, {{kernel}}, {{stride}}, {{padding}}, {least}).max({axes})"


def cast(site: Site) -> str:
    if site["saturate"]:
        return "convert({0}, {T}, saturate=True)"
    is_native = not {site.types[0].dtype, site.result.dtype} & ML_DTYPES.keys()
    return "{0}.astype({T})" if is_native else "convert({0}, {T})"


def power(site: Site) -> str:
    if site.result.is_float:
        return in_doubles("np.vectorize(np.float_power, otypes='d')({0}, {1})", site)
    return "np.power({0}, np.maximum({1}, 0))"  # NumPy raises where we leave the result open


def in_doubles(form: str, site: Site) -> str:
    return text_of(widened(form), site)


def gelu(site: Site) -> str:
    if site["approximate"]:
        return in_doubles(
            "{0} * sigmoid(math.sqrt(8 / math.pi) * ({0} + 0.044715 * {0} ** 3))", site
        )
    return in_doubles("{0} * (np.vectorize(math.erfc, otypes='d')(-{0} / math.sqrt(2)) / 2)", site)


def attention(site: Site) -> str:
    mask = "{3}" if len(site.types) > 3 else "None"
    return in_doubles(
        f"attention({{0}}, {{1}}, {{2}}, {mask}, {{causal}}, {{scale}}, {{softcap}})", site
    )


def quantisation(site: Site) -> str:
    operands = [f"np.asarray({{{i}}}).astype(np.float64)" for i in range(len(site.types))]
    given = ", ".join([*operands, "None"][:3])
    if site.statement.op == "quantize":
        return f"quantize({given}, {{T}}, {{axis}}, {{block}})"
    return f"convert(dequantize({given}, {{axis}}, {{block}}), {{T}})"


def resize(site: Site) -> str:
    form = "resize({0}, {shape}, {mode}, {coordinates})"
    return form if site["mode"] == "nearest" else in_doubles(form, site)


def matmul(site: Site) -> str:
    if site["dtype"] and not site.result.is_float:
        return "{0}.astype({T}) @ {1}.astype({T})"
    return in_doubles("{0} @ {1}", site)


def indexed(form: str) -> Form:
    """An index out of range gives an unspecified element, where NumPy would raise."""
    index = "{1}.astype(np.int64) % {0}.shape[{axis}]"
    return lambda site: (
        form.replace("{1}", index) if math.prod(site.types[0].shape) else "np.zeros({shape}, {T})"
    )


WINDOW_FORMS: dict[str, Form] = {
    "conv": widened("conv({0}, {1}, {stride}, {padding}, {dilation}, {groups})"),
    "conv_transpose": widened(
        "conv_transpose({0}, {1}, {stride}, {padding}, {dilation}, {groups}, {shape})"
    ),
    "maxpool": maxpool,
    "avgpool": widened("avgpool({0}, {kernel}, {stride}, {padding})"),
}
SAME_NAME = "trunc floor ceil sqrt abs sign maximum minimum where copysign fmod"
MATH = "exp2 log2 sin exp log cos tanh expm1 log1p tan sinh cosh"
INVERSES = "asin acos atan asinh acosh atanh"
RENAMED = {
    "recip": "reciprocal", "round": "rint", "div": "divide", "neg": "negative", "add": "add",
    "sub": "subtract", "mul": "multiply", "cmod": "fmod", "floordiv": "floor_divide",
    "floormod": "mod", "shl": "left_shift", "shr": "right_shift", "and": "bitwise_and",
    "or": "bitwise_or", "xor": "bitwise_xor", "not": "invert", "lt": "less", "le": "less_equal",
    "gt": "greater", "ge": "greater_equal", "eq": "equal", "ne": "not_equal",
}  # fmt: skip
FORMS: dict[str, Form] = {
    **{op: f"np.{op}({{all}})" for op in SAME_NAME.split()},
    **{op: f"np.{name}({{all}})" for op, name in RENAMED.items()},
    **{op: widened(f"np.{op}({{0}})") for op in MATH.split()},
    **{op: widened(f"np.arc{op[1:]}({{0}})") for op in INVERSES.split()},
    **{op: widened(f"np.vectorize(math.{op}, otypes='d')({{0}})") for op in ("erf", "erfc")},
    **{f"{op}{rank}d": form for op, form in WINDOW_FORMS.items() for rank in (1, 2, 3)},
    **{
        op: widened(f"np.{op}({{0}}, {{axes}}, keepdims={{keepdims}})")
        for op in ("sum", "prod", "mean")
    },
    **{op: f"np.{op}({{0}}, {{axes}}, keepdims={{keepdims}})" for op in ("max", "min")},
    **{op: ordered(f"np.{op}({{0}}, {{axis}})") for op in ("argmax", "argmin")},
    **dict.fromkeys(("contiguous", "detach", "contiguous_backward", "copy", "shard"), "{0}"),
    "input": source,
    "const": "np.full({shape}, {value}, {T})",
    "arange": "np.arange({n}).astype({T})",
    "rsqrt": widened("1 / np.sqrt({0})"),
    "atan2": widened("np.arctan2({0}, {1})"),
    "sigmoid": widened("sigmoid({0})"),
    "pow": power,
    "relu": "np.maximum({0}, {T}(0))",
    "mulacc": "{0} * {1} + {2}",
    "cdiv": "({0} - np.fmod({0}, {1})) // {1}",
    "cast": cast,
    "bitcast": "np.array({0}).view({T})",
    "reshape": "{0}.reshape({shape})",
    "permute": "np.transpose({0}, {axes})",
    "expand": "np.broadcast_to({0}, {shape})",
    "flip": "np.flip({0}, {axes})",
    "pad": lambda site: (
        "np.pad({0}, {widths}, constant_values={T}({value}))" if site.result.shape else "{0}"
    ),
    "shrink": "{0}[tuple(slice(*pair) for pair in {bounds})]",
    "slice": "{0}[tuple(slice(*pair) for pair in {bounds})]"
    "[tuple(slice(None, None, step) for step in {steps})]",
    "stack": "np.stack([{all}], {axis})",
    "concat": "np.concatenate([{all}], {axis})",
    "matmul": matmul,
    "gelu": gelu,
    "silu": widened("{0} * sigmoid({0})"),
    "softplus": widened("np.logaddexp({0}, 0)"),
    "log_softmax": widened("log_softmax({0}, {axis})"),
    "logsumexp": widened("logsumexp({0}, {axes}, {keepdims})"),
    "rms_norm": widened("rms_norm({0}, {1}, {eps})"),
    "layer_norm": widened("layer_norm({0}, {1}, {2}, {eps})"),
    "attention": attention,
    "quantize": quantisation,
    "dequantize": quantisation,
    "resize": resize,
    "softmax": widened("softmax({0}, {axis})"),
    "cumsum": widened("np.cumsum({0}, {axis})"),
    "cumprod": widened("np.cumprod({0}, {axis})"),
    "cummax": "np.maximum.accumulate({0}, {axis})",
    "sort": lambda site: (
        "np.take_along_axis({0}, descending_order({0}, {axis}), {axis})"
        if site.statement.arguments["descending"]
        else "np.sort({0}, {axis}, kind='stable')"
    ),
    "topk": "topk({0}, {k}, {axis})",
    "gather": indexed("np.take({0}, {1}, {axis})"),
    "take_along_axis": indexed("np.take_along_axis({0}, {1}, {axis})"),
    "dynamic_slice": "dynamic_slice({0}, {1}, {shape})",
    "scatter": "scatter({0}, {1}, {2}, {axis})",
    "scatter_add": widened("scatter_add({0}, {1}, {2}, {axis})", "02"),
}
NUMPY = Dialect(FORMS, "n", dtype_text, lambda _site, _i, x: f"{dtype_text(x.dtype)}({spell(x)})")


def second_opinion(graph: Graph, wrong: WrongElement) -> list[str]:
    """Lines that set `want`. NumPy has no gradients or assignments, so then they state it."""
    output = graph.outputs[wrong.output]
    if all(statement.op in NUMPY.forms for statement in graph.statements):
        return [*NUMPY.lines(graph), f"want = np.asarray(n{output})"]
    if wrong.right is None:
        return ["want = got  # the failure is no wrong value"]
    right = spell(read_literal({"dtype": graph.types[output].dtype, "literal": wrong.right}))
    return [f"want = np.full_like(got, {right})  # right for element {wrong.index}"]


def bug_report(
    graph: Graph,
    wrong: WrongElement,
    opening: list[str],
    lines: list[str],
    want: list[str] | None = None,
    dtypes: tuple[str, str] | None = None,
) -> str:
    """`lines` compute `got` from the inputs, with what `opening` imports. The lines `want` take the
    place of NumPy's opinion. If `got` has lost the subject's dtype, `dtypes` are the expressions
    for that and for the right one."""
    due = graph.types[graph.outputs[wrong.output]]
    dtype, due_dtype = dtypes or ("got.dtype.name", repr(LONG_NAMES[due.dtype]))
    data = []
    for name, array in input_arrays(graph).items():
        type_ = tensor_of(array).type
        values = spell((array.astype(float) if type_.is_float else array).tolist())
        reshape = "" if array.size else f".reshape({spell(array.shape)})"
        data.append(f"{name} = np.array({values}, {dtype_text(type_.dtype)}){reshape}")
    want = want or second_opinion(graph, wrong)
    pair = ", ".join(f"{name}.item({wrong.index})" for name in ("got", "want"))
    closing = [
        'print("got ", got, "\\nwant", want)',
        f'assert {dtype} == {due_dtype}, f"{WRONG_TYPE} {{{dtype}}}"',
        f'assert got.shape == {spell(due.shape)}, f"{WRONG_TYPE} {{got.shape}}"',
    ]
    if math.prod(due.shape):
        closing.append(
            f"np.testing.assert_allclose({pair}, rtol=0, atol={wrong.slack:.3g})"
            if wrong.slack
            else f"np.testing.assert_equal({pair})"
        )
    body = "\n\n".join("\n".join(part) for part in (data, lines, want, closing) if part)
    for helper in reversed(HELPERS):
        if any(f"{before}{helper.__name__}(" in body for before in " (["):
            body = (
                inspect.getsource(helper).replace(": Any", "").replace(" -> Any", "") + "\n" + body
            )
    modules = [f"import {name}" for name in ("math", "ml_dtypes") if f"{name}." in body]
    return "\n".join([*opening, *modules, "import numpy as np", "", body, ""])
