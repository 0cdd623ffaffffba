"""The functions that users call."""

import functools
from collections.abc import Callable
from typing import Any

from assay._arrays import row_major, tensor_list
from assay._call import Call, name_of, results_of
from assay._errors import Inconclusive
from assay._frameworks import framework_of, to_numpy
from assay._kernel import KernelRunner
from assay._library import library
from assay._oracle import Oracle, Path, Reference
from assay._report import Report, read_report
from assay._tracing import tracer

RESOLUTION = 0.1


def judge(
    got: Any,
    reference: Reference,
    /,
    *inputs: Any,
    profile: Path | None = None,
    resolution: float = RESOLUTION,
    **kwargs: Any,
) -> Report:
    """Judges one result that you already have: a tensor, or several as the reference returns them.

    `reference` is a function or a module of PyTorch or JAX, the text or path of a graph, or an ONNX
    model. It gets `inputs` and `kwargs`. A pass needs an error of `resolution` to show.
    """
    options = {"profile": profile, "resolution": resolution}
    oracle = Oracle(reference, Call(reference, inputs, kwargs, runs_kernel=False), options)
    results = [row_major(to_numpy(result)) for result in results_of(got).values()]
    # A graph's values have names, by which intermediates can be given too.
    names = sorted(got) if isinstance(got, dict) and not callable(reference) else []
    handle = library().assay_judge(oracle.handle, tensor_list(results, names), len(results))
    return read_report(handle, oracle, "")


def probe(
    kernel: Callable[..., Any],
    reference: Reference,
    /,
    *inputs: Any,
    profile: Path | None = None,
    resolution: float = RESOLUTION,
    only: str | None = None,
    **kwargs: Any,
) -> Report:
    """Runs the kernel on these inputs, and then on inputs that make the bounds sharp.

    The other arguments are those of `judge`. `only` names the one probe to run, or is "given".
    """
    if not callable(kernel):
        raise TypeError("the kernel must be callable; assay.judge takes a result that you have")
    chosen = {"profile": profile, "resolution": None if resolution == RESOLUTION else resolution}
    call = Call(reference, inputs, kwargs, runs_kernel=True)
    oracle = Oracle(reference, call, {**chosen, "only": only, "kernel": name_of(kernel)})
    if not call.tensors and not callable(reference):
        oracle.call = Call(reference, (*oracle.own_inputs(), *inputs), kwargs, runs_kernel=True)
    words = [_spelling(kernel, "kernel"), _spelling(reference, "reference"), *call.spelling]
    words += [f"{key}={value!r}" for key, value in chosen.items() if value is not None]
    command = f"assay.assert_correct({', '.join(words)}"
    return read_report(KernelRunner(kernel, oracle).probe(), oracle, command)


def _spelling(function: Any, role: str) -> str:
    name = getattr(function, "__name__", "")
    return name if name.isidentifier() or name.startswith("assay.") else role


def assert_correct(
    kernel: Callable[..., Any],
    reference: Reference,
    /,
    *inputs: Any,
    profile: Path | None = None,
    resolution: float = RESOLUTION,
    only: str | None = None,
    **kwargs: Any,
) -> Report:
    """Probes the kernel, and raises AssertionError unless it passes.

    The error is an `Inconclusive` when nothing was wrong, but a wrong answer might not have shown.
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    report = probe(
        kernel, reference, *inputs, profile=profile, resolution=resolution, only=only, **kwargs
    )
    if report.verdict == "pass":
        return report
    error: Any = (AssertionError if report.verdict == "fail" else Inconclusive)(str(report))
    error.report = report
    raise error


def vjp(function: Callable[..., Any]) -> Callable[..., Any]:
    """The backward pass of a function of PyTorch or JAX, as a kernel or a reference.

    It takes the function's arguments and then the gradient of its result, and gives the gradients
    of the arguments that are floats.
    """

    def backward(*args: Any, **kwargs: Any) -> Any:
        framework = framework_of(next(iter(results_of(args[-1]).values())))
        if framework in (None, "numpy"):
            raise TypeError("a gradient needs tensors of PyTorch or JAX")
        return tracer(framework).vjp(functools.partial(function, **kwargs))(*args)

    backward.__name__ = f"assay.vjp({_spelling(function, 'function')})"
    return backward
