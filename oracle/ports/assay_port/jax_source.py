"""A graph as a function of JAX, for the ports that compile one: with XLA, and with IREE."""

import zlib
from collections.abc import Iterable
from typing import Any

from assay_port import Failed, Graph, Literal, Statement, Unsupported
from assay_port.dataflow import between, producer, results_of
from assay_port.source import LONG_NAMES, Dialect, Form, Site, indented, run_lines, spell, text_of
from assay_port.symbolic import has_symbol, var_name

PREAMBLE = [
    "import jax",
    "import jax.numpy as jnp",
    "from jax import lax",
    "jax.config.update('jax_enable_x64', True)",
    "jax.config.update('jax_default_matmul_precision', 'highest')",
]
# JAX's derivative of each is right, but is not the one that `grad` stands for.
OTHER_DERIVATIVES = {
    "abs": "is 1 at 0",
    "copysign": "is 1 at 0",
    "pow": "has no special case for an exponent of 0",
    **dict.fromkeys(("maximum", "minimum", "max", "min", "cummax"), "multiplies by a mask"),
    **{f"maxpool{rank}d": "gives all to the first of a tie" for rank in (1, 2, 3)},
}
# Beside these, a Python number takes the dtype of the array.
WEAKLY_TYPED = "add sub mul div maximum minimum lt le gt ge eq ne"


def dtype_text(dtype: str) -> str:
    return f"jnp.{LONG_NAMES[dtype]}"


def draw(site: Site, count: int) -> int:
    """It depends on this statement alone, so it holds while the reducer removes others."""
    return zlib.crc32(repr((site.statement.op, site.types, site.result)).encode()) % count


def one_of(*forms: Form) -> Form:
    return lambda site: text_of(forms[draw(site, len(forms))], site)


def literal(site: Site, place: int, value: Literal) -> str:
    if site.statement.op in WEAKLY_TYPED.split() and draw(site, 5) < 2:
        has_array = not isinstance(site.statement.operands[1 - place], Literal)
        if has_array and (isinstance(value.value, float) or abs(value.value) < 2**63):
            return f"({spell(value)})"
    return f"jnp.array({spell(value)}, {dtype_text(value.dtype)})"


def from_lax(name: str) -> str:
    return f"lax.{name}(*jnp.broadcast_arrays({{all}}))"


def places(site: Site) -> str:
    return ":, " * int(site["axis"]) + "{1}"


def indexing(form: Form) -> Form:
    def choose(site: Site) -> str:
        if site.types[0].shape[site["axis"]] == 0:
            raise Unsupported("JAX refuses to index an empty axis")
        return text_of(form, site)

    return choose


def bounds_text(bounds: Iterable[Any], steps: Iterable[int]) -> str:
    parts = []
    for (begin, end), step in zip(bounds, steps, strict=True):
        if step > 0 or begin == end:
            parts.append(f"{begin}:{end}" + f":{step}" * (step > 1))
        else:
            parts.append(f"{end - 1}:{begin - 1 if begin else ''}:{step}")
    return ", ".join(parts) or "..."


def sliced(site: Site) -> str:
    return f"{{0}}[{bounds_text(site['bounds'], site['steps'] or [1] * len(site['bounds']))}]"


def shrink(site: Site) -> str:
    """Indexing would clamp symbolic bounds, and so make a gather of the slice."""
    if not any(map(has_symbol, (site.types[0].shape, *site["bounds"]))):
        return sliced(site)
    return f"lax.slice({{0}}, {', '.join(map(spell, zip(*site['bounds'], strict=True)))})"


def padded_by_lax(site: Site) -> str:
    widths = spell([(*pair, 0) for pair in site["widths"]])
    return f"lax.pad({{0}}, jnp.array({{value}}, {{T}}), {widths})"


def padding_pairs(site: Site) -> list[Any]:
    return [pair if isinstance(pair, list) else [pair, pair] for pair in site["padding"]]


def conv(site: Site) -> str:
    return (
        f"lax.conv_general_dilated({{0}}, {{1}}, {{stride}}, {spell(padding_pairs(site))}, "
        "rhs_dilation={dilation}, feature_group_count={groups})"
    )


def conv_transpose(site: Site) -> str:
    """lax.conv_transpose has no groups, so this is the convolution that it would make."""
    (channels, outputs, *kernel), groups = site.types[1].shape, site["groups"]
    if 0 in site.types[0].shape[2:]:
        raise Unsupported("JAX does not spread out an empty axis")
    reaches = [(size - 1) * step for size, step in zip(kernel, site["dilation"], strict=True)]
    edges = zip(reaches, padding_pairs(site), site["output_padding"], strict=True)
    padding = [(reach - before, reach - after + more) for reach, (before, after), more in edges]
    by_group = spell((groups, channels // groups, outputs, *kernel))
    exchanged = spell((groups * outputs, channels // groups, *kernel))
    weights = f"{{1}}.reshape({by_group}).swapaxes(1, 2).reshape({exchanged})"
    flipped = f"jnp.flip({weights}, {spell(list(range(2, 2 + len(kernel))))})"
    return (
        f"lax.conv_general_dilated({{0}}, {flipped}, {spell([1] * len(kernel))}, {spell(padding)}, "
        "{stride}, {dilation}, feature_group_count={groups})"
    )


def window_text(site: Site) -> str:
    padding = [(0, 0), (0, 0), *padding_pairs(site)]
    return ", ".join(map(spell, ([1, 1, *site["kernel"]], [1, 1, *site["stride"]], padding)))


def maxpool(site: Site) -> str:
    least = "-jnp.inf" if site.result.is_float else "{T}.dtype.type(jnp.iinfo({T}).min)"
    return f"lax.reduce_window({{0}}, {least}, lax.max, {window_text(site)})"


def avgpool(site: Site) -> str:
    total = f"lax.reduce_window(%s, 0.0, lax.add, {window_text(site)})"
    return f"{total % '{0}'} / {total % 'jnp.ones_like({0})'}"


def matmul(site: Site) -> str:
    if site["dtype"]:
        is_mixed = site.types[0].dtype != site.types[1].dtype
        factors = "{0}.astype({T}), {1}.astype({T})" if is_mixed else "{all}"
        return f"jnp.matmul({factors}, preferred_element_type={{T}})"
    if min(len(factor.shape) for factor in site.types) < 2:
        return "{0} @ {1}"
    return text_of(one_of("{0} @ {1}", "jnp.einsum('...ij,...jk->...ik', {all})"), site)


def last_axes(site: Site) -> str:
    return spell(list(range(-len(site.types[1].shape), 0)))


def rms_norm(site: Site) -> str:
    mean_square = f"jnp.square({{0}}).mean({last_axes(site)}, keepdims=True)"
    return f"{{0}} * lax.rsqrt({mean_square} + {{eps}}) * {{1}}"


def layer_norm(site: Site) -> str:
    standard = f"jax.nn.standardize({{0}}, {last_axes(site)}, epsilon={{eps}}, algorithm='stable')"
    return standard + " * {1} + {2}"


def attention(site: Site) -> str:
    """JAX's call takes [batch, length, heads, width], so zeros make up the lesser width."""
    q, k, v = (operand.shape for operand in site.types[:3])
    if site["softcap"].value or 0 in (*q, *v):
        raise Unsupported("JAX's attention has no softcap, and takes nothing empty")

    def with_one_batch_axis(operand: int, shape: tuple[int, ...]) -> str:
        whole = f"jnp.broadcast_to({{{operand}}}, {spell((*q[:-3], *shape[-3:]))})"
        return f"{whole}.reshape({spell((-1, *(1, *shape)[-3:]))})"

    operands = []
    for i, shape in enumerate((q, k, v)):
        text = with_one_batch_axis(i, shape) + ".swapaxes(1, 2)"
        missing = max(k[-1], v[-1]) - shape[-1]
        operands.append(f"jnp.pad({text}, [(0, 0)] * 3 + [(0, {missing})])" if missing else text)
    if len(site.types) > 3:
        keyword = "mask" if site.types[3].dtype == "bool" else "bias"
        operands.append(f"{keyword}={with_one_batch_axis(3, (*q[:-1], k[-2]))}")
    operands += ["scale={scale}", "is_causal={causal}"]
    call = f"jax.nn.dot_product_attention({', '.join(operands)})"
    return f"{call}[..., :{v[-1]}].swapaxes(1, 2).reshape({{shape}})"


def resize(site: Site) -> str:
    """Its cubic kernel is not ours, and it gives the weights past an edge to all the others."""
    if site["coordinates"] != "half_pixel" or site["mode"] == "cubic":
        raise Unsupported(f"jax.image has no {site['mode']} mode with {site['coordinates']}")
    return "jax.image.resize({0}, {shape}, {mode}, antialias=False)"


SAME_NAME = """trunc floor ceil sqrt sign copysign fmod exp exp2 expm1 log log2 log1p sin cos tan
    asin acos atan atan2 sinh cosh tanh asinh acosh atanh pow"""
OPERATORS = {
    "add": "+", "sub": "-", "mul": "*", "div": "/", "floordiv": "//", "floormod": "%", "shl": "<<",
    "shr": ">>", "and": "&", "or": "|", "xor": "^", "lt": "<", "le": "<=", "gt": ">", "ge": ">=",
    "eq": "==", "ne": "!=",
}  # fmt: skip
WINDOW_FORMS = {
    "conv": conv,
    "conv_transpose": conv_transpose,
    "maxpool": maxpool,
    "avgpool": avgpool,
}
FORMS: dict[str, Form] = {
    **{op: f"jnp.{op}({{all}})" for op in (*SAME_NAME.split(), "abs", "maximum", "minimum")},
    **{op: f"{{0}} {symbol} {{1}}" for op, symbol in OPERATORS.items()},
    **{op: f"lax.{op}({{0}})" for op in ("rsqrt", "erf", "erfc")},
    **{op: f"jax.nn.{op}({{0}})" for op in ("relu", "sigmoid", "silu", "softplus")},
    **{op: f"jax.nn.{op}({{0}}, {{axis}})" for op in ("softmax", "log_softmax")},
    **{op: f"jnp.{op}({{0}}, {{axis}})" for op in ("argmax", "argmin")},
    **{op: f"jnp.{op}({{0}}, {{axes}}, keepdims={{keepdims}})" for op in ("max", "min", "mean")},
    **{
        op: f"jnp.{op}({{0}}, {{axes}}, keepdims={{keepdims}}, promote_integers=False)"
        for op in ("sum", "prod")
    },
    **{
        op: one_of(f"jnp.{op}({{0}}, {{axis}}, {{T}})", f"lax.{op}({{0}}, {{axis}})")
        for op in ("cumsum", "cumprod")
    },
    **{f"{op}{rank}d": form for op, form in WINDOW_FORMS.items() for rank in (1, 2, 3)},
    **dict.fromkeys(("contiguous", "contiguous_backward"), "{0}"),
    "input": "{data}",
    "const": "jnp.full({shape}, {value}, {T})",
    "var": lambda site: f"jnp.array({var_name(site.statement.result)}, {{T}})",
    "arange": "jnp.arange({n}).astype({T})",
    "detach": "lax.stop_gradient({0})",
    "neg": "-{0}",
    "not": "~{0}",
    "recip": one_of("jnp.reciprocal({0})", "1 / {0}"),
    "round": one_of("jnp.round({0})", "jnp.rint({0})"),
    "mulacc": "{0} * {1} + {2}",
    "cdiv": from_lax("div"),
    "cmod": one_of(from_lax("rem"), "jnp.fmod({all})"),
    "where": one_of("jnp.where({all})", from_lax("select")),
    "cast": one_of("{0}.astype({T})", "lax.convert_element_type({0}, {T})"),
    "bitcast": "lax.bitcast_convert_type({0}, {T})",
    "reshape": "{0}.reshape({shape})",
    "permute": "jnp.transpose({0}, {axes})",
    "expand": "jnp.broadcast_to({0}, {shape})",
    "flip": one_of("jnp.flip({0}, {axes})", "lax.rev({0}, {axes})"),
    "pad": one_of("jnp.pad({0}, {widths}, constant_values=jnp.array({value}, {T}))", padded_by_lax),
    "shrink": shrink,
    "slice": sliced,
    "dynamic_slice": "lax.dynamic_slice({0}, list({1}), {shape}, allow_negative_indices=False)",
    "stack": "jnp.stack([{all}], {axis})",
    "concat": one_of("jnp.concatenate([{all}], {axis})", "lax.concatenate([{all}], {axis})"),
    "matmul": matmul,
    "gelu": "jax.nn.gelu({0}, {approximate})",
    "logsumexp": "jax.nn.logsumexp({0}, {axes}, keepdims={keepdims})",
    "rms_norm": rms_norm,
    "layer_norm": layer_norm,
    "attention": attention,
    "resize": resize,
    "cummax": one_of("lax.cummax({0}, {axis})", "lax.associative_scan(lax.max, {0}, axis={axis})"),
    "sort": "jnp.sort({0}, {axis}, descending={descending})",
    "topk": "(lambda v, i: (v, i.astype(jnp.int64)))(*lax.top_k({0}, {k}, axis={axis}))",
    "gather": indexing(one_of("jnp.take({all}, {axis})", lambda site: f"{{0}}[{places(site)}]")),
    "take_along_axis": indexing("jnp.take_along_axis({all}, {axis})"),
    "scatter": indexing(lambda site: f"{{0}}.at[{places(site)}].set({{2}})"),
    "scatter_add": indexing(lambda site: f"{{0}}.at[{places(site)}].add({{2}})"),
}
JAX = Dialect(FORMS, "j", dtype_text, literal)


def gradient_lines(graph: Graph, statement: Statement, outer: frozenset[int]) -> list[str]:
    """jax.grad takes a function, so the way from the variable to the loss is written once more."""
    loss, variable = statement.operands
    if not (isinstance(loss, int) and isinstance(variable, int) and graph.types[variable].is_float):
        raise Unsupported("jax.grad takes only a float array")
    steps = between(graph, variable, loss)
    for step in steps:
        if step.op in OTHER_DERIVATIVES:
            raise Unsupported(f"JAX's derivative of {step.op} {OTHER_DERIVATIVES[step.op]}")
        if results_of(step) & outer:
            raise Unsupported("a second gradient by a value inside the function of the first")
    body = [line for step in steps for line in statement_lines(graph, step, outer | {variable})]
    name = f"loss{statement.result}"
    return [
        *definition(name, [f"j{variable}"], [*body, f"return j{loss}"]),
        f"j{statement.result} = jax.grad({name})(j{variable})",
    ]


def views_of(graph: Graph, assign: Statement) -> list[Statement]:
    """From the view that is assigned, back to the one that is made of the buffer itself."""
    views = []
    step = producer(graph, assign.operands[0])
    while step.op not in ("input", "assign"):
        views.append(step)
        step = producer(graph, step.operands[0])
    return views


def assignment_line(graph: Graph, statement: Statement) -> str:
    """JAX's arrays are immutable, so the value is carried back through each view."""
    view, value = statement.operands
    source = f"j{value}"
    if isinstance(value, Literal):
        source = f"jnp.array({spell(value)}, {dtype_text(value.dtype)})"
    text = f"jnp.broadcast_to({source}, j{view}.shape)"
    for step in views_of(graph, statement):
        whole, axes = f"j{step.operands[0]}", step.arguments.get("axes", [])
        if step.op == "shrink":
            bounds = step.arguments["bounds"]
            text = f"{whole}.at[{bounds_text(bounds, [1] * len(bounds))}].set({text})"
        else:
            text = {
                "reshape": f"{text}.reshape({whole}.shape)",
                "permute": f"jnp.transpose({text}, {spell([*map(axes.index, sorted(axes))])})",
                "flip": f"jnp.flip({text}, {spell(axes)})",
                "bitcast": f"lax.bitcast_convert_type({text}, {whole}.dtype)",
            }[step.op]
    return f"j{statement.result} = {text}"


def statement_lines(graph: Graph, statement: Statement, variables: frozenset[int]) -> list[str]:
    """`variables` are those of the gradients that the statement is inside."""
    if statement.op == "grad":
        return gradient_lines(graph, statement, variables)
    if statement.op == "assign":
        return [assignment_line(graph, statement)]
    return [JAX.line(graph, statement)]


def definition(name: str, parameters: Iterable[str], body: list[str]) -> list[str]:
    return [f"def {name}({', '.join(parameters)}):", *indented(body)]


def assigned_inputs(graph: Graph) -> list[str]:
    """The names of the parameters whose buffers the function may write in."""
    assigns = [statement for statement in graph.statements if statement.op == "assign"]
    buffers = (producer(graph, [x, *views_of(graph, x)][-1].operands[0]) for x in assigns)
    return [f"data{buffer.result}" for buffer in buffers if buffer.op == "input"]


def function_lines(graph: Graph, ending: Iterable[str] = ()) -> list[str]:
    """Defines `f`, which runs `ending` just before it returns the outputs."""
    body = [line for x in graph.statements for line in statement_lines(graph, x, frozenset())]
    outputs = ", ".join(f"j{output}" for output in graph.outputs)
    parameters = [f"data{x.result}" for x in graph.statements if x.op == "input"]
    return definition("f", parameters, [*body, *ending, f"return [{outputs}]"])


def function_of(graph: Graph) -> Any:
    """The function of `function_lines`. It fails if JAX gives a value another type than is due."""

    def check_types(values: dict[str, Any]) -> None:
        for statement in graph.statements:
            got, due = values[f"j{statement.result}"], graph.types[statement.result]
            if (got.dtype.name, got.shape) != (LONG_NAMES[due.dtype], due.shape):
                raise Failed(
                    f"{statement.op} has the wrong type\n{got.dtype}{got.shape}, not {due}"
                )

    lines = [*PREAMBLE, *function_lines(graph, ["check_types(locals())"])]
    return run_lines(lines, {"check_types": check_types})["f"]
