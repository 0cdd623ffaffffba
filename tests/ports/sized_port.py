"""The NumPy port, with kernels that change with size and are then wrong. It writes scripts.

`exp` skips the last element of a row of more than 32,768 that does not end on a whole tile, and
`matmul` rounds its first operand to 11 bits from K = 4,096. With the argument `declines`, the port
declines a row of exactly 32,768.
"""

import sys
from dataclasses import replace

import numpy as np

from assay_port import Result, Unsupported, serve
from assay_port.numpy_source import FORMS, NUMPY, bug_report
from assay_port.source import tensor_of, text_of
from numpy_port import NumPyPort

LONGEST_ROW, TILE = 32768, 128


def exp(site):
    columns = site.result.shape[-1] if site.result.shape else 1
    if columns == LONGEST_ROW and "declines" in sys.argv:
        raise Unsupported("no kernel for such rows")
    if columns > LONGEST_ROW and columns % TILE:
        return "np.concatenate([np.exp({0}[..., :-1]), {0}[..., -1:]], -1)"
    return text_of(FORMS["exp"], site)


def matmul(site):
    if site.types[0].shape[-1] >= 4096:
        return "np.matmul({0}.astype(np.float16).astype({T}), {1})"
    return text_of(FORMS["matmul"], site)


SIZED = replace(NUMPY, forms=FORMS | {"exp": exp, "matmul": matmul}, prefix="s")


class SizedPort(NumPyPort):
    def run(self, graph):
        with np.errstate(all="ignore"):
            return Result([tensor_of(output) for output in SIZED.evaluate(graph, {"np": np})])

    def script(self, graph, wrong):
        got = f"got = np.asarray(s{graph.outputs[wrong.output]})"
        return bug_report(graph, wrong, [], [*SIZED.lines(graph), got])


serve(SizedPort())
