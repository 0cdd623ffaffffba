"""The backends `torch` and `inductor`."""

import os

import pytest

from compiler_ports import COMMON_GRAPHS, KNOWN, assay, refuses_device, script_failure, write_graphs

GRAPHS = {
    **COMMON_GRAPHS,
    "gradient-past-a-step": """x = input(f32, [2], values=[1.5, 2]); f = floor(x); a = mul(f, inf)
        b = add(a, x); l = sum(b); g = grad(l, x); expect g = [1, 1]""",
    "overlapping-assign": """x = input(i32, [2, 3], seed=1, strides=[1, 4], offset=3)
        head = shrink(x, [[0, 2], [0, 2]]); tail = shrink(x, [[0, 2], [1, 3]])
        y = assign(tail, head); p = permute(y, [1, 0]); z = assign(p, 7); output x, tail, y, z""",
    "promotion": """a = input(i32, [5], seed=1); b = input(u8, [5], seed=2); wide = cast(b, i32)
        s = add(a, wide); d = sub(s, 3); y = sum(d)""",
    "indexing": """x = input(f32, [4, 3], seed=1); i = input(i8, [2], values=[-1, 2])
        rows = gather(x, i); y = scatter_add(x, i, rows)""",
    "attention": """q = input(f32, [4, 3, 8], seed=1); k = input(f32, [2, 5, 8], seed=2)
        y = attention(q, k, k, causal=true)""",
}
SMALL = ["--sizes", "small", "--jobs", 1, "--triage", 0]


def test_graphs_pass_in_every_spelling(tmp_path):
    for turn in range(4):
        option = f"# option disable-rule=SPELLING_{turn}\n" if turn else ""
        write_graphs(tmp_path, {f"{name}-{turn}": option + x for name, x in GRAPHS.items()})
    assert assay(0, "check", tmp_path, "--backend", "torch")["passed"] == 4 * len(GRAPHS)


def test_a_campaign_on_integers_passes(tmp_path):
    flags = ["--runs", 300, "--dtypes", "bool,u8,i32,i64", *SMALL, "--out", tmp_path]
    assert assay(0, "fuzz", "--backend", "torch", "--known", "torch", *flags)["passed"] > 200


def test_what_pytorch_defines_otherwise_is_declined(tmp_path):
    graphs = {
        "abs": "x = input(f32, [1], values=[nan]); a = abs(x); l = sum(a); g = grad(l, x)",
        "flip": "x = input(i32, [2], seed=1); f = flip(x, [0]); y = assign(f, 1)",
    }
    cases = assay(3, "check", write_graphs(tmp_path, graphs), "--backend", "torch")["cases"]
    assert "gradient of abs" in cases[0]["error"] and "flip gives a copy" in cases[1]["error"]


def test_a_script_confirms_a_wrong_gradient():
    case = KNOWN / "torch/half-layer-norm-gradient-rounds-every-row.graph"
    # Each thread has a sum of its own, so the wrong value depends on their number.
    assert "DESIRED: 1000.0" in script_failure(case)


def test_a_missing_device_is_no_finding():
    case = KNOWN / "torch/attention-loses-nan.graph"
    assert refuses_device(case, ASSAY_TORCH_DEVICE="nothing")


def test_inductor_passes_graphs_and_shows_a_known_bug(tmp_path):
    graphs = {name: GRAPHS[name] for name in ("second-gradient", "overlapping-assign")}
    graphs["dynamic"] = "# option disable-rule=DYNAMIC\n" + GRAPHS["symbolic"]
    bug = KNOWN / "inductor/unsigned-ramp-does-not-wrap.graph"
    result = assay(1, "check", write_graphs(tmp_path, graphs), bug, "--backend", "inductor")
    assert [case["verdict"] for case in result["cases"]] == ["pass"] * len(graphs) + ["fail"]
    assert "got -1" in result["cases"][-1]["failures"][0]["detail"]


def test_blame_names_the_layer_and_the_step_of_inductor():
    blame = assay(1, "blame", KNOWN / "inductor/unsigned-ramp-does-not-wrap.graph")
    assert blame["layer"] == "code generation" and blame["rule"].startswith("lowering of "), blame


def test_an_error_of_the_cpp_compiler_is_named_by_its_words(monkeypatch):
    """Which kernels fail to compile depends on the CPU, so the error is made up."""
    monkeypatch.syspath_prepend(KNOWN.parent)
    monkeypatch.setattr(os, "environ", os.environ.copy())  # the port sets variables as it loads
    from inductor_port import CppCompileError, Failed, InductorError, compiler_errors

    output = "k.cpp: In function 'kernel':\nk.cpp:9:4: error: 'Vec<bool>' has no member named 'to'"
    with pytest.raises(Failed) as raised, compiler_errors():
        raise InductorError(CppCompileError(["g++", "k.cpp"], output), None)
    assert str(raised.value).splitlines() == [
        "its C++ does not compile: _ has no member named _",
        "'Vec<bool>' has no member named 'to'",
    ]
