"""Causal attention on `cpu` beside PyTorch's CPU kernel, in turns and on the same inputs."""

import ctypes
import os
import sys
import time
from collections.abc import Callable

import torch

import assay

SHAPE = (1, 8, 2048, 64)
GRAPH = (
    "".join(f"{name} = input(f32, {list(SHAPE)})\n" for name in "qkv")
    + "y = attention(q, k, v, causal=true)\n"
)
TURNS = 15


def compiled(library: ctypes.CDLL, threads: int, tensors: list[torch.Tensor]) -> Callable[[], None]:
    """Runs the graph on the memory of q, k, v and y."""
    library.assay_graph_parse.restype = library.assay_compile.restype = ctypes.c_void_p
    library.assay_error_message.restype = ctypes.c_char_p
    graph = ctypes.c_void_p(library.assay_graph_parse(GRAPH.encode()))
    options = (ctypes.c_char_p * 2)(f"threads={threads}".encode())
    program = ctypes.c_void_p(library.assay_compile(graph, b"cpu", options))
    addresses = (ctypes.c_void_p * 4)(*(tensor.data_ptr() for tensor in tensors))
    sizes = (ctypes.c_size_t * 4)(*(tensor.nbytes for tensor in tensors))

    def run() -> None:
        if not program or library.assay_run_with(program, addresses, sizes, 4, None, 1):
            raise SystemExit(library.assay_error_message().decode())

    return run


def seconds_of(run: Callable[[], object]) -> float:
    time.sleep(0.25)  # the other side's idle threads spin for a while
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def reference(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def main() -> None:
    library = ctypes.CDLL(sys.argv[1])
    torch.manual_seed(1)
    q, k, v, y = (torch.randn(SHAPE) for _ in range(4))
    for threads in sorted({1, os.cpu_count() or 1}):
        torch.set_num_threads(threads)
        ours = compiled(library, threads, [q, k, v, y.zero_()])
        turns = [(seconds_of(ours), seconds_of(lambda: reference(q, k, v))) for _ in range(TURNS)]
        report = assay.judge(y, reference, q, k, v)
        if report.verdict != "pass":
            raise SystemExit(str(report))
        own, theirs = (min(times) for times in zip(*turns, strict=True))
        print(
            f"{threads} threads: {1e3 * own:.1f} ms, PyTorch {1e3 * theirs:.1f} ms, "
            f"ratio {theirs / own:.2f}"
        )


if __name__ == "__main__":
    main()
