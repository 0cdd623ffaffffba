"""Fuel for Inductor. PyTorch asks its own bisector before each step that it can do without."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from unittest.mock import patch

from torch._inductor.compiler_bisector import CompilerBisector

from assay_port import Fuel

# An op that is not lowered calls the eager kernel.
STEPS = {
    "decomposition": "decomposition of",
    "pre_grad_passes": "pre-grad pass",
    "joint_graph_passes": "joint graph pass",
    "post_grad_passes": "post-grad pass",
    "lowerings": "lowering of",
}


def op_of(text: str) -> str:
    """PyTorch names an overload by its repr, and a node by its op and a number."""
    return text.split("'")[1] if "'" in text else text.rstrip("0123456789").removesuffix("_")


@contextmanager
def limited_steps(fuel: Fuel | None, has_no_code: bool) -> Iterator[None]:
    def is_left_out(_backend: str, kind: str, name: Callable[[], str] = str) -> bool:
        if has_no_code and kind == "lowerings":
            return True
        return bool(fuel and kind in STEPS and not fuel.take(f"{STEPS[kind]} {op_of(name())}"))

    with patch.object(CompilerBisector, "disable_subsystem", staticmethod(is_left_out)):
        yield
