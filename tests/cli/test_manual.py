"""Runs every command that the README and docs/ show, and compares any output shown with it.

A block of commands is indented or fenced. In one with `$ ` prompts, the other lines are output, and
`$ cat FILE` makes that file. Each page runs in a folder of its own, as one shell script.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx.parser

from cli import ASSAY, BUILD, BUILT, ROOT, graph, run_tests, text, with_faults

IS_COMMAND = re.compile(
    r"([A-Z_]+=\S* *)*(assay|build/assay|make|cc|git|mkdir|export|python3|tar|0 22|$)( |$)"
)

# Of these, only the flags of `assay` and the targets of `make` are checked.
CANNOT_RUN = {
    r"make (test|sanitize|lint)": "CI runs it, and this test is a part of that",
    r"make faults": "it takes minutes to hours",
    r"make h100": "it needs measurements that are not in this repository",
    r"make cubins": "it needs NVIDIA's toolkit; test_cuda_headers.sh runs it where that is",
    r"make gpu-check|.*/gpu-check|.*--backend cuda(-ptx)? ": "it needs NVIDIA's libraries",
    r"make (deb|packages)": "it installs on this machine; test_install.sh unpacks the package",
    r"make (dist|wheel)": "make test-packages runs it, and uses what it builds",
    r"python3 -m venv|export ASSAY_PYTHON": "it needs the installed package and a download",
    r"make ggml|.*--backend ggml|.*known/ggml": "it needs ggml; make test-ggml tests that port",
    r"assay (nightly --backend tinygrad|expect)": "it takes minutes; test_port_nights.py runs both",
    r".*--slurm": "it needs a cluster; test_slurm.sh starts one",
    r"0 22 ": "it is a line of a crontab",
    r".*--(repo|package) tinygrad": "it needs a download; test_port_bisect.py bisects a port",
    r"git bisect run": "it builds each commit; test_bisect.sh runs --git-bisect",
}

# Any other command has to exit 0.
FAILS = {
    r"assay (blame|diff) |.*--try 'x \+ \d|.*check oracle/ports/known": "1",
    r".*--opt upcast:0:5|.*check night/findings": "2",
    r".*validate --returned": "3",
    r".*(fuzz|validate) .*--backend (tinygrad|onnxruntime)": "0|1",
    r".*nightly": "0|3",
}

SHORTER = {
    r"--time \d+[mh]": "",
    r"--runs \d{5,}": "--runs 200",
    r"(assay fuzz(?!.*--runs).*--backend (tinygrad|onnx|plugin|cuda).*)": r"\1 --runs 6 --jobs 1 --triage 0 --sizes small",
    r"(assay fuzz(?!.*--runs).*)": r"\1 --runs 100",
    r"(assay validate(?! --returned|.*--rungs).*)": r"\1 --rungs ops --ops add --dtypes f32",
    r"(assay nightly(?! \$).*)": r"\1 --time 500ms --backend cpu-quick --engine builtin --cases cases",
    r"(assay rules --prove)$": r"\1 add_constants",
    r"assay bench$": "assay bench memory --sizes tiny",
    r"/data/node ": "/data/node/test_add ",
    r"^make (fuzz|nightly)$": r"""make \1 FLAGS="--time 1s --out $PWD/\1-out --backend cpu-quick --engine builtin --cases $PWD/cases" """,
    r"(^make fuzz.*) --cases \S+(\")": r"\1\2",
}

# What stands for the capitals of a synopsis.
EXAMPLES = {
    "reduce FILE --out FILE": "reduce FINDING.graph --out reduced.graph",
    "blame FILE": "blame FINDING.graph",
    "keep FINDING NAME": "keep FINDING.graph kept --dir cases",
    "report DIR...": "report shards",
    "--got NAME=FILE...": "--got y=DIR/y.npy",
    "script FINDING.graph": "script oracle/ports/known/tinygrad/unsigned-difference-carries.graph",
    "FILE": "dense.graph",
    "PATH...": "dense.graph",
    "--variant V": "--variant more-outputs",
    "--try RULE --dtypes A,B": "--try 'x * 1 -> x' --dtypes i8,u8",
    "--seed N --count K": "--seed 1 --count 2",
    "--backend B": "--backend interp",
    "--good REV": "--good HEAD~4",
    "--bad REV": "--bad HEAD",
}

FAULT = "remainder_equal_to_divisor_kept"
RAMP = ("i = arange(i32, 5)", "y = floormod(i, 4)")
TITLES = ("Start", "Tidy 1", "Tidy 2", "Fold more remainders", "Tidy 3")


def commands_of(page):
    """Pairs of a command and the lines of output that are shown for it."""
    source = re.sub(
        r"```\w*\n(.*?)```", lambda m: re.sub(r"(?m)^", "    ", m[1]), page.read_text(), flags=re.S
    )
    for block in re.findall(r"(?m)(?<=\n\n)(?:^    .*\n+)+", source):
        lines = [line[4:] for line in block.rstrip().split("\n")]
        if lines[0].startswith("$ "):
            for part in re.split(r"(?m)^\$ ", "\n".join(lines))[1:]:
                command, *shown = part.strip().split("\n")
                yield command, shown
        else:
            yield from ((line, []) for line in lines if line and IS_COMMAND.match(line))


def make(words):
    return f"make --no-print-directory -C {shlex.quote(str(ROOT))} BUILD={BUILD}{words}"


def check_spelling(command):
    for name, flags in re.findall(r"assay ([a-z]+) ([^&]*)", command):
        known = text(0, name, "--help")
        for flag in re.findall(r"--[a-z-]+", flags):
            assert re.search(rf"{flag}\b", known), (command, flag)
    for words in re.findall(r"\bmake( [^&|>']*)", command):
        targets = " ".join(word for word in words.split() if re.fullmatch(r"[a-z][\w/.-]*", word))
        done = subprocess.run(
            make(f" --question {targets}"), shell=True, capture_output=True, text=True
        )
        assert "No rule" not in done.stderr, (command, done.stderr)


def runnable(command):
    command = re.sub(r" \[[^]]*\]", "", command)
    for placeholder, example in EXAMPLES.items():
        command = re.sub(re.escape(placeholder) + r"(?= |$)", example, command)
    for pattern, replacement in SHORTER.items():
        command = re.sub(pattern, replacement, command)
    # The page's `build/assay` is the real one, unless the command is about a failure.
    if re.search(r"(reduce|blame) (FINDING|small)", command):
        command = re.sub(r"^build/assay|^assay(?=.*FINDING)", str(with_faults(FAULT)), command)
    return re.sub(r"^make\b", make(""), command)


def furnish():
    """Makes what the pages assume that their reader has."""
    for name in ("corpus", "docs", "engine", "oracle", "regress"):
        Path(name).symlink_to(ROOT / name)
    Path("build").symlink_to(BUILT)
    dense = (
        "x = input(f32, [4, 8], seed=1)",
        "w = input(f32, [8, 4], seed=2)",
        "h = matmul(x, w)",
        "y = neg(h)",
    )
    for name in ("dense.graph", "g.graph", "cases/dense.graph"):
        graph(name, *dense)
    graph("matmul.graph", "a = input(f16, [32, 32], seed=1)", "y = matmul(a, a)")
    for name in ("FINDING.graph", "ramp.graph", "assay-out/findings/rule-add_constants.graph"):
        graph(name, "# option backend=cpu-quick", *RAMP)
    graph("board.profile", "assay-profile 1", "dtypes bool i32 f32")
    graph("my_port.py", "import numpy_port", "numpy_port.serve(numpy_port.NumPyPort())")
    shutil.copy(ROOT / "docs/examples/perceptron.c", "program.c")
    model = '<ir_version: 10, opset_import: ["": 21]> g (float[batch] x) => (float[batch] y) { y = Neg(x) }'
    onnx.save(onnx.parser.parse_model(model), "model.onnx")
    np.save("x.npy", np.ones(2, "f4"))


def commit_a_fault():
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    for i, title in enumerate(TITLES):
        program = ASSAY if i < 3 else with_faults(FAULT)
        graph("Makefile", "all:", f"\tmkdir -p build && cp {program} build/assay")
        subprocess.run([*git, "add", "Makefile"], check=True)
        subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", title], check=True)


def steady(line):
    """Without what differs between runs: times, hashes, and the lines of source files."""
    return re.sub(r"\b[0-9a-f]{12,}\b|[\d.]+ s\b|\d+ inputs|\.c:\d+", "_", line.strip())


def run_page(page):
    furnish()
    script, steps = [], []
    for shown_command, shown in commands_of(page):
        command = re.sub(r"\s+# .*", "", shown_command)
        check_spelling(command)
        if command.startswith("cat "):
            graph(command[4:], *shown)
        elif not any(re.match(pattern, command) for pattern in CANNOT_RUN):
            script.append(f"{{ {runnable(command)}\n}} >.out{len(steps)} 2>&1; echo $?")
            steps.append((command, shown))
    if any(re.search("REV|HEAD", command) for command, _ in steps):
        commit_a_fault()
    environment = os.environ | {"MAKEFLAGS": "", "PYTHONPATH": str(ROOT / "oracle/ports")}
    environment["PATH"] = f"{BUILT}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-c", "\n".join(script)], env=environment, capture_output=True, text=True
    )
    for i, ((command, shown), status) in enumerate(zip(steps, done.stdout.split(), strict=True)):
        said = Path(f".out{i}").read_text()
        expected = next(
            (code for pattern, code in FAILS.items() if re.match(f"(build/)?({pattern})", command)),
            "0",
        )
        if any(line.startswith(("fail", "FAIL", "inconclusive")) for line in shown):
            expected = "3" if shown[0].startswith("inconclusive") else "1"
        assert re.fullmatch(expected, status), f"{command}\nexit {status}\n{said[-3000:]}"
        lines = {steady(line) for line in said.splitlines()}
        missing = [line for line in shown if steady(line) not in {*lines, "...", ""}]
        assert not missing, f"{command}\ndoes not print {missing}, but\n{said[-3000:]}"


PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if any(commands_of(page))
]


def test_every_exception_is_still_needed():
    commands = [command for page in PAGES for command, _ in commands_of(page)]
    assert len(commands) > 70
    for pattern in CANNOT_RUN:
        assert any(re.match(pattern, command) for command in commands), pattern


def test_every_link_leads_somewhere():
    def anchors(page):
        titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (
                page,
                path,
                anchor,
            )


run_tests(globals() | {f"test_{page.stem}": lambda page=page: run_page(page) for page in PAGES})
