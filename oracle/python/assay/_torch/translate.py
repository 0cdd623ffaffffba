"""Turns a captured FX graph into statements. Only what the results depend on is translated."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.node import map_aggregate, map_arg
from torch.utils._pytree import tree_leaves

from assay._builder import Builder, Traced, Value
from assay._errors import TraceError
from assay._torch import tape
from assay._torch.ops.complex import translate_complex
from assay._torch.table import TRANSLATIONS, Call, Refusal, Type, op_name
from assay._torch.terms import Complex, Term, constant, inner, op
from assay._torch.views import written


def _ancestors(nodes: Iterable[Node]) -> set[Node]:
    found: set[Node] = set()
    stack = list(nodes)
    while stack:
        node = stack.pop()
        if node not in found:
            found.add(node)
            stack.extend(node.all_input_nodes)
    return found


def _descendants(nodes: Iterable[Node], *, past_stops: bool) -> set[Node]:
    found: set[Node] = set()
    stack = list(nodes)
    while stack:
        node = stack.pop()
        if node not in found:
            found.add(node)
            stack.extend(n for n in node.users if past_stops or n.target is not tape.stop_gradient)
    return found


class _Translator:
    def __init__(self, builder: Builder, graph: Graph, inputs: Sequence[Value]) -> None:
        self._builder = builder
        placeholders = graph.find_nodes(op="placeholder")
        self.values: dict[Node, Any] = {
            node: Term(builder, value) for node, value in zip(placeholders, inputs, strict=True)
        }
        live = _ancestors([graph.output_node()])
        self._nodes = [node for node in graph.nodes if node in live and node.op == "call_function"]
        passes: list[Any] = [node.args for node in self._nodes if node.target is tape.gradients]
        self._variables = {x for _, _, variables in passes for x in variables}
        self._differentiated = _descendants(self._variables, past_stops=False) & _ancestors(
            y for outputs, _, _ in passes for y in outputs
        )

    def run(self) -> None:
        for node in self._nodes:
            self._builder.source = node.meta["source"]
            try:
                value = self._translate(node)
                if isinstance(node.meta["type"], Type):
                    value = _checked(value, node.meta["type"])
            except Refusal as error:
                raise self._builder.refusal(f"cannot trace {_describe(node)}: {error}") from None
            except TraceError as error:  # The library refused a statement, and gave the line.
                raise TraceError(f"cannot trace {_describe(node)}: {error}") from None
            if node in self._variables:
                # A gradient is taken by a name, so the variable must not share its operand's.
                value = op("reshape", value, shape=list(value.shape))
            self.values[node] = value

    def _translate(self, node: Node) -> Any:
        args: Any = map_arg(node.args, self.values.__getitem__)
        if node.target is tape.closed_over:
            return _constant(self._builder, node.meta["tensor"])
        if node.target is tape.stop_gradient:
            return _detach(args[0]) if node.args[0] in self._differentiated else args[0]
        if node.target is tape.select_result:
            result = args[0][args[1]]
            return result() if callable(result) else result
        if node.target is tape.write_view:
            return written(args[0], node.meta["view"], args[1])
        if node.target is tape.gradients:
            return self._gradients(node)
        types = {name: n.meta["type"] for name, n in node.kwargs.items() if isinstance(n, Node)}
        results = tree_leaves(node.meta["type"])
        call = Call(self._builder, types, results[0], node in self._differentiated)
        if call.differentiated and any(
            t.name.startswith("f8") for t in (*results, *types.values())
        ):
            raise Refusal("a gradient through float8 is not supported")
        arguments: Any = map_arg(node.kwargs, self.values.__getitem__)
        leaves: list[Any] = []
        map_aggregate(arguments, leaves.append)
        name = op_name(node.target)
        if call.result.dtype.is_complex or any(isinstance(v, Complex | complex) for v in leaves):
            return translate_complex(name, call, arguments)
        return TRANSLATIONS[name](call, **arguments)

    def _gradients(self, node: Node) -> list[Any]:
        operands: Any = node.args
        outputs, cotangents, variables = operands
        if any(_descendants([x], past_stops=False).isdisjoint(outputs) for x in variables):
            raise Refusal("it cannot be followed to a variable, which may have been written to")
        for step in (_ancestors(outputs) & _descendants(variables, past_stops=True)) - set(
            variables
        ):
            if step.meta.get("hidden"):
                raise Refusal(f"autograd does not see the in-place op at {step.meta['source']}")
        active = _descendants(variables, past_stops=False)
        losses = []
        for output, cotangent in zip(outputs, cotangents, strict=True):
            y = self.values[output]
            if cotangent is not None:
                g = self.values[cotangent].to(y.dtype)
                if cotangent in active:
                    if node in self._differentiated:
                        raise Refusal("a second gradient through the cotangent is not supported")
                    g = _detach(g)
                y = y * g
            losses.append(op("sum", y) if y.rank else y)
        loss = sum((other.to(losses[0].dtype) for other in losses[1:]), losses[0])
        return [functools.partial(op, "grad", loss, self.values[x]) for x in variables]


def _describe(node: Node) -> str:
    if node.target is tape.select_result:
        return _describe(node.all_input_nodes[0])
    if node.target is tape.gradients:
        return "the gradient"
    if node.target is tape.write_view:
        return "a write to a view"
    target: Any = node.target
    return str(target._schema.name)


def _constant(builder: Builder, tensor: torch.Tensor) -> Term | Complex:
    if tensor.is_complex():
        tensor = tensor.resolve_conj()
        return Complex(constant(builder, tensor.real), constant(builder, tensor.imag))
    return constant(builder, tensor)


def _detach(x: Any) -> Any:
    return Complex(_detach(x.real), _detach(x.imag)) if isinstance(x, Complex) else op("detach", x)


def _checked(value: Any, expected: Type) -> Any:
    """Rounds a result that is still in its inner dtype, and holds it against PyTorch's type."""
    if isinstance(value, Complex):
        return Complex(_checked(value.real, expected), _checked(value.imag, expected))
    if value.dtype not in (expected.name, inner(expected.name)) or value.shape != expected.shape:
        raise Refusal(
            f"PyTorch gives {expected.name} {list(expected.shape)}, "
            f"but the translation gives {value.dtype} {list(value.shape)}"
        )
    return value.to(expected.name)


def translate(builder: Builder, graph: Graph, inputs: Sequence[Value]) -> Traced:
    translator = _Translator(builder, graph, inputs)
    translator.run()
    returned: Any = graph.output_node().args[0]
    results, updates = map_arg(returned, lambda node: translator.values[node].value)
    return Traced(list(results), {i: value for i, value in enumerate(updates) if value is not None})
