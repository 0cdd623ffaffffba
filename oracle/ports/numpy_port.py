"""NumPy as a port."""

import math
from pathlib import Path

import numpy as np

from assay_port import Graph, Port, Result, serve
from assay_port.lazy_modules import ml_dtypes
from assay_port.numpy_ops import HELPERS
from assay_port.numpy_source import NUMPY
from assay_port.source import tensor_of


class NumPyPort(Port):
    name = "numpy"
    version = np.__version__

    def profile(self) -> str:
        return Path(__file__).with_name("numpy.profile").read_text()

    def run(self, graph: Graph) -> Result:
        names = {"np": np, "math": math, "ml_dtypes": ml_dtypes} | {f.__name__: f for f in HELPERS}
        with np.errstate(all="ignore"):
            return Result([tensor_of(output) for output in NUMPY.evaluate(graph, names)])


if __name__ == "__main__":
    serve(NumPyPort())
