"""Moves a framework's tensors to NumPy arrays and back, and imports none that is not in use."""

import sys
from typing import Any, Literal

import numpy as np

from assay._arrays import DTYPES, Array, dtype_name

Framework = Literal["numpy", "torch", "jax"]


def framework_of(value: object) -> Framework | None:
    """None for anything but a tensor."""
    if isinstance(value, np.ndarray):
        return "numpy"
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
        return "torch"
    if "jax" in sys.modules and isinstance(value, sys.modules["jax"].Array):
        return "jax"
    return None


def _torch_integer(size: int) -> Any:
    return getattr(sys.modules["torch"], f"int{8 * size}")


def to_numpy(tensor: Any) -> Array:
    """Shares the tensor's memory, where that is the host's."""
    if framework_of(tensor) != "torch":
        return np.asarray(tensor)
    if tensor._is_zerotensor():  # some gradients are, and they have no memory
        tensor = tensor.clone()
    # NumPy's DLPack has no bf16 or fp8, so the bits cross as integers.
    bits = tensor.detach().resolve_neg().cpu().view(_torch_integer(tensor.element_size()))
    return np.from_dlpack(bits).view(DTYPES[dtype_name(tensor.dtype)])


def from_numpy(array: Array, framework: Framework) -> Any:
    """A copy, on the framework's default device."""
    if framework == "jax":
        return sys.modules["jax"].numpy.array(array)
    if framework == "numpy":
        return np.array(array)
    torch = sys.modules["torch"]
    bits = torch.from_dlpack(np.array(array, order="C").view(f"i{array.itemsize}"))
    return bits.view(getattr(torch, array.dtype.name))


def strides_of(tensor: Any) -> tuple[int, ...]:
    """In elements. A JAX array has none."""
    if framework_of(tensor) == "torch":
        return tuple(tensor.stride())
    return tuple(stride // tensor.itemsize for stride in getattr(tensor, "strides", ()))


def _laid_out(array: Array, strides: tuple[int, ...], offset: int) -> tuple[Array, Array]:
    """A fresh buffer, and the elements in it. What lies between them is NaN, or has every bit."""
    reaches = [stride * max(size - 1, 0) for stride, size in zip(strides, array.shape, strict=True)]
    first = offset - sum(reach for reach in reaches if reach < 0)
    length = first + sum(reach for reach in reaches if reach > 0) + 1
    buffer = np.full(length * array.itemsize, 0xFF, np.uint8).view(array.dtype)
    in_bytes = [stride * array.itemsize for stride in strides]
    elements: Array = np.ndarray(array.shape, array.dtype, buffer, first * array.itemsize, in_bytes)
    elements[...] = array
    return buffer, elements


def like(array: Array, example: Any) -> Any:
    """A new tensor with these elements, and the example's kind, strides and device."""
    framework = framework_of(example)
    if framework == "jax":
        return sys.modules["jax"].device_put(np.array(array), example.sharding)
    if framework == "numpy":
        return _laid_out(array.astype(example.dtype, copy=False), strides_of(example), 0)[1]
    # A kernel may branch on alignment, and no hardware asks for more than this many elements.
    offset = example.storage_offset() % 256
    buffer, _ = _laid_out(array, strides_of(example), offset)
    storage = from_numpy(buffer, "torch").to(example.device)
    tensor = storage.as_strided(example.shape, example.stride(), offset)
    return tensor.detach().requires_grad_(example.requires_grad)


def is_on_tensor_cores(tensor: Any) -> bool:
    """Whether its device is a GPU, whose sums of products are aligned and cut."""
    framework = framework_of(tensor)
    if framework == "jax":
        return any(device.platform == "gpu" for device in tensor.devices())
    return framework == "torch" and bool(tensor.is_cuda)
