"""XLA as a port, through jax.jit, on the device that JAX chooses or JAX_PLATFORMS names."""

import re
import warnings
from pathlib import Path
from typing import Any

import jax

from assay_port import Failed, Graph, Port, Program, Result, WrongElement, serve
from assay_port.jax_source import PREAMBLE, assigned_inputs, function_lines, function_of
from assay_port.numpy_source import bug_report
from assay_port.source import input_arrays, tensor_of

# The narrowest come first, since blame names the first that cures a failure.
PASSES = """transpose-folding reshape-mover simplify-sorts tree_reduction_rewriter cse
    constant_folding algsimp fusion"""
# XLA needs some of these for some graphs, so only blame turns them off.
OTHER_PASSES = """zero_sized_hlo_elimination convolution-group-converter batch-dot-simplification
    dot_decomposer simplify-conditional simplify-while-loops topk-rewriter
    gather_simplifier reduce-window-rewriter cpu-parallel-task-assigner dot-library-rewriter"""
OPTIONS: dict[str, dict[str, Any]] = {
    "NO_LIBRARY_FUSIONS": {"xla_cpu_experimental_ynn_fusion_type": ""},
    "NO_EXCESS_PRECISION": {"xla_allow_excess_precision": False},
    "NO_FUSION_EMITTERS": {"xla_cpu_use_fusion_emitters": False},
    "WIDE_VECTORS": {"xla_cpu_prefer_vector_width": 512},
    "NO_LLVM_OPTIMISATIONS": {"xla_backend_optimization_level": 0},
}


def options_of(graph: Graph) -> dict[str, Any]:
    options = {key: on for name in graph.switches for key, on in OPTIONS.get(name, {}).items()}
    if passes := [name for name in graph.switches if name not in (*OPTIONS, "OP_BY_OP")]:
        options["xla_disable_hlo_passes"] = ",".join(passes)
    return options


def jit_arguments(graph: Graph) -> dict[str, Any]:
    arguments = {"donate_argnames": assigned_inputs(graph), "compiler_options": options_of(graph)}
    return {key: value for key, value in arguments.items() if value}


class JaxPort(Port):
    name = "jax"
    version = jax.__version__
    switches = (*PASSES.split(), *OPTIONS)
    passes = tuple(OTHER_PASSES.split())
    layers = (("LLVM", "NO_LLVM_OPTIMISATIONS"), ("passes", "OP_BY_OP"), ("one op's code", None))
    subject = jax
    commit = getattr(jax.version, "_git_hash", "") or ""
    forks = True
    batch = 32
    input_sets = 4
    compile_seconds = 0.5

    def device(self) -> str:
        """A device that is missing stops the start. JAX itself heeds JAX_PLATFORMS, or raises."""
        return str(jax.devices()[0].device_kind)

    def profile(self) -> str:
        return Path(__file__).with_name("jax.profile").read_text()

    def admit(self, graph: Graph) -> None:
        function_lines(graph)

    def compile(self, graph: Graph) -> Program:
        jitted, donated = function_of(graph), list(input_arrays(graph))
        if "OP_BY_OP" not in graph.switches:
            jitted, donated = jax.jit(jitted, **jit_arguments(graph)), assigned_inputs(graph)

        def program(given: Graph) -> Result:
            inputs = input_arrays(given)
            for name in donated:  # a buffer that NumPy shares cannot be donated
                inputs[name] = jax.device_put(inputs[name], may_alias=False)
            try:
                return Result([tensor_of(output) for output in jitted(*inputs.values())])
            except jax.errors.JaxRuntimeError as error:
                # All are raised in one place, so their words have to tell them apart.
                words = re.split(r"[%\n]", str(error))[0]  # up to the first instruction
                raise Failed(f"{words}\n{error}") from error

        return program

    def script(self, graph: Graph, wrong: WrongElement) -> str:
        arguments = "".join(f", {key}={value!r}" for key, value in jit_arguments(graph).items())
        lines = [
            *function_lines(graph),
            f"inputs = jax.device_put([{', '.join(input_arrays(graph))}], may_alias=False)",
            f"got = np.asarray(jax.jit(f{arguments})(*inputs)[{wrong.output}])",
        ]
        opening = [f"# jax {self.version}, on {jax.default_backend()}", *PREAMBLE]
        return bug_report(graph, wrong, opening, lines)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Some donated buffers were not usable")
    serve(JaxPort())
