"""torch.compile, with its default backend, as a port. ASSAY_TORCH_DEVICE chooses the device."""

import gc
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

# Inductor reads these as it loads. A campaign has a process for each core already.
os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
# A graph that came from a cache would fire no pass. Compiled kernels are still kept.
os.environ.setdefault("TORCHINDUCTOR_FX_GRAPH_CACHE", "0")
os.environ.setdefault("TORCHINDUCTOR_AUTOGRAD_CACHE", "0")
# With any name here, Inductor counts its patterns one by one. It logs only a node of that name.
os.environ.setdefault("TORCHINDUCTOR_PATTERN_MATCH_DEBUG", "no_node")

import torch
from torch._dynamo.utils import counters
from torch._inductor import metrics
from torch._inductor.exc import CppCompileError, InductorError

from assay_port import Failed, Fuel, Graph, Program, Result, serve
from assay_port.symbolic import vars_of
from pytorch.grouping import grouped_loops
from pytorch.port import (
    DEVICE,
    KERNEL_SETTINGS,
    ROTATIONS,
    PyTorchPort,
    call,
    execute,
    require_device,
)
from pytorch.steps import limited_steps
from pytorch.translation import Translation

# The `options` of torch.compile that each switch stands for.
OPTIONS: dict[str, dict[str, int]] = {
    "NO_PATTERN_MATCHER": {"pattern_matcher": False},
    "NO_CONSTANT_FOLDING": {"joint_graph_constant_folding": False},
    "NO_VECTORS": {"cpp.simdlen": 1},
    "NO_TAIL_VECTORS": {"cpp.enable_loop_tail_vec": False},
    "NO_TILING_HEURISTICS": {"cpp.enable_tiling_heuristics": False},
    "NO_FUSION": {"max_fusion_size": 1},
    "NO_UNROLLED_REDUCTIONS": {"unroll_reductions_threshold": 1},
    "NO_BUFFER_REUSE": {"allow_buffer_reuse": False, "inplace_buffers": False},
    "NO_LAYOUT_OPTIMIZATION": {"layout_optimization": False},
    "EMULATE_PRECISION_CASTS": {"emulate_precision_casts": True},
}
# From the last to run. With each of these backends of torch.compile, one more layer is left out.
BACKENDS = {
    "NO_INDUCTOR": "aot_eager_decomp_partition",
    "NO_DECOMPOSITIONS": "aot_eager",
    "NO_AOT_AUTOGRAD": "eager",
}
LAYERS = (
    ("code generation", "NO_CODE_GENERATION"),
    ("passes", "NO_INDUCTOR"),
    ("decompositions", "NO_DECOMPOSITIONS"),
    ("AOTAutograd", "NO_AOT_AUTOGRAD"),
    ("Dynamo", "NO_DYNAMO"),
    ("eager kernels", None),
)
METRICS = """generated_cpp_vec_kernel_count cpp_outer_loop_fused_inner_counts num_loop_reordering
    parallel_reduction_count num_comprehensive_padding num_matches_for_scatter_upon_const_tensor"""


def fired() -> list[str]:
    """The passes and patterns that have counted themselves since the counters were cleared."""
    groups = ("inductor", "inductor_pattern_matcher_per_pattern")
    names = [name for group in groups for name, count in counters[group].items() if count]
    return names + [name for name in METRICS.split() if getattr(metrics, name, 0)]


@contextmanager
def compiler_errors() -> Iterator[None]:
    """Every error of the C++ compiler is raised in one place, so its words tell them apart."""
    try:
        yield
    except InductorError as error:
        if not isinstance(error.inner_exception, CppCompileError):
            raise
        errors = re.findall(r"error: (.*)", error.inner_exception.output) or ["no diagnostic"]
        words = re.sub("\u2018.*?\u2019|'.*?'", "_", errors[0])  # without the names and types
        raise Failed(f"its C++ does not compile: {words}\n{errors[0]}") from error


def new_scope(*definition: str) -> dict[str, Any]:
    return execute(list(definition), {})


# Another binding of the vars that has the same source calls the function that is compiled already.
kept_scope = lru_cache(maxsize=8)(new_scope)


class InductorPort(PyTorchPort):
    name = "inductor"
    profiles = ("torch.profile", "inductor.profile")
    switches = (*OPTIONS, *KERNEL_SETTINGS)
    modes = ("DYNAMIC", *ROTATIONS)
    layers = LAYERS
    fuel = "blame"
    batch = 32
    input_sets = 4
    compile_seconds = 15

    def definition(self, translation: Translation) -> list[str]:
        switches = translation.graph.switches
        if "NO_DYNAMO" in switches:
            return translation.function()
        arguments = f"fullgraph=True, dynamic={'DYNAMIC' in switches}"
        if backends := [BACKENDS[name] for name in switches if name in BACKENDS]:
            arguments += f", backend={backends[0]!r}"
        elif options := {key: x for name in switches for key, x in OPTIONS.get(name, {}).items()}:
            arguments += f", options={options}"
        return [f"@torch.compile({arguments})", *translation.function()]

    def admit(self, graph: Graph) -> None:
        self.run_eagerly(graph)

    def compile(self, graph: Graph) -> Program:
        self.admit(graph)
        translation = self.translation(graph)
        self.fuel_used = None if graph.fuel is None else Fuel(graph.fuel)
        has_no_code = "NO_CODE_GENERATION" in graph.switches
        is_kept = translation.vars and not (self.fuel_used or has_no_code)
        scope = (kept_scope if is_kept else new_scope)(*self.definition(translation))
        counters.clear()
        metrics.reset()
        with compiler_errors(), limited_steps(self.fuel_used, has_no_code):
            call(translation, scope, graph)  # the first call compiles
        features = fired()

        def program(graph: Graph) -> Result:
            try:
                return Result(call(translation, scope, graph), features=features)
            except RuntimeError:
                self.admit(graph)  # other inputs may divide by zero
                raise

        return program

    def compiles_alone(self, graph: Graph) -> bool:
        """A binding that fails a guard would compile the whole batch again."""
        return "DYNAMIC" in graph.switches and bool(vars_of(graph))

    def compile_batch(self, graphs: list[Graph]) -> list[Program]:
        with grouped_loops():
            return super().compile_batch(graphs)


def warm_up() -> None:
    """The first compile of a process is slow, and the first on a machine builds the headers."""
    try:
        torch.compile(lambda x: x + 1)(torch.zeros(64, device=DEVICE))
    except Exception as error:  # noqa: BLE001 - such as a missing C++ compiler
        sys.exit(f"Inductor cannot compile here: {error}")
    # Each binding and each set of numbers may fail a guard, and the limit is an error.
    torch._dynamo.config.recompile_limit = 256
    # A compile makes millions of objects, and each collection would walk PyTorch's own again.
    gc.freeze()
    gc.set_threshold(100_000)


if __name__ == "__main__":
    require_device()
    warm_up()
    serve(InductorPort())
