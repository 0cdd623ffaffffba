"""Campaigns that steer by a port's features, and the patterns that compilers fuse."""

import json
from pathlib import Path

from cli import assay, faulty_port, run_tests


def campaign(status, backend, *flags):
    words = ("fuzz", "--sizes", "small", "--jobs", 1, "--triage", 0)
    return assay(status, *words, "--backend", backend, *flags)


def hits(folder):
    return json.loads(Path(folder, "campaign.json").read_text())["feature_hits"]


def test_graphs_that_reach_new_features_are_kept_and_the_count_survives_a_resume():
    port = faulty_port("none")
    found = campaign(0, port, "--feedback", "on", "--runs", 30)
    before = hits("assay-out")
    assert found["features"] == len(before) > 20
    assert 5 < len(list(Path("assay-out/corpus").glob("*.graph"))) < 30
    assert campaign(0, port, "--feedback", "on", "--runs", 31, "--resume")["graphs"] == 31
    assert all(hits("assay-out")[name] >= count for name, count in before.items())


def test_a_hang_is_reported_with_the_graph_that_feedback_chose():
    flags = ("--feedback", "on", "--ops", "flip,add", "--timeout", "2s", "--max-findings", 1)
    campaign(1, faulty_port("hangs", "batching_port.py"), *flags)
    (finding,) = Path("assay-out/findings").glob("*.graph")
    statements = finding.read_text().split("\nv", 1)[1]
    assay(0, "gen", "--sizes", "small", "--ops", "flip,add", "--count", 16, "--out", "seeded")
    assert "flip(" in statements
    assert not any(statements in path.read_text() for path in Path("seeded").glob("*.graph"))


def test_onnx_runtime_names_its_optimisers_and_the_motifs_reach_its_fusions():
    flags = ("--known", "onnxruntime", "--dtypes", "f32", "--runs", 60)
    flags += ("--ops", "erf,mul,add,div,reshape")
    campaign(0, "onnxruntime", *flags, "--out", "with")
    campaign(0, "onnxruntime", *flags, "--out", "without", "--fusions", "off", "--feedback", "off")
    assert any("Gelu" in name for name in hits("with"))
    assert hits("without") and not any("Gelu" in name for name in hits("without"))
    assert not Path("without/corpus").exists()


def test_the_engine_is_right_on_the_patterns_that_others_fuse():
    assert campaign(0, "interp", "--fusions", "on", "--runs", 200)["passed"] > 180


run_tests(globals())
