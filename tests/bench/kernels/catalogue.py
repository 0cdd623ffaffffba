"""What the files of kernels share: a problem has one reference, and right and wrong kernels."""

import functools
from dataclasses import dataclass, field

import torch

PROBLEMS = []


@dataclass
class Problem:
    family: str
    name: str
    reference: object
    make_inputs: object
    kernels: list = field(default_factory=list)  # of (name, is_right, function)

    def __post_init__(self):
        PROBLEMS.append(self)

    def inputs(self):
        torch.manual_seed(0)
        return self.make_inputs()

    def right(self, name, kernel, **options):
        self.kernels.append((name, True, functools.partial(kernel, **options)))

    def wrong(self, name, kernel, **options):
        self.kernels.append((name, False, functools.partial(kernel, **options)))


def normal(dtype, *shape, scale=1.0):
    return (torch.randn(shape) * scale).to(dtype)


def keep_bits(x, bits, nearest=False):
    """An f32 tensor with this many significand bits, cut or rounded."""
    step = 1 << (24 - bits)
    return ((x.contiguous().view(torch.int32) + (step // 2) * nearest) & -step).view(torch.float32)
