"""The backend `openvino`."""

import os
import subprocess
import sys
from pathlib import Path

import onnx

from compiler_ports import KNOWN, assay, refuses_device, script_failure, write_graphs

GRAPHS = {
    # In bf16, which is the default on some CPUs, this product is far outside.
    "dense": """x = input(f32, [16, 64], seed=1); w = input(f32, [64, 32], seed=2)
        h = matmul(x, w); y = relu(h)""",
    "unused-input": """u = input(f32, [2], seed=1); x = input(i8, [5], seed=2)
        y = flip(x, [0]); output y, x""",
    "indices": "x = input(f16, [3, 7], seed=1); v, i = topk(x, 2)",
}


def test_graphs_pass_with_inputs_and_with_weights(tmp_path):
    write_graphs(tmp_path, GRAPHS)
    for flags in ([], ["--disable-rule", "CONSTANT_WEIGHTS"], ["--disable-rule", "DYNAMIC_SHAPES"]):
        assert assay(0, "check", tmp_path, "--backend", "openvino", *flags)["passed"] == len(GRAPHS)


def test_every_known_bug_shows():
    cases = list((KNOWN / "openvino").iterdir())
    # This one depends on the CPU, and has been seen on only one.
    cases.remove(KNOWN / "openvino/padded-convolution-is-wrong.graph")
    if "avx512f" not in Path("/proc/cpuinfo").read_text():
        cases.remove(KNOWN / "openvino/nan-is-greater.graph")  # only that kernel has the bug
    assert assay(1, "check", *cases)["failed"] == len(cases)


def test_folding_is_right_where_the_kernel_is_wrong():
    case = KNOWN / "openvino/bytes-saturate.graph"
    assert assay(0, "check", case, "--disable-rule", "CONSTANT_INPUTS")["verdict"] == "pass"


def test_a_script_confirms_a_bug():
    case = KNOWN / "openvino/bytes-saturate.graph"
    assert "ACTUAL: 255\n DESIRED: 144" in script_failure(case)


def test_a_users_model_runs(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 18]>
        m (float[2, 3] x) => (float[2, 3] y) <float[3] w = {1, 2, 3}>
        { h = Mul(x, w) y = LeakyRelu(h) }""")
    onnx.save(model, tmp_path / "m.onnx")
    assert assay(0, "check", tmp_path / "m.onnx", "--backend", "openvino")["verdict"] == "pass"


def test_no_telemetry_is_loaded():
    code = "import sys, openvino_port; print([m for m in sys.modules if 'telemetry' in m])"
    environment = os.environ | {"PYTHONPATH": str(KNOWN.parent)}
    assert subprocess.check_output([sys.executable, "-B", "-c", code], env=environment) == b"[]\n"


def test_a_missing_device_is_no_finding():
    case = KNOWN / "openvino/bytes-saturate.graph"
    assert refuses_device(case, ASSAY_OPENVINO_DEVICE="NOTHING")
