"""Which statements of a graph depend on which."""

from assay_port import Graph, Literal, Statement


def names_in(statement: Statement) -> set[int]:
    return {operand for operand in statement.operands if isinstance(operand, int)}


def results_of(statement: Statement) -> set[int]:
    return {statement.result, statement.result + (statement.op == "topk")}


def producer(graph: Graph, value: int | Literal) -> Statement:
    return next(statement for statement in graph.statements if value in results_of(statement))


def between(graph: Graph, first: int, last: int) -> list[Statement]:
    """The statements that are computed from `first`, and that `last` is computed from."""
    reached, later = {first}, []
    for statement in graph.statements:
        if names_in(statement) & reached:
            reached |= results_of(statement)
            later.append(statement)
    needed, found = {last}, []
    for statement in reversed(later):
        if results_of(statement) & needed:
            needed |= names_in(statement)
            found.append(statement)
    return found[::-1]


def can_trap(graph: Graph) -> bool:
    """Whether other inputs could make it divide an integer by zero."""
    return any(x.op in ("cdiv", "cmod", "floordiv", "floormod") for x in graph.statements)


def has_empty_value(graph: Graph) -> bool:
    return any(0 in type_.shape for type_ in graph.types)
