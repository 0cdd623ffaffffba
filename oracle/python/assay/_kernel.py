"""Runs the user's kernel for the library."""

from collections.abc import Callable, Generator
from typing import Any

import numpy as np

from assay._arrays import Array, describe, row_major, view
from assay._call import name_of
from assay._frameworks import like, to_numpy
from assay._library import CCall, KernelFunction, library
from assay._oracle import Oracle


class KernelRunner:
    def __init__(self, kernel: Callable[..., Any], oracle: Oracle) -> None:
        self._kernel, self._oracle = kernel, oracle
        self._results: list[Array] = []  # which the library reads once the call has returned
        self._error: BaseException | None = None
        self._runs = 0

    def probe(self) -> Any:
        """Gives the library's report, or raises what the kernel raised."""
        server = self._serve()
        next(server)
        try:
            report = library().assay_probe(self._oracle.handle, KernelFunction(server.send), None)
        except RuntimeError:
            if self._error is None:
                raise
            report = None
        finally:
            server.close()
        # A failure stands, even if the kernel then raised while its arithmetic was measured.
        if self._error is None or (report and isinstance(self._error, Exception)):
            return report
        library().assay_report_free(report)
        if self._runs > 1 and isinstance(self._error, Exception):
            self._error.add_note("The kernel ran on your inputs, and raised this on a probe.")
        raise self._error

    def _serve(self) -> Generator[int, Any, None]:
        """An exception cannot pass through C, so it waits here. A function would lose a Ctrl-C that
        came while C was working, since Python raises that before the function's first line."""
        try:
            while True:
                self._answer((yield 0).contents)
        except GeneratorExit:
            raise
        except BaseException as error:  # noqa: BLE001
            self._error = error
        yield 1

    def _answer(self, call: CCall) -> None:
        self._runs += 1
        self._results = self._run([view(call.inputs[i]) for i in range(call.input_count)])
        if len(self._results) != call.output_count:
            raise ValueError(
                f"{name_of(self._kernel)} gave {len(self._results)} tensors, but the reference "
                f"gives {call.output_count}: {', '.join(self._oracle.outputs)}"
            )
        for position, result in enumerate(self._results):
            describe(call.outputs[position], result)

    def _run(self, inputs: list[Array]) -> list[Array]:
        call = self._oracle.call
        tensors = [like(*pair) for pair in zip(inputs, call.tensors, strict=True)]
        results = [to_numpy(result) for result in call.run(self._kernel, tensors).values()]
        after = [to_numpy(tensor) for tensor in tensors]
        for position, contents in enumerate(after):
            # A kernel that returns its result in an input has not spoilt that input by accident.
            is_returned = any(np.may_share_memory(contents, result) for result in results)
            if position in self._oracle.updated or not is_returned:
                inputs[position][...] = contents
        return [row_major(array) for array in results + [after[i] for i in self._oracle.updated]]
