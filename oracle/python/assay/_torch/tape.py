"""Records ops on fake tensors as an FX graph with no mutation and no aliasing.

A write to a view becomes a new value of the tensor that owns the storage, and every view of
that storage is taken again when it is next read. Where autograd would not follow an operand,
the graph has a detach.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch._C import _functorch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.fx import Graph, Node
from torch.utils._pytree import tree_map_only

from assay._errors import Source
from assay._torch.table import Refusal, Type
from assay._torch.terms import DTYPES


# The targets of the nodes that are not ATen ops. Nothing calls them: the translator knows each.
def closed_over() -> None:
    """A real tensor, in meta["tensor"]."""


def stop_gradient(x: Node) -> None:
    """`x`, which autograd does not follow here."""


def write_view(base: Node, value: Node) -> None:
    """`base`, with `value` in place of the elements that the node meta["view"] picks."""


def gradients(outputs: list[Node], cotangents: list[Node | None], inputs: list[Node]) -> None:
    """The results of torch.autograd.grad."""


def select_result(results: Node, index: int) -> None:
    """One of an op's several results."""


@dataclass
class _Slot:
    """What a tensor holds. It keeps the tensor alive, so that its id stays its own."""

    tensor: torch.Tensor
    node: Node
    base: _Slot | None = None  # What a view was taken from.
    detached: bool = False  # A view that autograd does not link to its base.
    version: int = 0  # An owner's count of writes, or the count at which a view was taken.

    @property
    def owner(self) -> _Slot:
        return self.base.owner if self.base else self


def unwrap(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor inside the wrappers of torch.func."""
    while _functorch.is_functorch_wrapped_tensor(tensor):
        tensor = _functorch.get_unwrapped(tensor)
    return tensor


def storage_of(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def check_supported(tensor: torch.Tensor) -> None:
    if tensor.layout != torch.strided or tensor.is_nested:
        raise Refusal("a graph holds only dense tensors")
    if tensor.dtype not in DTYPES and tensor.dtype not in (torch.complex64, torch.complex128):
        raise Refusal(f"a graph has no dtype for {tensor.dtype}")


class Tape:
    """The graph so far, and the node that each tensor holds now."""

    def __init__(self, fake_mode: FakeTensorMode) -> None:
        self.graph = Graph()
        self.source: Source | None = None  # The user's line, for the nodes that are added next.
        self.paused = False
        self._fake_mode = fake_mode
        self._slots: dict[int, _Slot] = {}
        self._fakes: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        self._stops: dict[Node, Node] = {}

    @contextlib.contextmanager
    def pause(self) -> Iterator[None]:
        """Lets ops run, for their types and for autograd, without adding nodes."""
        paused, self.paused = self.paused, True
        try:
            yield
        finally:
            self.paused = paused

    def add(self, target: Any, args: Any, kwargs: Any = None, *, val: Any, **meta: Any) -> Node:
        node = self.graph.create_node("call_function", target, tuple(args), kwargs, name="n")
        node.meta.update(meta, source=self.source, type=tree_map_only(torch.Tensor, Type.of, val))
        return node

    def add_input(self, example: torch.Tensor) -> torch.Tensor:
        check_supported(example)
        with self._fake_mode:
            fake = torch.empty_strided(
                example.shape, example.stride(), dtype=example.dtype, device=example.device
            )
        node = self.graph.placeholder("input")
        node.meta.update(source=self.source, type=Type.of(fake))
        self.define(fake, node)
        return fake.requires_grad_(example.requires_grad)

    def fake(self, tensor: torch.Tensor) -> torch.Tensor:
        """The stand-in for a tensor that the function closes over, so that it is never changed."""
        if isinstance(tensor, FakeTensor) or _functorch.is_functorch_wrapped_tensor(tensor):
            return tensor
        if id(tensor) not in self._fakes:
            check_supported(tensor)
            if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
                raise Refusal(f"a {type(tensor).__name__} has ops of its own")
            with self.pause():
                fake = self._fake_mode.from_tensor(tensor, static_shapes=True)
            self._fakes[id(tensor)] = tensor, fake
            self.define_constant(fake, tensor)
            if tensor.is_leaf and tensor.grad is not None:
                fake.grad = self.fake(tensor.grad)
        return self._fakes[id(tensor)][1]

    def closure(self) -> list[torch.Tensor]:
        """The real tensors that the function has used."""
        return [real for real, _ in self._fakes.values()]

    def define(self, tensor: torch.Tensor, node: Node) -> None:
        self._slots[id(tensor)] = _Slot(tensor, node)

    @contextlib.contextmanager
    def redefined(self, tensor: torch.Tensor, node: Node) -> Iterator[None]:
        slot = self._slot(tensor)
        self.define(slot.tensor, node)
        try:
            yield
        finally:
            self._slots[id(slot.tensor)] = slot

    def define_constant(self, fake: torch.Tensor, real: torch.Tensor) -> None:
        self.define(fake, self.add(closed_over, (), val=fake, tensor=real))

    def define_view(
        self, tensor: torch.Tensor, node: Node, base: torch.Tensor, *, detached: bool
    ) -> None:
        slot = self._slot(base)
        self._slots[id(tensor)] = _Slot(tensor, node, slot, detached, slot.owner.version)

    def read(self, tensor: torch.Tensor, *, followed: bool = True) -> Node:
        """The tensor's present value. `followed` says whether a gradient may flow back to it."""
        node = self._current(self._slot(tensor))
        if followed or not (tensor.is_floating_point() or tensor.is_complex()):
            return node
        if node not in self._stops:
            self._stops[node] = self.add(stop_gradient, (node,), val=node.meta["type"])
        return self._stops[node]

    def write(self, tensor: torch.Tensor, node: Node, *, hidden: bool) -> None:
        """Gives a tensor new contents. A `hidden` write is one that autograd does not see."""
        slot = self._slot(tensor)
        while slot.base:
            hidden |= slot.detached
            view = self._current(slot)
            slot = slot.base
            base = self._current(slot)
            node = self.add(write_view, (base, node), val=base.meta["type"], view=view)
        storage = storage_of(slot.tensor)
        for _, other in self._fakes.values():
            if other is not slot.tensor and storage_of(other) == storage:
                raise Refusal("it writes to memory that two closed-over tensors share")
        node.meta["hidden"] = hidden
        slot.node = node
        slot.version += 1

    def updated(self, tensor: torch.Tensor) -> Node | None:
        """The last contents of an input's memory, if anything wrote to it."""
        owner = self._slot(tensor).owner
        return owner.node if owner.version else None

    def _slot(self, tensor: torch.Tensor) -> _Slot:
        slot = self._slots.get(id(self.fake(unwrap(tensor))))
        if slot is None:
            raise Refusal(
                "it uses a tensor that no traced op made, such as one cached by an earlier trace"
            )
        return slot

    def _current(self, slot: _Slot) -> Node:
        if slot.base and slot.version != slot.owner.version:
            slot.node = self._take_again(slot.node, self._current(slot.base))
            slot.version = slot.owner.version
        return slot.node

    def _take_again(self, view: Node, base: Node) -> Node:
        """A copy of a view's nodes that starts from `base`."""
        operand = view.all_input_nodes[0]
        if view.target is select_result or operand.target is stop_gradient:
            base = self._take_again(operand, base)
        return self.graph.node_copy(view, lambda _: base)
