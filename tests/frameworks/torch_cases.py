"""Holds a traced PyTorch function against the same function run eagerly."""

import re

import torch
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only, tree_unflatten

import assay
from assay import _torch
from assay._arrays import dtype_name
from assay._builder import Builder


class Draw:
    """Makes the same inputs on every run, with floats in one dtype."""

    def __init__(self, dtype=torch.float32, seed=1):
        self.dtype = dtype
        self.generator = torch.Generator().manual_seed(seed)

    def __call__(self, *shape):
        return torch.randn(shape, generator=self.generator).to(self.dtype)

    def between(self, low, high, *shape):
        return (low + (high - low) * torch.rand(shape, generator=self.generator)).to(self.dtype)

    def integers(self, low, high, *shape, dtype=torch.int64):
        return torch.randint(low, high, shape, generator=self.generator, dtype=dtype)

    def mask(self, *shape):
        return self.integers(0, 2, *shape).bool()

    def distinct(self, *shape):
        """Floats with no ties, even in bf16."""
        count = torch.Size(shape).numel()
        return (
            ((torch.randperm(count, generator=self.generator) - count // 2) / 8)
            .reshape(shape)
            .to(self.dtype)
        )


def spoilt(tensor):
    """The tensor with one element changed: its largest finite one, by a quarter if a float."""
    flat = tensor.detach().flatten().clone()
    if not tensor.is_floating_point():
        flat[0] = ~flat[0]
        return flat.reshape(tensor.shape)
    wide = flat.double()
    place = wide.nan_to_num(0, 0, 0).abs().argmax()
    wide[place] = wide[place] * 0.75 if wide[place].isfinite() and wide[place] != 0 else 1
    return wide.to(tensor.dtype).reshape(tensor.shape)


def run(function, *inputs, **keywords):
    """The eager result, with the inputs left as they were."""
    inputs, keywords = tree_map_only(
        torch.Tensor,
        lambda x: x.detach().clone().requires_grad_(x.requires_grad),
        (inputs, keywords),
    )
    return function(*inputs, **keywords)


def statements(function, *tensors):
    """The op of each statement that the function is traced to."""
    builder = Builder()
    inputs = [builder.input("x", dtype_name(x.dtype), tuple(x.shape)) for x in tensors]
    _torch.trace(builder, lambda *xs: tree_leaves(function(*xs)), tensors, inputs)
    return re.findall(r"= (\w+)\(", builder.text())


def check(function, *inputs, **keywords):
    """Eager PyTorch passes, and fails once any one of its results is spoilt."""
    got = run(function, *inputs, **keywords)
    report = assay.judge(got, function, *inputs, **keywords)
    assert report.verdict == "pass", report
    results, structure = tree_flatten(got)
    for position, result in enumerate(results):
        wrong = tree_unflatten(
            [*results[:position], spoilt(result), *results[position + 1 :]], structure
        )
        report = assay.judge(wrong, function, *inputs, **keywords)
        assert report.verdict == "fail", f"result {position} was spoilt, but: {report}"
