"""XLA as a port, through jax.jit, on the device that JAX chooses or JAX_PLATFORMS names."""

import os
import re
import warnings
from pathlib import Path
from typing import Any

# XLA logs an error for each binary file that it leaves out of a dump. Fatal errors still show.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import jax

from assay_port import Failed, Graph, Port, Program, Result, WrongElement, serve
from assay_port.diagnostics import STANDARD_OUTPUT, captured
from assay_port.jax_export import (
    SYMBOLIC_SIZES,
    carrier_texts,
    carriers,
    export_lines,
    export_of,
    is_dynamic,
)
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
# XLA then prints the module after each pass that has changed it.
DUMP = {"xla_dump_to": "-", "xla_dump_hlo_pass_re": ".*"}


def options_of(graph: Graph) -> dict[str, Any]:
    options = {key: on for name in graph.switches for key, on in OPTIONS.get(name, {}).items()}
    if passes := [name for name in graph.switches if name in f"{PASSES} {OTHER_PASSES}".split()]:
        options["xla_disable_hlo_passes"] = ",".join(passes)
    return options


def jit_arguments(graph: Graph, **more_options: str) -> dict[str, Any]:
    donated = [] if export_of(graph) else assigned_inputs(graph)
    arguments = {"donate_argnames": donated, "compiler_options": options_of(graph) | more_options}
    return {key: value for key, value in arguments.items() if value}


def passes_in(dump: str) -> set[str]:
    return set(re.findall(r"Begin module_.*\.after_(.+)\.before_", dump)) - {"pipeline-start"}


class JaxPort(Port):
    name = "jax"
    version = jax.__version__
    switches = (*PASSES.split(), *OPTIONS)
    modes = ("DYNAMIC",)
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

    def compiles_alone(self, graph: Graph) -> bool:
        return is_dynamic(graph)

    def compile(self, graph: Graph) -> Program:
        exported = export_of(graph)
        function, more = (exported.call, carriers(graph)) if exported else (function_of(graph), {})
        features = {SYMBOLIC_SIZES} if exported else set()
        arguments = jit_arguments(graph, **DUMP)
        if "OP_BY_OP" not in graph.switches:
            function = jax.jit(function, **arguments)

        def program(given: Graph) -> Result:
            inputs = input_arrays(given) | more
            # A buffer that NumPy shares cannot be donated.
            for name in arguments.get("donate_argnames", ()):
                inputs[name] = jax.device_put(inputs[name], may_alias=False)
            try:
                with captured(STANDARD_OUTPUT) as dump:  # the first call compiles
                    outputs = [tensor_of(output) for output in function(*inputs.values())]
            except jax.errors.JaxRuntimeError as error:
                # All are raised in one place, so their words have to tell them apart.
                words = re.split(r"[%\n]", str(error))[0]  # up to the first instruction
                raise Failed(f"{words}\n{error}") from error
            features.update(passes_in(dump.getvalue()))
            return Result(outputs, features=sorted(features))

        return program

    def script(self, graph: Graph, wrong: WrongElement) -> str:
        arguments = "".join(f", {key}={value!r}" for key, value in jit_arguments(graph).items())
        definition, function, inputs = function_lines(graph), "f", [*input_arrays(graph)]
        if export_of(graph):
            definition, function = export_lines(graph), "exported.call"
            inputs += carrier_texts(graph)
        lines = [
            *definition,
            f"inputs = jax.device_put([{', '.join(inputs)}], may_alias=False)",
            f"got = np.asarray(jax.jit({function}{arguments})(*inputs)[{wrong.output}])",
        ]
        opening = [f"# jax {self.version}, on {jax.default_backend()}", *PREAMBLE]
        return bug_report(graph, wrong, opening, lines)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Some donated buffers were not usable")
    serve(JaxPort())
