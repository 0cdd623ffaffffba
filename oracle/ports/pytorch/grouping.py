"""An order of Inductor's nodes that makes a batch of graphs quick to compile.

Inductor starts a new C++ file after each call of a library kernel, and a file costs a second
however short it is. A batch's graphs are independent, so their loops can share a few files.
"""

from typing import Any

import torch


def in_rounds(nodes: list[Any]) -> list[Any]:
    """Each node takes the first round that its operands allow: even for loops, odd for calls."""
    ready: dict[str, int] = {}
    rounds = {}
    for node in nodes:
        earliest = max((ready.get(x.name, 0) for x in node.unmet_dependencies), default=0)
        rounds[node] = earliest + (earliest % 2 != node.is_extern())
        ready |= dict.fromkeys(node.get_buffer_names(), rounds[node])
    return sorted(nodes, key=rounds.__getitem__)


def grouped_loops() -> Any:
    """A context. The pass for peak memory would undo the order."""
    return torch._inductor.config.patch(
        _post_fusion_custom_pass=in_rounds, reorder_for_peak_memory=False
    )
