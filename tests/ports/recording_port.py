"""The ONNX Runtime port, which keeps each model that it is sent. `wrong` spoils own models' results."""

import sys
from itertools import count
from pathlib import Path

from assay_port import Tensor, serve
from onnxruntime_port import OnnxRuntimePort

NUMBERS = count()


class RecordingPort(OnnxRuntimePort):
    own_models = sys.argv[1] != "exports-only"

    def run(self, graph):
        Path(f"sent-{next(NUMBERS):03}.onnx").write_bytes(graph.model)
        result = super().run(graph)
        if sys.argv[1] == "wrong" and graph.own_model:
            result.outputs = [Tensor(x.type, bytes(len(x.data))) for x in result.outputs]
        return result


serve(RecordingPort())
