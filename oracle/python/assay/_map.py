"""A report in a notebook, with a picture of its wrong elements."""

import html
from collections.abc import Mapping

import numpy as np

from assay._arrays import Array

_MOST_CELLS = 128  # along either side
_PIXELS = 512


def _picture(name: str, marks: Array) -> str:
    plane = marks.reshape(-1, marks.shape[-1] if marks.ndim else 1)
    tall, wide = (-(-size // _MOST_CELLS) for size in plane.shape)
    counts = np.add.reduceat(plane, range(0, plane.shape[0], tall), axis=0, dtype=np.int64)
    counts = np.add.reduceat(counts, range(0, plane.shape[1], wide), axis=1)
    # A lone wrong element has to stand out too, so no cell is fainter than this.
    shades = 0.35 + 0.65 * counts / (tall * wide)
    cells = "".join(
        f'<rect x="{x}" y="{y}" width="1" height="1" opacity="{shades[y, x]:.2f}"/>'
        for y, x in np.argwhere(counts)
    )
    rows, columns = counts.shape
    width, height = (min(_PIXELS, 16 * size) for size in (columns, rows))
    caption = (
        f"{html.escape(name)} {list(marks.shape)}: {int(counts.sum()):,} wrong elements, in red. "
        f"The last axis runs across, and the others down. A cell is {tall} by {wide} elements."
    )
    return (
        f'<figure><svg role="img" aria-label="{caption}" width="{width}" height="{height}" '
        f'viewBox="0 0 {columns} {rows}" preserveAspectRatio="none" shape-rendering="crispEdges" '
        f'fill="#c62828" style="background:#eee;border:1px solid #888">{cells}</svg>'
        f"<figcaption>{caption}</figcaption></figure>"
    )


def html_of(text: str, wrong: Mapping[str, Array]) -> str:
    pictures = "".join(_picture(name, marks) for name, marks in wrong.items())
    return f"<pre>{html.escape(text)}</pre>{pictures}"
