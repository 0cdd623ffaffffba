"""The translations of ATen's ops, by family. Importing a module puts its ops in the table."""

from assay._torch.ops import (
    activations,
    complex,
    elementwise,
    indexing,
    losses,
    movement,
    norms,
    order,
    products,
    reductions,
    sources,
    windows,
)

__all__ = [
    "activations",
    "complex",
    "elementwise",
    "indexing",
    "losses",
    "movement",
    "norms",
    "order",
    "products",
    "reductions",
    "sources",
    "windows",
]
