"""Plants one fault at a time in a copy of tinygrad's rules, and sees whether blame names that rule.

Usage: tinygrad_faults.py ASSAY [WORD...]. The words choose faults. Run it with the ports' Python.
"""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

X = "x = input(i32, [6], values=[3, 9, 4, 7, 12, 5])"
Y = "y = input(i32, [6], values=[1, 2, 8, 3, 5, 6])"
F = "f = input(f32, [3], values=[1.5, 2, 5])"
P = "p = input(bool, [6], values=[true, false, true, false, true, true])"
Q = "q = input(bool, [6], values=[true, true, false, false, false, true])"
VIEW = "m = input(i32, [4, 6], seed=1); t = permute(m, [1, 0]); flat = reshape(t, [24])"

# Each changes the text of one line of uop/symbolic.py or uop/divandmod.py, and has a graph to show it.
FAULTS = {
    "times-one": ("* 1, lambda x: x),", "* 1, lambda x: x+x),", f"{F}; z = mul(f, 1)"),
    "self-quotient": (
        "lambda x: x.const_like(1)), # x//x",
        "lambda x: x), # x//x",
        f"{X}; z = floordiv(x, x)",
    ),
    "by-minus-one": ("// -1, lambda x: -x)", "// -1, lambda x: x)", f"{X}; z = floordiv(x, -1)"),
    "xor-twice": (
        "lambda x,y: x), # (x^y)^y",
        "lambda x,y: y), # (x^y)^y",
        f"{X}; {Y}; a = xor(x, y); z = xor(a, y)",
    ),
    "less-than-itself": (
        "x.const_like(False, dtypes.bool)), # x < x",
        "x.const_like(True, dtypes.bool)), # x < x",
        f"{X}; z = lt(x, x)",
    ),
    "self-remainder": (
        "x.const_like(0)), # x%x",
        "x.const_like(1)), # x%x",
        f"{X}; z = floormod(x, x)",
    ),
    "self-xor": ("x.const_like(0)), # x^x", "x), # x^x", f"{X}; z = xor(x, x)"),
    "and-zero": ("x.const_like(0)), # x&0", "x), # x&0", f"{X}; z = and(x, 0)"),
    "nested-where": (
        "(a&b).where(c,d)",
        "(a|b).where(c,d)",
        f"{X}; {Y}; {P}; {Q}; a = where(q, x, y); z = where(p, a, y)",
    ),
    "negated-where": (
        "cond.where(f,t) if not",
        "cond.where(t,f) if not",
        f"{X}; {Y}; {P}; n = not(p); z = where(n, x, y)",
    ),
    "common-factor": (
        "lambda x,c0,c1: x*(c0+c1))",
        "lambda x,c0,c1: x*(c0*c1))",
        f"{X}; a = mul(x, 3); b = mul(x, 5); z = add(a, b)",
    ),
    "one-more": (
        "lambda x,c: x*(c+1))",
        "lambda x,c: x*(c+2))",
        f"{X}; a = mul(x, 3); z = add(x, a)",
    ),
    "doubling": ("lambda x: x*2), # (x+x)", "lambda x: x*3), # (x+x)", f"{F}; z = add(f, f)"),
    "negated-sum": (
        "lambda x,c: (-x)+(-c))",
        "lambda x,c: (-x)+c)",
        f"{X}; a = add(x, 3); z = neg(a)",
    ),
    "two-quotients": (
        "x//(c1*c2) if c2.vmin>0",
        "x//(c1+c2) if c2.vmin>0",
        f"{X}; a = floordiv(x, 2); z = floordiv(a, 3)",
    ),
    "moved-constant": ("x<(c1-c0))", "x<(c1+c0))", f"{X}; a = add(x, 3); z = lt(a, 8)"),
    "late-addend": (
        "(x+y)+c1 if y.op",
        "(x+y)-c1 if y.op",
        f"{X}; {Y}; a = add(x, 3); z = add(a, y)",
    ),
    "late-factor": (
        "(x*y)*c1 if y.op",
        "(x*y)+c1 if y.op",
        f"{X}; {Y}; a = mul(x, 3); z = mul(a, y)",
    ),
    "bounded-maximum": (
        "x if x.vmin >= y.vmax else y if",
        "y if x.vmin >= y.vmax else y if",
        f"{P}; c = cast(p, i32); z = maximum(c, -4)",
    ),
    "index-offset": (
        "(x+c.val%d.val)//d + c.val//d.val if",
        "(x+c.val%d.val)//d if",
        f"{VIEW}; s = shrink(flat, [[9, 20]]); z = neg(s)",
    ),
}


def blame(assay, folder, original, find, put, graph):
    """The file and line of the fault, and those that blame names."""
    (path,) = (x for x in original.glob("uop/*.py") if find in x.read_text())
    text, name = path.read_text(), str(path.relative_to(original))
    assert text.count(find) == 1, find
    (folder / "tinygrad" / name).write_text(text.replace(find, put))
    (folder / "case.graph").write_text(graph.replace("; ", "\n") + "\n")
    command = [assay, "blame", folder / "case.graph", "--backend", "tinygrad", "--json"]
    environment = os.environ | {"PYTHONPATH": str(folder), "ASSAY_PYTHON": sys.executable}
    found = json.loads(
        subprocess.run(command, capture_output=True, env=environment, check=False).stdout
    )
    (folder / "tinygrad" / name).write_text(text)
    # A rule is known by the line of its pattern, and a function belongs to the rule that calls it.
    lines = text[: text.index(find)].split("\n")
    line = max(i for i, x in enumerate(lines, 1) if x.startswith(("  (", "def ")))
    if function := re.match(r"def (\w+)", lines[line - 1]):
        line = text[: text.rindex(function[1])].count("\n") + 1
    return (name, line), (found.get("rule_file"), found.get("rule_line")), found.get("verdict")


def main(assay, *words):
    original = Path(importlib.util.find_spec("tinygrad").origin).parent
    chosen = {name: x for name, x in FAULTS.items() if all(word in name for word in words)}
    named = 0
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(original, Path(folder, "tinygrad"))
        for name, fault in chosen.items():
            planted, blamed, verdict = blame(assay, Path(folder), original, *fault)
            named += planted == blamed
            print(
                f"{name:18} {'right' if planted == blamed else f'{verdict}: {blamed}, not {planted}'}",
                flush=True,
            )
    print(f"blame names the right rule for {named} of {len(chosen)} faults")
    return named < 0.9 * len(chosen)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
