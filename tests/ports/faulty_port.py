"""The NumPy port, with the fault that its argument names. Most show only in a graph with a sqrt."""

import json
import math
import os
import signal
import sys
import time
from array import array
from dataclasses import replace

from assay_port import Tensor, Type, Unsupported, serve, serving
from numpy_port import NumPyPort

FAULT = sys.argv[1]
REPLIES = os.dup(1)
SWAPS = {
    "truncating-floordiv": ("floordiv", "cdiv"),
    "rounds-down": ("round", "floor"),
    "bad-pass": ("maximum", "minimum"),
    "no-f32-and-flips-nothing": ("flip", "contiguous"),
    "argmin-for-argmax": ("argmax", "argmin"),
}
ARGUMENTS = {
    "ignores-saturate": ("cast", {"saturate": False}),
    "always-saturates": ("cast", {"saturate": True}),
    "always-approximates": ("gelu", {"approximate": True}),
    "never-causal": ("attention", {"causal": False}),
}


class FaultyPort(NumPyPort):
    switches = ("NO_INLINE", "NO_FOLD")
    fuel = True
    forks = FAULT == "crashes-in-a-child"

    def profile(self):
        if FAULT == "first-version":
            return "assay-profile 1\nops all\ndtypes all"
        return super().profile() + ("dtypes -f32" if FAULT == "no-f32-and-flips-nothing" else "")

    def run(self, graph):
        if FAULT == "first-version":
            with open("requests", "a") as log:
                print(graph.statements, graph.types, file=log)
        for x in graph.statements:
            op, arguments = ARGUMENTS.get(FAULT, ("", {}))
            x.arguments.update(arguments if x.op == op else {})
        graph.statements = [misread(graph, x) if x.layout else x for x in graph.statements]
        ops = [statement.op for statement in graph.statements]
        if FAULT == "declines-most" and len(ops) != 20:
            raise Unsupported("not today")
        if FAULT == "costly":
            spend(seconds=0.1, megabytes=300)
        right, wrong = SWAPS.get(FAULT, ("", ""))
        # Each statement stands for one rewrite.
        fuel = len(ops) if graph.fuel is None else graph.fuel
        if "NO_FOLD" not in graph.switches:
            graph.statements[:fuel] = [
                replace(x, op=wrong) if x.op == right else x for x in graph.statements[:fuel]
            ]
        result = super().run(graph)
        result.last_rewrite = f"fold_{ops[:fuel][-1]}" if fuel else ""
        result.features = [sum(op.encode()) for op in ops]
        if "sqrt" in ops:
            misbehave(result)
        return result


def misread(graph, statement):
    shape = graph.types[statement.result].shape
    if FAULT == "expands-by-layout" and statement.op == "expand":  # which is right
        (source,) = (x for x in graph.statements if x.result == statement.operands[0])
        return replace(statement, op="input", operands=[], contents=source.contents)
    if FAULT == "ignores-offset":
        return replace(statement, layout=replace(statement.layout, offset=0))
    if FAULT == "ignores-strides":
        row_major = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        return replace(statement, layout=replace(statement.layout, strides=row_major))
    return statement


def spend(seconds, megabytes):
    until = time.process_time() + seconds
    while time.process_time() < until:
        _ = b"x" * (megabytes << 20)


def misbehave(result):
    first = result.outputs[0]
    if FAULT.startswith("crashes"):
        print("the last words", file=sys.stderr, flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    elif FAULT == "hangs":
        signal.pause()
    elif FAULT == "raises":
        raise KeyError("<script>alert('&')</script>\x01")
    elif FAULT == "declines":
        raise Unsupported("no square roots here")
    elif FAULT == "chatters":
        print("compiling a kernel")
    elif FAULT == "prints-noise":
        os.write(REPLIES, b"compiling a kernel\n")
    elif FAULT == "truncates":
        os.write(REPLIES, json.dumps({"outputs": [], "bytes": 100}).encode() + b"\nshort")
        os._exit(0)
    elif FAULT == "wrong-shape":
        result.outputs[0] = Tensor(Type(first.type.dtype, (1, *first.type.shape)), first.data)
    elif FAULT == "coarse-sqrt":
        bits = memoryview(first.data).cast("I")
        result.outputs[0] = Tensor(first.type, array("I", (x | 3 for x in bits)).tobytes())
    elif FAULT == "short-data":
        result.outputs[0] = Tensor(first.type, first.data[:-1])


if FAULT == "newer-protocol":
    serving.PROTOCOL += 1
serve(FaultyPort())
