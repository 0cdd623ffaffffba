"""Bisection of a Python subject, through its port."""

import os
import subprocess
import zipfile
from pathlib import Path

from cli import assay, graph, refuses, run_tests, text
from toys import plant


def git(*words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    done = subprocess.run(["git", "-C", "repo", *identity, *words], capture_output=True, check=True)
    return done.stdout.decode().strip()


def case():
    """The installed copy is always wrong, so a bisection that tested it would find nothing."""
    plant("fold_xor")
    graph("g.graph", "a = input(i32, [], values=[3])", "y = xor(a, 1)")
    return "g.graph", "--backend", f"exec:{Path.cwd()}/port"


def history(*faults, folder="repo"):
    Path(folder).mkdir(parents=True)
    git("init", "--quiet")
    commits = []
    for number, fault in enumerate(faults):
        plant(fault, folder=folder)
        git("add", "--all")
        git("commit", "--quiet", "--allow-empty", "--message", f"Change {number}")
        commits.append(git("rev-parse", "HEAD"))
    return commits


def bisect(status, *flags, **options):
    return assay(status, "bisect", *case(), *flags, **options)


def test_to_a_break():
    commits = history("", "", "fold_xor", "fold_xor", "fold_xor", folder="repo/src")
    assert bisect(0, "--repo", "repo", "--good", commits[0])["commit"] == commits[2]


def test_to_a_fix():
    commits = history("fold_xor", "fold_xor", "fold_xor", "", "")
    said = text(0, "bisect", *case(), "--repo", "repo", "--broken", commits[0])
    assert f"{commits[3]} is the first fixed commit" in said and "broken " in said, said
    refuses(
        "is broken too", "bisect", *case(), "--repo", "repo", "--broken", "@~4", "--fixed", "@~2"
    )
    refuses("not both", "bisect", *case(), "--broken", "@~4", "--bad", "@")


def test_past_a_stretch_that_fails_in_another_way():
    commits = history("", "raises", "raises", "raises", "", "fold_xor", "fold_xor")
    result = bisect(0, "--repo", "repo", "--good", commits[0])
    assert result["commit"] == commits[5]
    assert any("fails in another way: ValueError" in step["reason"] for step in result["steps"])
    assert (
        bisect(0, "--repo", "repo", "--good", commits[0], "--any-failure")["commit"] == commits[1]
    )


def test_such_a_stretch_may_hide_the_commit():
    commits = history("", "raises", "fold_xor")
    result = bisect(3, "--repo", "repo", "--good", commits[0])
    assert result["commit"] is None and {*result["candidates"]} == {*commits[1:]}


def test_a_subject_from_outside_the_worktree_is_refused():
    commits = history("", "fold_xor", folder="repo/elsewhere")
    refuses("installed/toy.py, and not", "bisect", *case(), "--repo", "repo", "--good", commits[0])


def test_over_releases():
    Path("wheels").mkdir()
    for version, fault in {"1.0": "", "1.9": "", "1.10": "fold_xor", "2.0": "fold_xor"}.items():
        with zipfile.ZipFile(f"wheels/toy-{version}-py3-none-any.whl", "w") as wheel:
            info = f"toy-{version}.dist-info"
            wheel.writestr("toy.py", f"FAULTS = [{fault!r}]")
            wheel.writestr(
                f"{info}/METADATA", f"Metadata-Version: 2.1\nName: toy\nVersion: {version}"
            )
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
            wheel.writestr(f"{info}/RECORD", "")
    local = os.environ | {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": os.path.abspath("wheels")}
    assert bisect(0, "--package", "toy", "--good", "1.0", env=local)["commit"] == "1.10"
    said = text(2, "bisect", *case(), "--package", "toy", "--good", "0.9", env=local)
    assert "no release 0.9" in said


run_tests(globals())
