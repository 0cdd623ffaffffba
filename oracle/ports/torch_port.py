"""PyTorch's eager kernels as a port. ASSAY_TORCH_DEVICE chooses the device."""

from assay_port import Graph, Result, serve
from pytorch.port import KERNEL_SETTINGS, ROTATIONS, PyTorchPort, require_device


class TorchPort(PyTorchPort):
    name = "torch"
    switches = tuple(KERNEL_SETTINGS)
    modes = tuple(ROTATIONS)

    def run(self, graph: Graph) -> Result:
        return Result(self.run_eagerly(graph))


if __name__ == "__main__":
    require_device()
    serve(TorchPort())
