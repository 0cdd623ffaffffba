"""The statements that take several lines in tinygrad: gradients and assignments."""

from assay_port import Graph, Literal, Statement, Unsupported
from assay_port.dataflow import between, names_in, producer, results_of
from assay_port.source import Dialect, Site

# tinygrad differentiates the formula that an op expands to. For these, that gives the adjoint of
# docs/gradients.md. For the others it has other roundings, or treats ties in another way.
SAME_ADJOINTS = """add sub mul mulacc neg relu maximum minimum where cast reshape permute expand
    flip pad shrink slice stack concat contiguous contiguous_backward copy detach sum mean max min
    matmul cumsum gather sqrt exp2 log2 conv1d conv2d conv3d lt le gt ge eq ne"""


def dependents(graph: Graph, value: int, end: int) -> set[int]:
    """The value, and those before `end` that read its buffer. An assign's result is realised."""
    reached = {value}
    for statement in graph.statements:
        if statement.result < end and statement.op != "assign" and names_in(statement) & reached:
            reached |= results_of(statement)
    return reached


class TinygradDialect(Dialect):
    def lines(self, graph: Graph) -> list[str]:
        lines = []
        for statement in graph.statements:
            if statement.op == "grad":
                lines += self.gradient(graph, statement)
            elif statement.op == "assign":
                lines += self.assignment(graph, statement)
            else:
                lines.append(self.line(graph, statement))
        return lines

    def gradient(self, graph: Graph, statement: Statement) -> list[str]:
        """To tinygrad, values that are computed alike are one. So the loss is computed once more,
        from a copy of the variable that nothing else can equal."""
        loss, x = statement.operands
        if isinstance(loss, Literal) or isinstance(x, Literal):
            raise Unsupported("gradient takes tensors")
        if not graph.types[x].is_float:
            raise Unsupported("tinygrad differentiates only with respect to floats")
        if any(s.op == "assign" and s.result < statement.result for s in graph.statements):
            raise Unsupported("a gradient after an assignment")
        steps = between(graph, x, loss)
        for step in steps:
            if step.op not in SAME_ADJOINTS.split():
                raise Unsupported(f"tinygrad has its own rule for the gradient of {step.op}")
        dtypes = {graph.types[y].dtype for y in (x, *(step.result for step in steps))}
        if not dtypes <= {"f16", "f32", "f64", "bool"}:
            raise Unsupported("a gradient through integers, bf16 or fp8")
        active = {x}
        for step in steps:
            if (
                step.op != "detach"
                and graph.types[step.result].is_float
                and names_in(step) & active
            ):
                active.add(step.result)
        if loss not in active:
            raise Unsupported("gradient takes only a variable that the loss depends on")
        name, variable = f"gradient{statement.result}", f"{self.prefix}{x}"
        return [
            f"def {name}({variable}):",
            *(f"    {self.line(graph, step)}" for step in steps),
            f"    return {self.prefix}{loss}.gradient({variable})[0]",
            f"{self.prefix}{statement.result} = {name}({variable}.clone().realize())",
        ]

    def assignment(self, graph: Graph, statement: Statement) -> list[str]:
        """Our names keep their values, so those that read the buffer and are used later are copied
        first. The assigned value stays lazy, and may read the buffer that it overwrites."""
        view, value = statement.operands
        buffer = producer(graph, view)
        while buffer.op not in ("input", "assign"):
            buffer = producer(graph, buffer.operands[0])
        if buffer.layout:
            raise Unsupported("an assignment to an input that has a layout")
        later = [s for s in graph.statements if s.result > statement.result]
        used = set(graph.outputs).union(*map(names_in, later))
        kept = sorted(dependents(graph, buffer.result, statement.result) & used)
        kept_names = [f"{self.prefix}{x}" for x in kept]
        whole = f"{self.prefix}{buffer.result}"
        if isinstance(value, Literal):
            text = self.literal(Site(statement, [], graph.type_of(view)), 1, value)
        else:
            text = f"{self.prefix}{value}"
        return [
            f"{whole}.realize()",
            *(f"old_{name} = {name}.clone().realize()" for name in kept_names),
            f"{self.prefix}{view}.assign({text}).realize()",
            f"{self.prefix}{statement.result} = {whole}.realize()",
            *(f"{name} = old_{name}" for name in kept_names),
        ]
