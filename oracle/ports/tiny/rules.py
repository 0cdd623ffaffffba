"""Watches tinygrad's rewrite rules: which of them fire, and, with fuel, only the first so many."""

import linecache
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from types import FrameType
from typing import Any

from assay_port import Fuel, Rewrite

# The rules of these files simplify. Those of the others lower, and have to fire.
SIMPLIFYING_FILES = ("uop/symbolic.py", "uop/divandmod.py", "codegen/simplify.py")
# These matchers lie in those files, but the later passes rely on them.
REQUIRED_MATCHERS = """pm_data_invalid propagate_invalid pm_remove_invalid pm_flatten_range
    pm_clean_up_group_sink pm_reduce_unparented"""
# Their cached functions hold the results of rules.
CACHING_MODULES = ("tinygrad.schedule", "tinygrad.uop.symbolic", "tinygrad.uop.divandmod")
ANALYSES = ("contiguous_view", "contiguous_view_offset", "resolve", "ssimplify", "_eval", "render")

Compiler = Callable[[Any, Any], Any]  # from a pattern and its rewrite to a matcher, or None


@dataclass
class Watch:
    fired: set[str] = field(default_factory=set)  # by the file and line of each pattern
    fuel: Fuel | None = None


watch = Watch()


def modules() -> list[Any]:
    loaded = list(sys.modules.items())
    return [x for name, x in loaded if name.startswith("tinygrad.") and ".runtime" not in name]


@cache
def required_patterns() -> set[int]:
    found = (vars(module).get(name) for module in modules() for name in REQUIRED_MATCHERS.split())
    return {id(pattern) for matcher in found if matcher for pattern, _ in matcher.patterns}


def is_analysis() -> bool:
    """Whether tinygrad is simplifying to answer a question, or for the code of its own runtime."""
    frame: FrameType | None = sys._getframe()
    while frame:
        code = frame.f_code
        if code.co_name in ANALYSES or f"tinygrad{os.sep}runtime" in code.co_filename:
            return True
        frame = frame.f_back
    return False


def is_optional(pattern: Any, node: Any) -> bool:
    """Arithmetic on bools has to become logic, and an order of effects has to be tidied."""
    if node.op.name in ("AFTER", "END", "SINK", "GROUP"):
        return False
    if node.dtype.name == "bool" and node.op.name in ("ADD", "MUL", "MAX", "CAST"):
        return False
    return id(pattern) not in required_patterns() and not is_analysis()


def shown(node: Any) -> str:
    try:
        return " ".join(str(node.render(simplify=False)).split())[:1000]
    except Exception:  # noqa: BLE001 - its printer knows only some ops
        return str(node.op)


def watching(compile_pattern: Compiler, interpret_pattern: Compiler) -> Compiler:
    def compile_and_watch(pattern: Any, rewrite: Any) -> Any:
        match = compile_pattern(pattern, rewrite) or interpret_pattern(pattern, rewrite)
        path, line = pattern.location
        file = path.rpartition("tinygrad" + os.sep)[2]
        place, simplifies = f"{file}:{line}", file in SIMPLIFYING_FILES

        def take(fuel: Fuel, node: Any, result: Any) -> bool:
            # The text of a rule stays the same from commit to commit, and its line does not.
            text = linecache.getline(path, line).partition(" # ")[0].strip(" ,\n")
            if not fuel.take(f"{file} {text}"[:150]):
                return False
            if fuel.firings == fuel.limit:
                after = "an exception" if result is None else shown(result)
                fuel.rewrite = Rewrite(file, line, shown(node), after)
            return True

        def match_with_fuel(fuel: Fuel, node: Any, context: Any) -> Any:
            if fuel.firings >= fuel.limit:
                return None
            try:
                result = match(node, context)
            except Exception as error:
                if not hasattr(error, "has_fired"):  # the innermost rule is the guilty one
                    error.has_fired = take(fuel, node, None)  # type: ignore[attr-defined]
                raise
            has_fired = result is not None and result is not node and take(fuel, node, result)
            return result if has_fired else None

        def match_and_watch(node: Any, context: Any) -> Any:
            if watch.fuel and simplifies and is_optional(pattern, node):
                return match_with_fuel(watch.fuel, node, context)
            result = match(node, context)
            if result is not None and result is not node:
                watch.fired.add(place)
            return result

        return match_and_watch

    return compile_and_watch


def forget_rewritten() -> None:
    """tinygrad keeps what it has scheduled, simplified and compiled."""
    for module in modules():
        for name, kept in list(vars(module).items()):
            if name.endswith("_cache") and isinstance(kept, dict):
                kept.clear()
            elif hasattr(kept, "cache_clear") and kept.__module__.startswith(CACHING_MODULES):
                kept.cache_clear()


@contextmanager
def limited_to(fuel: Fuel) -> Iterator[None]:
    forget_rewritten()
    watch.fuel = fuel
    try:
        yield
    finally:
        watch.fuel = None
        forget_rewritten()


def start_watching() -> bool:
    """tinygrad compiles each pattern when it first tries it, which is where this steps in."""
    # These are its internals. A release that has moved them still runs, with no features or fuel.
    with suppress(ImportError, AttributeError):
        from tinygrad.uop import ops, upat

        upat.upat_compile = watching(upat.upat_compile, ops.upat_interpret)
        return True
    return False
