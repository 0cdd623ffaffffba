"""The NumPy port with batches, and the fault that its argument names. It logs each compile."""

import os
import signal
import sys
from dataclasses import replace

from assay_port import Unsupported, serve
from numpy_port import NumPyPort

FAULT = sys.argv[1]


class BatchingPort(NumPyPort):
    batch = 16
    input_sets = 3
    forks = True
    switches = ("NO_INLINE", "NO_FOLD")
    together = 1

    def compile_batch(self, graphs):
        self.together = len(graphs)
        try:
            return super().compile_batch(graphs)
        finally:
            self.together = 1

    def compile(self, graph):
        with open("compiles", "a") as log:
            print(self.together, file=log)
        if any(x.op == "flip" and x.arguments["axes"] for x in graph.statements):
            misbehave()
        is_wrong = FAULT == "wrong" or (FAULT == "wrong-together" and self.together > 1)

        def program(given):
            if FAULT == "keeps-its-inputs":
                given = graph
            if is_wrong:
                statements = [
                    replace(x, op="contiguous") if x.op == "flip" else x for x in given.statements
                ]
                given = replace(given, statements=statements)
            result = self.run(given)
            return replace(result, features=[x.op for x in given.statements])

        return program


def misbehave():
    if FAULT == "crashes":
        os.kill(os.getpid(), signal.SIGKILL)
    elif FAULT == "hangs":
        signal.pause()
    elif FAULT == "declines":
        raise Unsupported("no flips here")


serve(BatchingPort())
