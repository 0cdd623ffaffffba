"""Several graphs as one, for a compiler whose cost is mostly by the call."""

from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate

from assay_port.messages import Graph, Literal, Program, Result


def merge(graphs: list[Graph]) -> Graph:
    """The graphs side by side, with their values renumbered. They have the same settings."""
    merged = replace(graphs[0], statements=[], types=[], outputs=[])
    for graph in graphs:
        first = len(merged.types)
        for statement in graph.statements:
            operands = [x if isinstance(x, Literal) else first + x for x in statement.operands]
            result = first + statement.result
            merged.statements.append(replace(statement, operands=operands, result=result))
        merged.types += graph.types
        merged.outputs += [first + output for output in graph.outputs]
    return merged


def compile_merged(graphs: list[Graph], compile_one: Callable[[Graph], Program]) -> list[Program]:
    """Compiles the graphs as one, and gives each a program that returns its own outputs."""
    whole = merge(graphs)
    program = compile_one(whole)
    # It runs at once, so that a crash fails the batch and is not laid on the graph that runs first.
    first_result = program(whole)
    ends = [0, *accumulate(len(graph.outputs) for graph in graphs)]
    starts = [0, *accumulate(len(graph.statements) for graph in graphs)]

    def with_inputs_of(graph: Graph, place: int) -> Graph:
        statements = list(whole.statements)
        for i, statement in enumerate(graph.statements, starts[place]):
            if statement.contents:
                statements[i] = replace(statements[i], contents=statement.contents)
        return replace(whole, statements=statements)

    def program_at(place: int) -> Program:
        def run(graph: Graph) -> Result:
            is_as_compiled = graph.statements == graphs[place].statements
            result = first_result if is_as_compiled else program(with_inputs_of(graph, place))
            return replace(result, outputs=result.outputs[ends[place] : ends[place + 1]])

        return run

    return [program_at(place) for place in range(len(graphs))]
