"""Usage: minilm.py ASSAY MODEL.onnx. Imports a sentence encoder, runs it and checks it."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

# "this is an example sentence" between its two markers, and one token of padding.
TOKENS = np.array([[101, 2023, 2003, 2019, 2742, 6251, 102, 0]], np.int64)
INPUTS = {
    "input_ids": TOKENS,
    "attention_mask": (TOKENS != 0).astype(np.int64),
    "token_type_ids": np.zeros_like(TOKENS),
}


def assay(*words: str | Path) -> Any:
    started = time.monotonic()
    done = subprocess.run([sys.argv[1], *words, "--json"], stdout=subprocess.PIPE, check=True)
    print(f"{words[0]}: {time.monotonic() - started:.1f} s")
    return json.loads(done.stdout)


def main(model: str, folder: Path) -> None:
    graph = folder / "minilm.graph"
    flags = ["--backend", "cpu"]
    for name, values in INPUTS.items():
        np.save(folder / name, values)
        flags += ["--input", f"{name}={folder / name}.npy"]
    imported = assay("import", model, "--out", graph)
    print(f"  {imported['statements']} statements, over {' and '.join(imported['vars'])}")

    assay("run", graph, *flags, "--out", folder)
    ours = np.load(folder / "last_hidden_state.npy")
    theirs = ort.InferenceSession(model).run(None, INPUTS)[0]
    print(f"  at most {abs(ours - theirs).max():.2g} from ONNX Runtime")
    np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)

    checked = assay("check", graph, *flags)
    print(f"  {checked['checks']}")
    if not checked["checks"]["restarts"]:
        sys.exit("no kernel was judged by itself")
    through_port = assay("check", model, *flags[2:], "--backend", "onnxruntime")
    print(f"  on ONNX Runtime, {through_port['cases'][0]['message']}")
    print(f"at most {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[2], Path(scratch))
