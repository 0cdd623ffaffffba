"""A whole graph as a program of tinygrad, with symbolic sizes where it has them."""

import math
from dataclasses import dataclass

from assay_port import Graph, Statement
from assay_port.dataflow import can_trap, has_empty_value
from assay_port.source import Site, indented, spell
from assay_port.symbolic import binding_of, is_symbolic, upper_bound, var_name, with_symbols
from tiny.dialect import TinygradDialect
from tiny.forms import FORMS, METHODS, OPERATORS, buffer, dtype_text, literal, moves, source

# tinygrad's other calls ask for sizes that are numbers.
TAKE_SYMBOLS = """input const recip mulacc maximum minimum not where cast reshape permute expand
    shrink sum max min mean matmul softmax log_softmax"""
SYMBOLIC_OPS = {*OPERATORS, *METHODS.split(), *TAKE_SYMBOLS.split()}
MOST_SYMBOLIC_ELEMENTS = 1 << 20  # a buffer has room for the greatest binding
IN_FUNCTION = TinygradDialect(
    FORMS | {"input": lambda site: f"buffer{site.statement.result}{moves(site)}"},
    "t",
    dtype_text,
    literal,
)


def room_for(graph: Graph, value: int) -> list[int]:
    return [upper_bound(graph, size) for size in graph.types[value].shape]


def takes_symbols(graph: Graph, statement: Statement) -> bool:
    if not any(is_symbolic(graph, x) for x in (statement.result, *statement.operands)):
        return statement.op not in ("grad", "assign") and (
            "bounds" not in statement.formulas or statement.op == "shrink"
        )
    is_small = math.prod(room_for(graph, statement.result)) <= MOST_SYMBOLIC_ELEMENTS
    return statement.op in SYMBOLIC_OPS and is_small and not statement.layout


@dataclass
class Program:
    """`prepare` takes the inputs' arrays, `define` runs once, and then `call` sets each output."""

    prepare: list[str]
    define: list[str]
    call: list[str]
    signature: list[object]  # what `define` depends on, besides its own text

    def lines(self) -> list[str]:
        return [*self.prepare, *self.define, *self.call]


def preparation(graph: Graph) -> list[str]:
    lines = []
    for x in graph.statements:
        if x.op == "var" and x.var:
            name = var_name(x.result)
            lines.append(
                f"{name} = Variable{spell((name, *x.var))}.bind({binding_of(graph)[name]})"
            )
        elif x.op == "input" and is_symbolic(graph, x.result):
            sizes = zip(graph.types[x.result].shape, room_for(graph, x.result), strict=True)
            widths = spell([(0, most - size) for size, most in sizes])
            lines.append(f"room{x.result} = np.pad(data{x.result}, {widths})")
    return lines


def under_jit(graph: Graph) -> tuple[list[str], list[str]]:
    """The JIT replays its second call from the third on, so the first two get other contents."""

    def arguments(contents: str) -> str:
        buffers = [
            buffer(graph.types[x].dtype, contents % array_name(graph, x))
            if graph.types[x].shape or layouts[x]
            else buffer(graph.types[x].dtype, contents % f"data{x}.reshape(1)") + ".reshape(())"
            for x in layouts
        ]
        return ", ".join([*buffers, *sizes])

    layouts = {x.result: x.layout for x in graph.statements if x.op == "input"}
    sizes = [var_name(x.result) for x in graph.statements if x.op == "var"]
    # A replay gives the same tensors again, so each output needs a buffer that a kernel writes.
    outputs = ", ".join(f"t{x}.clone()" for x in graph.outputs)
    define = [
        "@TinyJit",
        f"def f({', '.join([*(f'buffer{x}' for x in layouts), *sizes])}):",
        *indented([*IN_FUNCTION.lines(graph), f"return [{outputs}]"]),
        "for _ in range(2):",
        f"    f({arguments('%s' if can_trap(graph) else 'np.ones_like(%s)')})",
    ]
    return define, [f"[{', '.join(f't{x}' for x in graph.outputs)}] = f({arguments('%s')})"]


def array_name(graph: Graph, value: int) -> str:
    return f"{'room' if is_symbolic(graph, value) else 'data'}{value}"


def program_of(graph: Graph) -> Program:
    symbolic = with_symbols(graph)
    if not has_empty_value(graph) and all(takes_symbols(symbolic, x) for x in symbolic.statements):
        graph = symbolic

    def padded_source(site: Site) -> str:
        return source(site).replace("{data}", array_name(graph, site.statement.result))

    if "JIT" in graph.switches and not has_empty_value(graph):
        define, call = under_jit(graph)
    else:
        flat = TinygradDialect(FORMS | {"input": padded_source}, "t", dtype_text, literal)
        define, call = [], flat.lines(graph)
    for x in dict.fromkeys(graph.outputs):
        if is_symbolic(graph, x):
            bounds = spell([(0, int(size)) for size in graph.types[x].shape])
            # What the JIT returns is still bound as it was at the capture, and must not run again.
            whole = f"t{x}" if define else f"t{x}.contiguous().realize()"
            call.append(f"t{x} = {whole}.shrink({bounds})")
    signature: list[object] = [(x.var, x.layout, graph.types[x.result]) for x in graph.statements]
    return Program(preparation(graph), define, call, signature)
