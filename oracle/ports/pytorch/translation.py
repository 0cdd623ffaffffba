"""A graph as the source of one PyTorch function, and of the arguments that it is called with."""

import math
import zlib
from dataclasses import replace

import torch

from assay_port import Graph, Literal, Statement, Unsupported
from assay_port.dataflow import between, can_trap, results_of
from assay_port.source import LONG_NAMES, ML_DTYPES, Dialect, Site, indented, spell
from assay_port.symbolic import var_name, with_symbols
from pytorch.spellings import COMPARISONS, OPS, PREFIX, dtype_text, spellings, takes_number

# These ops' results may be their operands, or views of them.
MAY_ALIAS = """reshape permute expand shrink slice dynamic_slice bitcast cast contiguous detach pad
    contiguous_backward copy shard resize sum prod max min mean logsumexp"""
# For these, PyTorch's derivative is not the one in docs/gradients.md. It gives a tie to one
# element, or has another formula with other roundings.
OTHER_ADJOINTS = """maxpool1d maxpool2d maxpool3d cummax topk scatter prod cumprod div rsqrt expm1
    fmod copysign recip abs atan2"""
# PyTorch gives these a gradient of zero, where we give none, and 0 * inf is not 0.
STEPS = ("trunc", "floor", "ceil", "round", "sign")
# The derivatives of these are made of the same ops, so they can be differentiated again.
CLOSED = """add sub mul neg exp sin cos sum matmul where reshape permute expand flip pad shrink
    relu maximum minimum mean slice gather stack concat cast contiguous contiguous_backward copy
    shard detach grad"""
PROMOTING = ("add", "sub", "mul", "div", "maximum", "minimum", *COMPARISONS)


def name(value: int) -> str:
    return f"{PREFIX}{value}"


def named_operands(statement: Statement) -> list[int]:
    return [x for x in statement.operands if isinstance(x, int)]


class Translation:
    """`rotation` moves every draw on by so many spellings. With `is_dynamic`, the vars and the
    Python numbers among the operands are arguments of the function, and not constants in it."""

    def __init__(self, graph: Graph, rotation: int = 0, is_dynamic: bool = False) -> None:
        self.graph = graph = with_symbols(graph) if is_dynamic else graph
        self.rotation, self.is_dynamic = rotation, is_dynamic
        self.vars = [var_name(s.result) for s in graph.statements if s.op == "var"]
        self.producers = {x: s for s in graph.statements for x in results_of(s)}
        self.inputs = [s for s in graph.statements if s.op == "input"]
        self.numbers: list[int | float] = []
        self.variables: list[int] = []  # of the gradients that are being written
        self.dialect = Dialect(dict.fromkeys(OPS, self.form), PREFIX, dtype_text, self.literal)
        self.body = [line for s in graph.statements for line in self.lines(s)]

    def draw(self, statement: Statement, purpose: str, count: int) -> int:
        """It ignores sizes and the other statements, so it stays as the graph is reduced."""
        if self.variables:
            return 0  # spellings of one op differ in their derivatives at ties
        result = self.graph.types[statement.result]
        key = f"{purpose} {statement.op} {result.dtype} {len(result.shape)}"
        return (zlib.adler32(key.encode()) % 251 + self.rotation) % count

    def form(self, site: Site) -> str:
        forms = spellings(site)
        if self.variables and site.statement.op in STEPS:
            return f"{forms[0]}.detach()"
        if self.variables and site.statement.op == "relu":  # PyTorch lets a NaN's through
            return "torch.relu(torch.where({0}.isnan(), {0}.detach(), {0}))"
        return forms[self.draw(site.statement, "spelling", len(forms))]

    def literal(self, site: Site, place: int, x: Literal) -> str:
        if not takes_number(site, place, x) or self.draw(site.statement, "number", 5) == 4:
            return f"torch.tensor({spell(x)}, dtype={dtype_text(x.dtype)}, device=device)"
        if not self.is_dynamic or x.dtype == "bool":
            return spell(x)
        self.numbers.append(x.value)
        return f"s{len(self.numbers) - 1}"

    def promoted(self, statement: Statement) -> Statement:
        """Drops the cast of a second operand that PyTorch's type promotion would make anyway."""
        operands = named_operands(statement)
        if statement.op not in PROMOTING or len(operands) < 2:
            return statement
        cast = self.producers[operands[1]]
        if cast.op != "cast" or not named_operands(cast):
            return statement
        first, second = (self.graph.type_of(x) for x in (operands[0], cast.operands[0]))
        # Operands of rank 0 have other rules, bool cannot be subtracted, and fp8 is not promoted.
        if not (first.shape and second.shape) or second.dtype[:2] in ("bo", "f8"):
            return statement
        ours, theirs = (getattr(torch, LONG_NAMES[x.dtype]) for x in (first, second))
        if torch.promote_types(ours, theirs) != ours or not self.draw(statement, "promotion", 2):
            return statement
        return replace(statement, operands=[operands[0], cast.operands[0]])

    def lines(self, statement: Statement) -> list[str]:
        if statement.op == "input":
            return []
        if statement.op == "var":
            value = f"torch.full((), {var_name(statement.result)}, device=device)"
            return [f"{name(statement.result)} = {value}"]
        if statement.op == "grad":
            return self.gradient(statement)
        if statement.op == "assign":
            return self.assignment(statement)
        return self.dialect.line(self.graph, self.promoted(statement)).split("; ")

    def has_other_adjoint(self, step: Statement) -> bool:
        result = self.graph.types[step.result]
        if not result.is_float:
            return step.op == "assign"
        if self.variables:
            return step.op not in CLOSED.split()
        if step.op == "matmul" and result.dtype in ("f16", "bf16"):
            # It folds a broadcast batch into one product, where we round that of each batch.
            first, second = (self.graph.type_of(x).shape[:-2] for x in step.operands)
            return first != second
        if step.op in ("max", "min"):  # only over all axes does it select, and not multiply
            return bool(result.shape)
        return step.op in (*OTHER_ADJOINTS.split(), "assign")

    def gradient(self, statement: Statement) -> list[str]:
        """The loss is made a function of x, since torch.compile breaks at autograd.grad."""
        loss, x = statement.operands
        result = name(statement.result)
        if isinstance(loss, Literal) or isinstance(x, Literal) or not self.graph.types[x].is_float:
            raise Unsupported("PyTorch differentiates only with respect to a tensor of floats")
        path = between(self.graph, x, loss)
        for step in path:
            if self.has_other_adjoint(step):
                raise Unsupported(f"PyTorch has its own rule for this gradient of {step.op}")
        if any(self.graph.types[y].dtype[:2] == "f8" for y in (x, *(s.result for s in path))):
            raise Unsupported("PyTorch has its own rule for a gradient in fp8")
        if any(y in self.variables for step in path for y in results_of(step)):
            raise Unsupported("a second gradient is by a value inside the function of the first")
        self.variables.append(x)
        body = [line for step in path for line in self.lines(step)]
        self.variables.pop()
        function = f"loss{statement.result}"
        # With create_graph, PyTorch puts formulas in the place of some backward kernels.
        return [
            f"def {function}({name(x)}):",
            *indented([*body, f"return {name(loss)}"]),
            f"loss, backward = torch.func.vjp({function}, {name(x)})",
            f"{result} = backward(torch.ones_like(loss), create_graph={bool(self.variables)})[0]",
        ]

    def buffer_of(self, view: int) -> tuple[int, list[Statement]]:
        """The input or the assign that a view starts from, and the steps from there."""
        steps: list[Statement] = []
        while (step := self.producers[view]).op not in ("input", "assign"):
            steps.insert(0, step)
            view = named_operands(step)[0]
        return view, steps

    def require_view(self, buffer: int, steps: list[Statement]) -> None:
        """A write to a copy would be lost, so the steps are first tried on strides alone."""
        while (origin := self.producers[buffer]).op == "assign":
            buffer = self.buffer_of(named_operands(origin)[0])[0]
        shape = self.graph.types[buffer].shape
        view = torch.empty(shape, device="meta")
        if origin.layout:
            view = torch.empty_strided(shape, origin.layout.strides, device="meta")
        for step in steps:
            if step.op == "flip":
                raise Unsupported("in PyTorch, flip gives a copy and not a view")
            if step.op == "permute":
                view = view.permute(step.arguments["axes"])
            if step.op == "shrink":
                view = view[tuple(slice(*pair) for pair in step.arguments["bounds"])]
            if step.op == "reshape":
                try:
                    view = view.view(step.arguments["shape"])
                except RuntimeError as error:
                    raise Unsupported("in PyTorch, this reshape gives a copy") from error

    def reads(self, statement: Statement) -> set[int]:
        operands = named_operands(statement)
        path = (
            between(self.graph, *operands[::-1]) if statement.op == "grad" and operands[1:] else []
        )
        promoted = named_operands(self.promoted(statement))
        return {*operands, *promoted}.union(*map(self.reads, path))

    def assignment(self, statement: Statement) -> list[str]:
        """Names keep their values, so those that share the buffer and are read later are copied."""
        view, value = named_operands(statement)[0], statement.operands[1]
        buffer, steps = self.buffer_of(view)
        self.require_view(buffer, steps)
        aliases, read_later = {buffer}, set(self.graph.outputs)
        for other in self.graph.statements:
            if other.result > statement.result:
                read_later.update(self.reads(other))
            elif other.op in MAY_ALIAS.split() and aliases.intersection(named_operands(other)[:1]):
                aliases.add(other.result)
        result = name(statement.result)
        lines = [f"{result}, view = {name(buffer)}, {name(view)}"]
        lines += [f"{name(x)} = {name(x)}.clone()" for x in sorted(aliases & {*read_later, value})]
        if isinstance(value, Literal):
            return [*lines, f"view.fill_({spell(value)})"]
        return [*lines, f"view.copy_({name(value)})"]

    def function(self, title: str = "f") -> list[str]:
        parameters = [name(x.result) for x in self.inputs] + self.vars
        parameters += [f"s{i}" for i in range(len(self.numbers))]
        outputs = f"return [{', '.join(map(name, self.graph.outputs))}]"
        return [f"def {title}({', '.join(parameters)}):", *indented([*self.body, outputs])]

    def tensor(self, statement: Statement) -> str:
        type_, data = self.graph.types[statement.result], f"data{statement.result}"
        text = f"torch.tensor({data}, device=device)"
        if type_.dtype in ML_DTYPES:  # PyTorch does not take these from NumPy
            bits = f"{data}.view(np.{'int16' if type_.dtype == 'bf16' else 'uint8'})"
            text = f"torch.tensor({bits}, device=device).view({dtype_text(type_.dtype)})"
        if layout := statement.layout:
            text += f".as_strided({spell(type_.shape)}, {spell(layout.strides)}, {layout.offset})"
        return text

    def arguments(self, numbers: list[int | float]) -> str:
        """Each evaluation makes new tensors, since the function may write to them."""
        return ", ".join([*map(self.tensor, self.inputs), *self.vars, *map(spell, numbers)])

    def other_numbers(self) -> list[int | float]:
        """For an earlier call. Other integers could lead to a division by zero."""
        if can_trap(self.graph):
            return self.numbers
        return [type(x)(2 if math.isclose(x, 3) else 3) for x in self.numbers]
