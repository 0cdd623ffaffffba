"""A verdict, as an object."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from assay._arrays import Array, listed, view
from assay._frameworks import like, to_numpy
from assay._library import library
from assay._map import html_of
from assay._oracle import Oracle


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """What `judge` or `probe` found. It prints as the command would."""

    __module__ = "assay"

    verdict: Literal["pass", "fail", "inconclusive", "unsupported"]
    resolution: float
    """The share by which an output would have had to be wrong for that to show."""
    arithmetic: list[dict[str, Any]]
    """For each sum of products, the bits that the kernel was seen to keep."""
    counterexample: tuple[Any, ...] | None
    """After a failure, the positional arguments that showed it."""
    counterexample_kwargs: dict[str, Any] | None
    wrong: Mapping[str, Array] = field(default_factory=dict)
    """Bools that mark the wrong elements of the first wrong output, under its name."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """All that the command gives with --json."""
    text: str = ""

    def __repr__(self) -> str:
        return self.text

    def __bool__(self) -> bool:
        """So that `assert report` is no empty pass."""
        return self.verdict == "pass"

    def _repr_html_(self) -> str:
        return html_of(self.text, self.wrong)


def _source_lines(details: Mapping[str, Any], wrong: Mapping[str, Array], oracle: Oracle) -> str:
    said = {name: f"{name} comes from" for name in wrong}
    if "blowup" in details:
        # A statement that stands in for a traced one has that one's name, a dot and its op.
        name = details["blowup"]
        said[name if name in oracle.sources else name.rpartition(".")[0]] = "the bound blows up at"
    return "".join(f"\n{said[n]} {oracle.sources[n]}" for n in said if n in oracle.sources)


def _framework_agrees(oracle: Oracle, inputs: list[Array], name: str, got: Array) -> bool:
    """Whether the reference, when it is simply run, gives the kernel's very result."""
    call = oracle.call
    if not callable(oracle.reference):
        return False
    try:
        results = call.run(oracle.reference, list(map(like, inputs, call.tensors)))
        own = to_numpy(list(results.values())[oracle.outputs.index(name)])
    except Exception:  # noqa: BLE001 - a reference only has to trace, and this is only a hint
        return False
    return own.tobytes() == got.tobytes()


def read_report(handle: int, oracle: Oracle, command: str) -> Report:
    """Frees the handle. `command` is the call that made it, without its closing bracket."""
    try:
        details = json.loads(library().assay_report_json(handle))
        text = library().assay_report_text(handle).decode(errors="replace").rstrip()
        inputs = [view(each).copy() for each in listed(library().assay_report_input, handle)]
        got, wrong = (
            {tensor.contents.name.decode(): view(tensor.contents).copy()} if tensor else {}
            for tensor in (
                library().assay_report_result(handle),
                library().assay_report_wrong(handle),
            )
        )
    finally:
        library().assay_report_free(handle)
    text += _source_lines(details, wrong, oracle)
    if "blowup" in details and oracle.has_fixed_weights:
        text += (
            "\nno probe changes what the reference closes over, so passing its weights as inputs "
            "may help"
        )
    if any(_framework_agrees(oracle, inputs, name, result) for name, result in got.items()):
        text += (
            "\nrun as it is, the reference gives this same result: the framework's own kernel "
            "rounds more than the function that it stands for"
        )
    for failure in details.get("failures", ()):
        text += "" if "probe" in failure else "\nyour own inputs showed it"
        text += f"\nrepeat: {command}, only={failure.get('probe', 'given')!r})"
    verdict, call = details["verdict"], oracle.call
    args = kwargs = None
    if verdict == "fail":
        args, kwargs = call.arguments(list(map(like, inputs, call.tensors)))
    arithmetic = details.get("arithmetic", [])
    return Report(
        verdict, float(details["resolution"]), arithmetic, args, kwargs, wrong, details, text
    )
