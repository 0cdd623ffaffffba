"""Ports that compile several graphs at once."""

import os
from pathlib import Path

from cli import assay, faulty_port, run_tests, text

ALONE = os.environ | {"ASSAY_PORT_BATCH": "1"}


def port(fault):
    return faulty_port(fault, "batching_port.py")


def campaign(status, fault, *flags, runs=32, **options):
    words = f"fuzz --sizes small --jobs 1 --triage 0 --runs {runs}".split()
    return assay(status, *words, "--backend", port(fault), *flags, **options)


def compiles():
    sizes = [int(line) for line in Path("compiles").read_text().split()]
    Path("compiles").unlink()
    return sizes


def findings(folder):
    return {path.name: path.read_text() for path in Path(folder, "findings").glob("*.graph")}


def test_a_batch_takes_one_compile_and_changes_no_verdict():
    together = campaign(0, "none", "--out", "together", runs=32)
    sizes = compiles()
    assert len(sizes) == 2 and sum(sizes) > 32, sizes  # cuttings and variants come along
    alone = campaign(0, "none", "--out", "alone", runs=32, env=ALONE)
    assert compiles() == [1] * sum(sizes)
    for key in ("digest", "passed", "input_sets", "decided"):
        assert together[key] == alone[key], key
    assert together["input_sets"] > 32


def test_a_failure_in_a_batch_is_traced_to_its_graph():
    flags = ("--ops", "flip,neg,add,mul,sum,reshape,permute", "--dtypes", "i32")
    for fault in ("crashes", "wrong", "declines"):
        status = 3 if fault == "declines" else 1
        together = campaign(status, fault, *flags, "--out", f"{fault}-together", runs=16)
        alone = campaign(status, fault, *flags, "--out", f"{fault}-alone", runs=16, env=ALONE)
        assert together["digest"] == alone["digest"] and together["passed"] > 0
        assert findings(f"{fault}-together") == findings(f"{fault}-alone")


def test_a_hang_in_a_batch_is_traced_to_its_graph():
    found = campaign(1, "hangs", "--timeout", "2s", "--max-findings", 1, "--ops", "flip,add")
    (graph,) = findings("assay-out").values()
    assert "hang" in graph and "flip(" in graph and found["failed"] >= 1


def test_a_failure_that_needs_its_batch_says_so():
    campaign(1, "wrong-together", "--ops", "flip,add", "--dtypes", "i32", runs=16)
    assert all("only in a batch" in graph for graph in findings("assay-out").values())


def test_a_program_runs_on_other_inputs():
    campaign(1, "keeps-its-inputs", "--ops", "flip,add", "--dtypes", "i32", runs=4, env=ALONE)


def test_validate_compiles_in_batches():
    done = assay(0, "validate", "--backend", port("none"), "--rungs", "movement", "--dtypes", "i32")
    assert len(compiles()) * 8 < done["passed"]


def test_the_size_of_a_batch_has_to_be_a_number():
    bad = os.environ | {"ASSAY_PORT_BATCH": "off"}
    assert "ASSAY_PORT_BATCH is 'off'" in text(2, "fuzz", "--backend", port("none"), env=bad)


run_tests(globals())
