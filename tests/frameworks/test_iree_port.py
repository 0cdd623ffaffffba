"""The backend `iree`."""

from compiler_ports import (
    COMMON_GRAPHS,
    KNOWN,
    assay,
    features_under_dynamic,
    refuses_device,
    script_failure,
    write_graphs,
)

BUG = KNOWN / "iree/unsigned-factors-are-sign-extended.graph"


def test_graphs_pass(tmp_path):
    graphs = COMMON_GRAPHS | {
        "two-outputs": "x = input(f16, [5], seed=1); y = gt(x, 0); output x, y"
    }
    result = assay(0, "check", write_graphs(tmp_path, graphs), "--backend", "iree")
    assert result["passed"] == len(graphs)


def test_a_batch_passes_and_reaches_dispatches(tmp_path):
    flags = [
        "--runs",
        6,
        "--sizes",
        "small",
        "--jobs",
        1,
        "--dtypes",
        "i32",
        "--ops",
        "add,mul,sum",
    ]
    result = assay(0, "fuzz", "--backend", "iree", *flags, "--out", tmp_path)
    assert result["passed"] == 6 and result["features"] > 0


def test_sizes_stay_symbolic(tmp_path):
    assert "symbolic sizes" in features_under_dynamic(tmp_path, "iree")


def test_a_script_confirms_a_bug_of_dynamic_shapes():
    assert "arith.trunci" in script_failure(KNOWN / "iree/size-as-unsigned-fails.graph")


def test_a_script_confirms_a_bug():
    assert "ACTUAL: 1\n DESIRED: 65025" in script_failure(BUG)


def test_a_missing_device_is_no_finding():
    assert refuses_device(BUG, ASSAY_IREE_DRIVER="nothing")
