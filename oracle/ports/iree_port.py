"""IREE as a port. JAX writes the StableHLO, and XLA has no part in it."""

import os
import re
import shlex
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

# JAX only traces here, and must not take the device that IREE is to use.
os.environ["JAX_PLATFORMS"] = "cpu"

import iree.runtime
import jax
from iree.compiler.api import Output, Session, Source
from jax.interpreters.mlir import make_ir_context

from assay_port import Failed, Graph, Port, Program, Result, Unsupported, WrongElement, serve
from assay_port.diagnostics import STANDARD_ERROR, captured
from assay_port.jax_export import SYMBOLIC_SIZES, carrier_texts, carriers, export_of, is_dynamic
from assay_port.jax_source import function_lines, function_of
from assay_port.numpy_source import bug_report
from assay_port.source import input_arrays, tensor_of

DRIVER = os.environ.get("ASSAY_IREE_DRIVER") or "local-sync"
HOST = """--iree-hal-target-device=local --iree-hal-local-target-device-backends=llvm-cpu
    --iree-llvmcpu-target-cpu=host"""
# By default it computes f64 in f32.
TARGET = [
    *shlex.split(os.environ.get("ASSAY_IREE_TARGET") or HOST),
    "--iree-input-demote-f64-to-f32=false",
]
SWITCHES = {
    "NO_CONST_EVAL": "--iree-opt-const-eval=false",
    "NO_HOISTING": "--iree-opt-const-expr-hoisting=false",
    "NO_MULTI_USE_FUSION": "--iree-dispatch-creation-fuse-multi-use=false",
    "NO_MICROKERNELS": "--iree-llvmcpu-enable-ukernels=none",
    "NO_DISTRIBUTION": "--iree-llvmcpu-disable-distribution",
    "NO_SKIPPED_ROUNDINGS": "--iree-llvmcpu-skip-intermediate-roundings=false",
}
MODES = {
    "O2": "--iree-opt-level=O2",
    "AGGRESSIVE_FUSION": "--iree-dispatch-creation-enable-aggressive-fusion",
    "DATA_TILING": "--iree-opt-data-tiling",
}


@cache
def runtime() -> Any:
    return iree.runtime.Config(DRIVER)


def flags_of(graph: Graph) -> list[str]:
    flags = SWITCHES | MODES
    return [*TARGET, *(flags[name] for name in graph.switches if name in flags)]


def stablehlo_of(graph: Graph) -> str:
    if exported := export_of(graph):
        with make_ir_context():  # JAX's own text has locations, which name this machine's files
            return str(exported.mlir_module(serialized=False))
    lowered = jax.jit(function_of(graph), keep_unused=True).lower(*input_arrays(graph).values())
    return str(lowered.as_text())


def refusal(diagnostics: str) -> Exception:
    """Its importer names an op that it has no lowering for. Any other error is a fault."""
    errors = re.findall(r"error: (?:loc\(.*?\): )?(.*)", diagnostics) or ["no diagnostic"]
    if lacking := re.match(r"failed to legalize operation '((stablehlo|chlo)\.\w+)'", errors[0]):
        return Unsupported(f"it does not import this {lacking[1]}")
    # What follows a colon or a bracket is the op itself, which differs from graph to graph.
    return Failed(f"{re.split(r'[:<(]', errors[0])[0].strip()}\n{errors[0]}")


@lru_cache(maxsize=8)  # so that every binding of an export runs the same code
def bytecode_of(text: str, *flags: str) -> bytes:
    with Session() as session, Output.open_membuffer() as output:
        session.set_flags(*flags)
        invocation = session.invocation()
        invocation.enable_console_diagnostics()
        with captured(STANDARD_ERROR) as log:
            source = Source.wrap_buffer(session, text.encode())
            is_compiled = invocation.parse_source(source) and invocation.execute()
        if not is_compiled:
            raise refusal(log.getvalue())
        invocation.output_vm_bytecode(output)
        return bytes(output.map_memory())


def entry_of(bytecode: bytes) -> Any:
    module = iree.runtime.VmModule.copy_buffer(runtime().vm_instance, bytecode)
    return iree.runtime.load_vm_module(module, runtime()).main


def dispatches_in(bytecode: bytes) -> list[str]:
    """Their kinds and dtypes, as in `matmul_f32`. Their names also have numbers and sizes."""
    names = re.findall(rb"_dispatch_\d+_(?!embedded)(\w+)", bytecode)
    return sorted({re.sub(r"_[\dxD]+(?=_|$)", "", name.decode()) for name in names})


class IreePort(Port):
    name = "iree"
    version = version("iree-base-compiler")
    switches = tuple(SWITCHES)
    modes = (*MODES, "DYNAMIC")
    subject = iree.runtime
    forks = True
    batch = 32
    input_sets = 4
    compile_seconds = 5

    def device(self) -> str:
        """A missing device, or code that is for another, stops the start and is no finding."""
        probe = "func.func @main(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> }"
        entry_of(bytecode_of(probe, *TARGET))
        return DRIVER

    def profile(self) -> str:
        return Path(__file__).with_name("iree.profile").read_text()

    def admit(self, graph: Graph) -> None:
        function_lines(graph)

    def compiles_alone(self, graph: Graph) -> bool:
        return is_dynamic(graph)

    def compile(self, graph: Graph) -> Program:
        bytecode = bytecode_of(stablehlo_of(graph), *flags_of(graph))
        main = entry_of(bytecode)
        more = carriers(graph) if export_of(graph) else {}
        features = dispatches_in(bytecode) + [SYMBOLIC_SIZES] * bool(more)

        def program(given: Graph) -> Result:
            results = main(*(input_arrays(given) | more).values())
            outputs = results if len(graph.outputs) > 1 else [results]
            return Result([tensor_of(x.to_host()) for x in outputs], features=features)

        return program

    def script(self, graph: Graph, wrong: WrongElement) -> str:
        opening = [f"# IREE {self.version}", "import iree.compiler", "import iree.runtime"]
        place = f"[{wrong.output}]" if len(graph.outputs) > 1 else ""
        inputs = [*input_arrays(graph), *(carrier_texts(graph) if export_of(graph) else [])]
        lines = [
            f"text = r'''\n{stablehlo_of(graph)}'''",
            f"bytecode = iree.compiler.compile_str(text, extra_args={flags_of(graph)})",
            f"module = iree.runtime.load_vm_flatbuffer(bytecode, driver={DRIVER!r})",
            f"got = module.main({', '.join(inputs)}){place}.to_host()",
        ]
        return bug_report(graph, wrong, opening, lines)


if __name__ == "__main__":
    serve(IreePort())
