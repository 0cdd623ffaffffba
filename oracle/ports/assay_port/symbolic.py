"""Symbolic sizes, for a subject that compiles once for every binding of the vars.

A form that writes a size then writes its formula, in names such as `size0`. One that computes with
it writes a number. So two bindings may share a compile just when they have the same lines.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

from assay_port import Graph, Literal, Statement

Formula = list[list[int]]  # a sum of terms: a coefficient, and then the vars that it multiplies


def var_name(value: int) -> str:
    return f"size{value}"


class Size(int):
    """The size at the present binding, which prints as its formula."""

    formula: Formula

    def __new__(cls, value: int, formula: Formula) -> Self:
        size = super().__new__(cls, value)
        size.formula = formula
        return size

    def __repr__(self) -> str:
        terms = [
            " * ".join([str(first)] * (first != 1 or not rest) + [*map(var_name, rest)])
            for first, *rest in self.formula
        ]
        text = " + ".join(terms)
        return text if text.isidentifier() else f"({text})"


def vars_of(graph: Graph) -> list[Statement]:
    return [statement for statement in graph.statements if statement.var]


def binding_of(graph: Graph) -> dict[str, int]:
    return {var_name(x.result): x.arguments["value"].value for x in vars_of(graph)}


def has_symbol(numbers: Iterable[int]) -> bool:
    return any(isinstance(number, Size) for number in numbers)


def is_symbolic(graph: Graph, operand: int | Literal) -> bool:
    return has_symbol(graph.type_of(operand).shape)


def upper_bound(graph: Graph, size: int) -> int:
    """No binding makes the size larger."""
    if not isinstance(size, Size):
        return size
    most = {x.result: x.var[1] for x in graph.statements if x.var}
    return sum(max(first, 0) * math.prod(most[x] for x in rest) for first, *rest in size.formula)


def sizes(numbers: Any, formulas: list[Formula | None]) -> list[int]:
    return [Size(n, x) if x else n for n, x in zip(numbers, formulas, strict=True)]


def with_symbols(graph: Graph) -> Graph:
    """The graph with a Size for each symbolic size, and the op `var` for each var."""
    types, statements = list(graph.types), []
    for statement in graph.statements:
        arguments, formulas = dict(statement.arguments), statement.formulas
        if "shape" in formulas:
            shape = sizes(types[statement.result].shape, formulas["shape"])
            for result in range(statement.result, statement.result + 1 + (statement.op == "topk")):
                types[result] = replace(types[result], shape=tuple(shape))
            arguments |= {"shape": shape} if "shape" in arguments else {}
            arguments |= {"n": shape[0]} if statement.op == "arange" else {}
        if "bounds" in formulas:
            ends = sizes([end for pair in arguments["bounds"] for end in pair], formulas["bounds"])
            arguments["bounds"] = [ends[i : i + 2] for i in range(0, len(ends), 2)]
        op = "var" if statement.var else statement.op
        statements.append(replace(statement, op=op, arguments=arguments))
    return replace(graph, statements=statements, types=types)
