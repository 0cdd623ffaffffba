"""Records a backward pass as one node, which becomes the graph's own `grad`.

PyTorch's backward pass still runs on the fake tensors, unrecorded, so its errors and its unused
inputs are the real ones. Whatever could make it differ from the forward's derivative is refused.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import torch
from torch._C import _functorch
from torch.autograd.function import BackwardCFunction
from torch.fx import Node

from assay._torch.table import Refusal
from assay._torch.tape import Tape, gradients, select_result, unwrap

Tensors: TypeAlias = torch.Tensor | Sequence[torch.Tensor]


def vjp(function: Callable[..., Any]) -> Callable[..., tuple[torch.Tensor, ...]]:
    """Makes a function of (*inputs, cotangent) that gives the gradient of each floating input.

    For a function with several results, the cotangent is a tuple with one tensor for each.
    """

    def backward(*arguments: Any, **keywords: Any) -> tuple[torch.Tensor, ...]:
        *inputs, cotangent = arguments
        leaves = []
        for position, value in enumerate(inputs):
            if isinstance(value, torch.Tensor) and value.is_floating_point():
                inputs[position] = value.detach().requires_grad_()
                leaves.append(inputs[position])
        with torch.enable_grad():
            result = function(*inputs, **keywords)
        return tuple(torch.autograd.grad(result, leaves, cotangent, materialize_grads=True))

    return backward


def _listed(tensors: Any) -> list[Any]:
    return [tensors] if isinstance(tensors, torch.Tensor) else list(tensors)


def _steps(outputs: Sequence[torch.Tensor]) -> Iterator[Any]:
    """The nodes of autograd's own graph under `outputs`."""
    stack: list[Any] = [output.grad_fn for output in outputs]
    seen = {None}
    while stack:
        step = stack.pop()
        if step not in seen:
            seen.add(step)
            yield step
            stack.extend(following for following, _ in step.next_functions)


def _has_hooks(step: Any) -> bool:
    """A node does not list its hooks, but the handle of a new one leads to them."""
    for register in (step.register_hook, step.register_prehook):
        with register(lambda *_: None) as handle:
            if len(handle.hooks_dict_ref()) > 1:
                return True
    return False


class Autograd:
    """Stands in for the functions in `handlers` while a function is traced."""

    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self._retained: list[torch.Tensor] = []
        self._variables: dict[torch.Tensor, Node] = {}  # A tensor hashes by its identity.
        self._hooked = False
        self.handlers: dict[Any, Callable[..., Any]] = {
            torch.autograd.grad: self._grad,
            torch.autograd.backward: self._backward,
            torch.Tensor.backward: self._tensor_backward,
            torch.Tensor.requires_grad_: self._requires_grad,
            torch.Tensor.retain_grad: self._retain_grad,
            torch.Tensor.register_hook: self._register_hook,
            torch.Tensor.register_post_accumulate_grad_hook: self._register_hook,
        }

    def separate(self, tensor: torch.Tensor) -> torch.Tensor:
        """A copy of a variable of torch.func for an op to use, or any other tensor as it is.

        Such a variable wraps a tensor that the function may use as a constant too. Ops reach the
        tape unwrapped, so it could not tell the two apart.
        """
        variable = self._variable(tensor)
        if variable is None:
            return tensor
        with self._tape.redefined(unwrap(tensor), variable):
            return tensor.clone()

    def _variable(self, tensor: torch.Tensor) -> Node | None:
        while _functorch.is_functorch_wrapped_tensor(tensor):
            if tensor in self._variables:
                return self._variables[tensor]
            tensor = _functorch.get_unwrapped(tensor)
        return None

    def _node(self, tensor: torch.Tensor) -> Node:
        return self._variable(tensor) or self._tape.read(tensor)

    def _requires_grad(self, tensor: torch.Tensor, requires_grad: bool = True) -> torch.Tensor:
        if _functorch.is_gradtrackingtensor(tensor):
            self._variables[tensor] = self._tape.add(
                torch.ops.aten.alias.default, (), {"x": self._node(tensor)}, val=unwrap(tensor)
            )
        return tensor.requires_grad_(requires_grad)

    def _retain_grad(self, tensor: torch.Tensor) -> None:
        self._retained.append(tensor)

    def _register_hook(self, tensor: torch.Tensor, hook: Any) -> Any:
        self._hooked = True
        return tensor.register_hook(hook)

    def note_saved_tensor_hooks(self) -> None:
        """Such hooks may give the backward pass other values, unless they are PyTorch's own."""
        hooks = torch._C._autograd._top_saved_tensors_default_hooks(False)
        if hooks and not getattr(hooks[0], "__module__", "").startswith("torch."):
            self._hooked = True

    def _check(self, outputs: Sequence[torch.Tensor]) -> None:
        hooked = self._hooked or any(
            real._backward_hooks or real._post_accumulate_grad_hooks
            for real in self._tape.closure()
        )
        for step in _steps(outputs):
            if isinstance(step, BackwardCFunction):
                name = type(step).__name__.removesuffix("Backward")
                raise Refusal(
                    f"{name} is an autograd.Function, whose backward may not be the derivative "
                    "of its forward; write the reference with plain ops"
                )
            hooked = hooked or _has_hooks(step)
        if hooked:
            raise Refusal("a hook may change the gradient")
        for level in (_functorch.get_interpreter_stack() or ())[1:]:
            is_grad = level.key() == _functorch.TransformType.Grad
            if is_grad and not _functorch.CGradInterpreterPtr(level).prevGradMode():
                raise Refusal("it is under no_grad inside another transform")

    def _grad(
        self, outputs: Tensors, inputs: Tensors, grad_outputs: Any = None, **options: Any
    ) -> tuple[torch.Tensor | None, ...]:
        outputs, inputs = _listed(outputs), _listed(inputs)
        cotangents = [None] * len(outputs) if grad_outputs is None else _listed(grad_outputs)
        given = [tensor for tensor in (*outputs, *inputs, *cotangents) if tensor is not None]
        transforms = {level.key() for level in _functorch.get_interpreter_stack() or ()}
        if options.get("is_grads_batched") or transforms - {_functorch.TransformType.Grad}:
            raise Refusal("a gradient under vmap or jvp is not supported")
        if not all(isinstance(t, torch.Tensor) and t.is_floating_point() for t in given):
            raise Refusal("it takes only real floating tensors")
        for tensor in filter(_functorch.is_gradtrackingtensor, inputs):
            if tensor not in self._variables:
                raise Refusal("inside torch.func, it takes only the transform's own variables")
        self._check(outputs)

        materialize = options.pop("materialize_grads", False)
        with self._tape.pause():
            found = torch.autograd.grad(outputs, inputs, cotangents, **options)
            # A gradient may be the cotangent itself, or the same tensor as another gradient.
            results = [None if tensor is None else tensor.clone() for tensor in found]
        used = [x for x, result in zip(inputs, results, strict=True) if result is not None]
        operands = [
            [None if tensor is None else self._node(tensor) for tensor in tensors]
            for tensors in (outputs, cotangents, used)
        ]
        defined = [unwrap(result) for result in results if result is not None]
        node = self._tape.add(gradients, operands, val=defined)
        for index, tensor in enumerate(defined):
            self._tape.define(tensor, self._tape.add(select_result, (node, index), val=tensor))
        return tuple(
            torch.zeros_like(x) if result is None and materialize else result
            for x, result in zip(inputs, results, strict=True)
        )

    def _backward(
        self,
        tensors: Tensors,
        grad_tensors: Any = None,
        inputs: Tensors | None = None,
        **options: Any,
    ) -> None:
        tensors = _listed(tensors)
        if inputs is None:
            leaves = [step.variable for step in _steps(tensors) if hasattr(step, "variable")]
            inputs = leaves + [tensor for tensor in tensors if tensor.is_leaf] + self._retained
        targets = list({id(tensor): tensor for tensor in _listed(inputs)}.values())
        results = self._grad(tensors, targets, grad_tensors, allow_unused=True, **options)
        for target, result in zip(targets, results, strict=True):
            if result is None:
                continue
            if not target.is_leaf:
                target.retain_grad()  # Reading .grad would warn without this.
            if target.grad is None:
                target.grad = result
            elif options.get("create_graph") or not target.is_leaf:
                target.grad = target.grad + result
            else:
                target.grad.add_(result)

    def _tensor_backward(self, tensor: torch.Tensor, gradient: Any = None, **options: Any) -> None:
        self._backward(tensor, gradient, **options)
