"""Judges each measured inner product with `assay judge --profile h100`.

Usage: judge.py ASSAY FOLDER
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

OPERAND_DTYPES = {
    "f16": "f16",
    "bf16": "bf16",
    "tf32": "f32",
    "f8e4m3": "f8e4m3",
    "f8e5m2": "f8e5m2",
}
OPTIONAL = {"f8e5m2"}

GRAPH = """\
a = input({dtype}, [{rows}, 1, {depth}], file="a.npy")
b = input({dtype}, [{rows}, {depth}, 1], file="b.npy")
c = input(f32, [{rows}, 1, 1], file="c.npy")
products = matmul(a, b, dtype=f32)
d = add(products, c)
output d
"""


def judge(assay, data, dtype, folder):
    rows, depth = data["a"].shape
    shapes = {"a": (rows, 1, depth), "b": (rows, depth, 1), "c": (rows, 1, 1), "d": (rows, 1, 1)}
    for name, shape in shapes.items():
        values = data[name].reshape(shape)
        np.save(
            folder / f"{name}.npy",
            values.astype(np.float16) if dtype == "f16" and name in "ab" else values,
        )
    graph = folder / "products.graph"
    graph.write_text(GRAPH.format(dtype=dtype, rows=rows, depth=depth))
    command = [assay, "judge", graph, f"--got=d={folder / 'd.npy'}", "--profile=h100", "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)


def main(assay, measurements):
    all_pass = True
    for name, dtype in OPERAND_DTYPES.items():
        path = Path(measurements, f"{name}.npz")
        if name in OPTIONAL and not path.exists():
            continue
        with tempfile.TemporaryDirectory() as folder:
            report = judge(assay, np.load(path), dtype, Path(folder))
        if "outside" not in report:
            sys.exit(f"error: {path}: {report['message']}")
        print(
            f"{name:6} under h100: {report['verdict']}, {report['outside']} of {report['elements']}"
            f" outside, resolution {report['resolution']:.2g}"
        )
        all_pass &= report["verdict"] == "pass"
    return 0 if all_pass else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
