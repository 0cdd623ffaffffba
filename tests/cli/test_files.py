"""No command deletes or replaces a file of the user's."""

import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np

from cli import ASSAY, ROOT, assay, faulty_port, graph, refuses, run, run_tests, text, with_faults

FAULT = "added_constants_subtract"
WITNESS = ROOT / f"fuzz/faults/witnesses/{FAULT}.graph"
CAMPAIGN = ["--ops", "add", "--dtypes", "i32", "--jobs", 1, "--triage", 1, "--sizes", "small"]
NIGHT = ["--time", "300ms", "--backend", "cpu-quick", "--engine", "builtin", "--seed", 1]
# Put in every folder that a command uses, since it may take any of these for its own.
STRAYS = "mine.graph mine.json mine.npy mine.input mine.onnx mine.tmp x.graph.part " + "ab" * 20


def files_under(folder):
    return {p.relative_to(folder): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


def seed(folder, names):
    mine = {Path(name): f"# The user's own {name}.\n".encode() for name in names}
    for name, contents in mine.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents)
    return mine


def assert_survive(mine, folder, words):
    now = files_under(folder)
    lost = [str(name) for name in mine if now.get(name) != mine[name]]
    assert not lost, (words, lost)


def spares_the_users_files(*words, program=ASSAY, named=()):
    """The command writes in its working folder. `named` are the files that --out itself names."""

    def twice(names):
        folder = Path("folder")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        mine = seed(folder, names)
        runs = [run(*words, program=program, cwd=folder) for _ in range(2)]
        assert_survive(mine, folder, words)
        assert all(0 <= done.returncode <= 3 for done in runs), runs
        return folder, runs

    folder, alone = twice([])
    used = [p for p in files_under(folder) if not p.name.startswith(".") and str(p) not in named]
    assert used or named, (words, alone)
    folders = {parent for path in used for parent in path.parents}

    # Files beside Assay's own do not even get in its way.
    _, beside = twice(parent / name for parent in folders for name in STRAYS.split())
    assert beside[0].returncode != 2, beside[0].stderr
    twice(used)
    # A command stops at the first name that is taken, so each kind of name also has its own turn.
    for path in {(p.parts[0], len(p.parts), p.suffix): p for p in used}.values():
        twice([path])
    for top in {path.parts[0] for path in used if len(path.parts) > 1}:
        twice([top])

    # A file of Assay's becomes the user's once it is edited.
    folder, _ = twice([])
    edited = seed(
        folder,
        [
            p
            for p in files_under(folder)
            if p.suffix in (".graph", ".html", ".npy") and str(p) not in named
        ],
    )
    run(*words, program=program, cwd=folder)
    assert_survive(edited, folder, words)


def weights():
    lines = ("w = input(f32, [5000], seed=1)", "y = neg(w)")
    return Path(graph("weights.graph", *lines)).resolve()


def model(name, value):
    import onnx.parser

    made = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21]> g () => (float[5000] y) { y = Neg(w) }'
    )
    made.graph.initializer.append(onnx.numpy_helper.from_array(np.full(5000, value, "f4"), "w"))
    onnx.save(made, name)
    return Path(name).resolve()


def test_commands_that_write_a_file_or_two():
    faulty = with_faults(FAULT)
    spares_the_users_files("run", weights(), "--out", ".")
    spares_the_users_files("gen", "--count", 2, "--out", ".")
    spares_the_users_files("keep", WITNESS, "kept", "--dir", ".")
    spares_the_users_files("rules", "--prove", "add_constants", "--out", ".", program=faulty)
    spares_the_users_files("export", weights(), "--out", "m.onnx", named=["m.onnx"])
    spares_the_users_files("import", model("m.onnx", 1), "--out", "m.graph", named=["m.graph"])
    spares_the_users_files("reduce", WITNESS, "--out", "r.graph", program=faulty, named=["r.graph"])


def test_campaigns_and_reports():
    faulty = with_faults(FAULT)
    spares_the_users_files("fuzz", "--runs", 150, *CAMPAIGN, "--out", ".", program=faulty)
    assay(1, "fuzz", "--runs", 150, *CAMPAIGN, program=faulty)
    spares_the_users_files("report", Path("assay-out").resolve(), "--out", ".")


def test_nights():
    graph("cases/case.graph", WITNESS.read_text())
    night = ["nightly", *NIGHT, *CAMPAIGN[:6], "--cases", Path("cases").resolve(), "--out", "."]
    spares_the_users_files(*night, program=with_faults(FAULT))


def test_validation_and_packs():
    few = [
        "--rungs",
        "random",
        "--runs",
        60,
        "--ops",
        "add",
        "--dtypes",
        "i32",
        "--reduce-time",
        "1ms",
    ]
    validate = ["validate", "--backend", "cpu-quick", *few, "--out", "."]
    spares_the_users_files(*validate, "--suggest-profile", "p.profile", program=with_faults(FAULT))
    spares_the_users_files(
        "validate", "--pack", ".", "--rungs", "ops", "--ops", "neg", "--dtypes", "f32"
    )


def test_guided_campaigns_and_their_corpora():
    for engine, folder in (("libfuzzer", "corpus-rules"), ("afl", "afl/rules-0")):
        words = ["fuzz", "--engine", engine, "--target", "rules", "--runs", 20, "--jobs", 1]
        places = (folder, "corpus-rules", "findings", "afl", ".")
        mine = seed(
            Path(engine), {f"{place}/{name}" for place in places for name in STRAYS.split()}
        )
        for _ in range(2):
            assert run(*words, "--out", engine).returncode in (0, 2)
            assert run("minimise", f"{engine}/corpus-rules", "--target", "rules").returncode != 1
        assert_survive(mine, engine, words)


def test_a_new_campaign_keeps_an_older_finding_of_the_same_name():
    faulty = with_faults(FAULT)
    assay(1, "fuzz", "--runs", 300, *CAMPAIGN, "--seed", 1, program=faulty)
    older = files_under("assay-out/findings")
    assay(1, "fuzz", "--runs", 300, *CAMPAIGN, "--seed", 2, program=faulty)
    assert older
    assert_survive(older, "assay-out/findings", "fuzz")


def test_imports_with_like_names_keep_their_own_weights():
    for name, value in (("net-1.graph", 1), ("net_1.graph", 2)):
        assay(0, "import", model("m.onnx", value), "--out", name)
    for name, value in (("net-1.graph", 1), ("net_1.graph", 2)):
        assert assay(0, "run", name)["outputs"][0]["values"][0] == -value


def test_no_command_writes_over_what_it_read():
    faulty = with_faults(FAULT)
    shutil.copy(WITNESS, "g.graph")
    text(0, "export", "g.graph", "--out", "m.onnx")
    Path("link.graph").symlink_to("g.graph")
    graph("make.graph", "y = arange(f32, 3)")
    graph("again.graph", 'x = input(f32, [3], file="y.npy")', "y = neg(x)")
    text(0, "run", "make.graph", "--out", ".")
    before = files_under(".")
    for words in (
        ["export", "g.graph", "--out", "g.graph"],
        ["export", "g.graph", "--out", "./link.graph"],
        ["import", "m.onnx", "--out", "m.onnx"],
        ["reduce", "m.onnx", "--out", "m.onnx"],
        ["reduce", "g.graph", "--out", "g.graph"],
        ["script", "g.graph", "--backend", faulty_port("none"), "--out", "g.graph"],
        ["run", "again.graph", "--out", "."],
    ):
        assert "is an input of this command" in text(2, *words, program=faulty)
        assert files_under(".") == before, words


def test_the_file_that_out_names_is_replaced():
    Path("m.onnx").write_text("anything")
    text(0, "export", weights(), "--out", "m.onnx")
    assay(0, "check", "m.onnx")


def test_a_write_that_fails_leaves_the_good_file():
    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    for words in (["run", weights(), "--out", "out"], ["export", weights(), "--out", "out/m.onnx"]):
        text(0, *words)
        before = files_under("out")
        assert "cannot write" in text(3, *words, preexec_fn=fill_the_disk)
        assert files_under("out") == before


def test_one_validation_at_a_time_uses_a_folder():
    words = ["validate", "--rungs", "ops", "--ops", "sqrt", "--dtypes", "f32"]
    first = subprocess.Popen(
        [ASSAY, *words, "--backend", faulty_port("hangs")],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        while f" {first.pid} " not in Path("/proc/locks").read_text():
            assert first.poll() is None
            time.sleep(0.05)
        refuses("in use", *words, "--backend", "interp")
    finally:
        first.terminate()
        first.wait()


def test_the_folders_of_the_first_release_are_still_assays_own():
    shutil.copytree(ROOT / "tests/cli/stored-v1", ".", dirs_exist_ok=True)
    mine = seed(
        Path(), ["night/jobs/cpu-quick/findings/mine.graph", "validate/failures/mine.graph"]
    )
    assert assay(1, "report", "night", "--out", "again")["new"] == 1
    graph("cases/ramp.graph", "y = arange(i32, 3)")
    night = ["nightly", *NIGHT, *CAMPAIGN[:6], "--cases", "cases", "--out", "night", "--time", "2s"]
    assert assay(0, *night, program=with_faults(FAULT))["known"] == 1

    shutil.copy("validate/validate.json", "earlier.json")
    few = ["--rungs", "random", "--runs", 12, "--ops", "add", "--dtypes", "i32"]
    again = ["validate", "--backend", "cpu-quick", *few, "--out", "validate"]
    assert len(assay(0, *again, "--against", "earlier.json")["improvements"]) == 3
    assert os.listdir("validate/failures") == ["mine.graph"]

    assert assay(0, "validate", "--returned", "pack")["passed"] == 1
    assay(0, "validate", "--pack", "pack", "--rungs", "ops", "--ops", "abs", "--dtypes", "i32")
    assert_survive(mine, ".", "the first release")


run_tests(globals())
