"""Runs a function on fake tensors, and records its ATen ops as an FX graph.

This hooks in where make_fx does, under autocast, autograd and torch.func, so PyTorch itself
decides every dtype. make_fx cannot be used as it is: after dispatch it has split attention and
rms_norm into steps, and before dispatch it mistakes `.data` and torch.func's results for constants.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch._C import DispatchKey, _functorch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx import Graph
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from assay._builder import Builder
from assay._torch.autograd import Autograd
from assay._torch.recorder import READS_DATA, Recorder
from assay._torch.table import Refusal, bind
from assay._torch.tape import Tape, unwrap

aten = torch.ops.aten

# Python's ways to a tensor's memory, which no ATen op stands for.
_ESCAPES = (
    torch.Tensor.numpy,
    torch.Tensor.tolist,
    torch.Tensor.data_ptr,
    torch.Tensor.__array__,
    torch.Tensor.__dlpack__,
)
_DATA: Any = torch.Tensor.data
_WHOLE = {
    aten.scaled_dot_product_attention: [F.scaled_dot_product_attention],
    aten.rms_norm: [F.rms_norm, torch.rms_norm],
}
_MATMULS = (torch.matmul, torch.Tensor.matmul, torch.Tensor.__matmul__)


class _Ops(TorchDispatchMode):  # type: ignore[misc]
    """Sees the ATen ops that are left under autograd."""

    supports_higher_order_operators = True

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if self._recorder.tape.paused or func.namespace in ("prim", "profiler"):
            return func(*args, **kwargs)
        with self._recorder.at(func.name().partition(".")[0]):
            if isinstance(func, torch._ops.HigherOrderOperator):
                raise Refusal("it takes functions as operands")
            # In inference mode there is no autograd to split a composite op.
            composite = DispatchKey.CompositeImplicitAutograd
            if torch._C._dispatch_has_kernel_for_dispatch_key(func.name(), composite):
                with self:
                    return func._op_dk(composite, *args, **kwargs)
            return self._recorder.record(func, args, kwargs)


class _Functions(TorchFunctionMode):  # type: ignore[misc]
    """Sees calls of PyTorch's Python functions, before autograd has split them."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self._recorder = recorder
        self._tape = recorder.tape
        self._autograd = Autograd(recorder.tape)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        transforms = [level.key() for level in _functorch.get_interpreter_stack() or ()]
        self._recorder.func_grad_mode = torch.is_grad_enabled() if transforms else None
        with self._recorder.at(getattr(func, "__name__", str(func))):
            args, kwargs = tree_map_only(torch.Tensor, self._tape.fake, (args, kwargs or {}))
            self._autograd.note_saved_tensor_hooks()
            if func in _ESCAPES:
                raise Refusal(READS_DATA)
            if func == _DATA.__set__:
                raise Refusal("it assigns to .data; use copy_")
            if func in self._autograd.handlers:
                return self._autograd.handlers[func](*args, **kwargs)
            if transforms:
                args, kwargs = tree_map_only(torch.Tensor, self._autograd.separate, (args, kwargs))
            if func == _DATA.__get__:
                return args[0].detach()
            if func is F.multi_head_attention_forward:
                # Stay active inside it, to see its attention whole.
                with self:
                    return torch.overrides.redispatch_function(func, types, args, kwargs)
            whole = _whole_op(func, args, kwargs)
            if whole and all(key == _functorch.TransformType.Grad for key in transforms):
                return self._record_whole(func, whole, args, kwargs)
            return func(*args, **kwargs)

    def _record_whole(self, func: Any, overload: Any, args: Any, kwargs: Any) -> torch.Tensor:
        with self._tape.pause():
            result: torch.Tensor = func(*args, **kwargs)
        arguments = bind(overload, args, kwargs)
        if overload is not aten.rms_norm.default and torch.is_autocast_enabled(result.device.type):
            for name, value in arguments.items():
                if isinstance(value, torch.Tensor) and value.is_floating_point():
                    arguments[name] = value.to(result.dtype)
        self._recorder.record_call(overload, arguments, unwrap(result))
        return result


def _whole_op(func: Any, args: Any, kwargs: Any) -> Any:
    """The composite op to record in place of the steps that autograd would split a call into."""
    for packet, functions in _WHOLE.items():
        if func in (packet, packet.default, *functions):
            return packet.default
    # With other shapes, PyTorch's way of folding the batch decides how the gradient is rounded.
    if func in _MATMULS and not kwargs and isinstance(args[1], torch.Tensor):
        a, b = args
        if a.dim() > 2 and a.shape[:-2] == b.shape[:-2]:
            return aten.matmul.default
    return None


def capture(
    builder: Builder, function: Callable[..., Sequence[Any]], examples: Sequence[torch.Tensor]
) -> Graph:
    """The function's graph. It returns the results, and each input's new contents or None."""
    fake_mode = FakeTensorMode(allow_non_fake_inputs=True, allow_fallback_kernels=False)
    tape = Tape(fake_mode)
    recorder = Recorder(builder, tape)
    with recorder.at("an input"):
        inputs = [tape.add_input(example) for example in examples]
    try:
        with fake_mode, _Ops(recorder), _Functions(recorder):
            results = function(*inputs)
    finally:
        # The function may have caught the refusal, and gone on along another path.
        if recorder.refusal:
            raise recorder.refusal
    with recorder.at("a result"):
        if not all(isinstance(result, torch.Tensor) for result in results):
            raise Refusal("it is not a tensor of PyTorch")
        if any(result.is_complex() for result in results):
            raise Refusal("it is complex; return torch.view_as_real of it")
        nodes = [tape.read(result) for result in results]
    tape.graph.output((nodes, [tape.updated(tensor) for tensor in inputs]))
    return tape.graph
