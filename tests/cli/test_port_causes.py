"""Blame, scripts and validation, inside a port's subject."""

import json
import sys
from pathlib import Path

from cli import ROOT, assay, graph, run_tests, text
from toys import PORT, plant

INPUTS = ["a = input(i32, [2], values=[1, 6])", "b = input(i32, [2], values=[3, 3])"]


def case(*lines):
    return graph("g.graph", *INPUTS, *lines), "--backend", PORT


def test_blame_names_the_rule_with_its_place_and_its_expressions():
    plant("fold_xor")
    blame = assay(1, "blame", *case("m = maximum(a, b)", "n = minimum(m, a)", "y = xor(n, b)"))
    assert (blame["cause"], blame["firing"]) == ("rule fold_xor", 3), blame
    assert (blame["rule_file"], blame["rule_line"]) == ("toy.py", 2)
    assert (blame["before"], blame["after"]) == ("xor", "or")


def test_with_no_guilty_rule_blame_names_the_layer():
    plant("renderer", "fold_xor")
    blame = assay(1, "blame", *case("d = sub(a, b)", "y = xor(d, b)"))
    assert (blame["rule"], blame["layer"]) == (None, "renderer"), blame


def test_a_rule_that_only_exposes_the_renderer_is_not_blamed():
    plant("renders-rewrites")
    blame = assay(1, "blame", *case("y = xor(a, b)"))
    assert (blame["rule"], blame["layer"]) == (None, "renderer"), blame


def test_an_exception_keeps_its_traceback():
    plant("raises")
    blame = assay(1, "blame", *case("y = add(a, b)"))
    assert "in lower" in blame["traceback"] and "ValueError: cannot lower add" in blame["traceback"]
    assert blame["layer"] == "scheduler"


def test_a_script_is_handed_over_only_if_it_fails():
    plant("fold_xor")
    script = assay(0, "script", *case("y = xor(a, b)"))
    assert script["confirmed"] and "AssertionError" in script["output"]
    plant("fold_xor", "harmless-script")
    assert "does not show the failure" in text(3, "script", *case("y = xor(a, b)"), "--out", "s.py")
    assert not Path("s.py").exists()


def test_a_script_asserts_the_dtype():
    plant("dtype")
    assert "the result has uint32" in assay(0, "script", *case("y = add(a, b)"))["output"]


def test_markdown_has_the_subject_and_keeps_the_script_in_its_block():
    plant("fold_xor")
    report = text(0, "script", *case("y = xor(a, b)"), "--markdown")
    assert "toy 1.0 on abacus" in report and "\n````python\n# ``` toy\n" in report, report


def test_validate_honours_expected_failures():
    plant("fold_xor")
    flags = ["--backend", PORT, "--rungs", "ops", "--dtypes", "i32"]
    assert assay(1, "validate", *flags, "--ops", "xor,add")["failed"] == 1
    graph("known/xor.graph", *INPUTS, "y = xor(a, b)")
    result = assay(0, "validate", *flags, "--ops", "xor,add", "--known", "known")
    assert (result["known"], result["passed"]) == (1, 1), result["summary"]
    assert "<skipped" in Path("assay-validate/validate.xml").read_text()
    assert assay(3, "validate", *flags, "--ops", "xor", "--known", "known")["passed"] == 0


def test_validate_tests_a_division_by_zero_apart():
    flags = ["--backend", "tinygrad", "--rungs", "ops", "--ops", "cdiv", "--dtypes", "i32"]
    verdicts = {
        x["name"]: x["verdict"]
        for x in assay(1, "validate", *flags, "--reduce-time", "1ms")["cases"]
    }
    assert verdicts == {"ops/cdiv.i32": "pass", "ops/cdiv-by-zero.i32": "fail"}, verdicts


def test_a_port_is_sent_the_formulas_of_symbolic_sizes():
    Path("port.py").write_text(
        """
from assay_port import serve
from assay_port.numpy_source import NUMPY
from assay_port.symbolic import binding_of, with_symbols
from numpy_port import NumPyPort

class Symbolic(NumPyPort):
    def run(self, graph):
        symbolic = with_symbols(graph)
        lines = [NUMPY.line(symbolic, x) for x in symbolic.statements[2:]]
        print(json.dumps([binding_of(graph), lines[-2:]]), file=open("lines", "a"))
        return super().run(graph)

import json
serve(Symbolic())
"""
    )
    lines = ["n = var(1, 8, 3)", "m = add(n, 1)", "k = mul(m, n)", "r = arange(i32, k)"]
    graph("g.graph", *lines, "y = reshape(r, [n, m])")
    port = f"exec:PYTHONPATH={ROOT}/oracle/ports {sys.executable} -B port.py"
    assay(0, "check", "g.graph", "--backend", port)
    runs = [json.loads(line) for line in Path("lines").read_text().splitlines()]
    assert runs[0] == [
        {"size0": 3},
        [
            "n3 = np.arange((size0 + size0 * size0)).astype(np.int32)",
            "n4 = n3.reshape((size0, (1 + size0)))",
        ],
    ], runs[0]
    assert {1, 8} < {binding["size0"] for binding, text in runs if text == runs[0][1]}


run_tests(globals())
