"""Answers Assay's requests with a port."""

import json
import os
import sys
import traceback
from collections import OrderedDict
from dataclasses import asdict
from typing import IO, Any

from assay_port.commands import commit_of, try_script
from assay_port.messages import (
    Failed,
    Graph,
    Program,
    Result,
    Unsupported,
    WrongElement,
    read_graph,
)
from assay_port.port import Port

PROTOCOL = 1
KEPT_PROGRAMS = 512


class Programs:
    """What a port has compiled lately, by the names that Assay gave."""

    def __init__(self, port: Port) -> None:
        self.port = port
        self.kept: OrderedDict[str, Program] = OrderedDict()

    def keep(self, name: str, program: Program) -> None:
        self.kept[name] = program
        if len(self.kept) > KEPT_PROGRAMS:
            self.kept.popitem(last=False)

    def run(self, name: str, graph: Graph) -> Result:
        if name not in self.kept:
            self.keep(name, self.port.compile(graph))
        return self.kept[name](graph)

    def admits(self, graph: Graph) -> bool:
        # Fuel counts the rewrites of one graph, so a graph that has it is compiled alone.
        if graph.fuel is not None or self.port.compiles_alone(graph):
            return False
        try:
            self.port.admit(graph)
        except Exception:  # noqa: BLE001 - the graph's own run reports it
            return False
        return True

    def compile(self, items: list[dict[str, Any]], payload: bytes) -> None:
        groups: dict[tuple[str, ...], dict[str, Graph]] = {}
        used = 0
        for item in items:
            graph = read_graph(item, payload[used : used + item["bytes"]])
            used += item["bytes"]
            if item["program"] not in self.kept and self.admits(graph):
                groups.setdefault(tuple(graph.switches), {})[item["program"]] = graph
        for group in groups.values():
            programs = self.port.compile_batch(list(group.values()))
            for name, program in zip(group, programs, strict=True):
                self.keep(name, program)


def description(port: Port, is_whole: bool) -> dict[str, Any]:
    keys = """name version switches modes passes layers fuel feedback takes own_models batch
        input_sets compile_seconds"""
    facts = {key: getattr(port, key) for key in keys.split()} | {"protocol": PROTOCOL}
    if not is_whole:
        return facts
    facts |= {"device": port.device(), "profile": port.profile(), "commit": port.commit}
    if port.subject and port.subject.__file__:
        facts["location"] = location = os.path.realpath(port.subject.__file__)
        facts["commit"] = port.commit or commit_of(location)
    return facts


def answer(
    programs: Programs, request: dict[str, Any], payload: bytes
) -> tuple[dict[str, Any], bytes]:
    port = programs.port
    if request["request"] == "compile":
        programs.compile(request["graphs"], payload)
        return {}, b""
    if request["request"] == "describe":
        return description(port, request["wants_profile"]), b""
    graph = read_graph(request, payload)
    if request["request"] == "script":
        wrong = WrongElement(**request["wrong"], right=request.get("right"))
        script = port.script(graph, wrong)
        trial = try_script(
            script, request.get("is_error", False), bool(wrong.right), request.get("seconds")
        )
        return {"script": script, "language": "python"} | trial, b""
    if not port.batch:
        result = port.run(graph)
    elif graph.fuel is None:
        result = programs.run(request["program"], graph)
    else:  # only a compile counts rewrites
        result = port.compile(graph)(graph)
    header = vars(result) | {"outputs": [vars(tensor.type) for tensor in result.outputs]}
    return header, b"".join(tensor.data for tensor in result.outputs)


def describe_exception(error: Exception) -> str:
    """Its first line is the same for every graph that meets the same fault."""
    if isinstance(error, Failed):
        return str(error)[:800]
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{frame.name} of {os.path.basename(frame.filename)}"
    return f"{type(error).__name__} in {place}\n{str(error)[:600]}".replace("\0", "")


def traced(error: Exception) -> str:
    """The innermost frames, which are the subject's."""
    lines = "".join(traceback.format_exception(error, limit=-12)).splitlines()
    return "\n".join(line[:200] for line in lines if line.strip(" ^~"))[-4000:].replace("\0", "")


def fork_after_each_crash(replies: IO[bytes]) -> None:
    """Returns only in a child. The parent answers for one that a signal has ended."""
    while child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if code >= 0:
            os._exit(code)
        replies.write(json.dumps({"signal": -code, "bytes": 0}).encode() + b"\n")
        replies.flush()


def serve(port: Port) -> None:
    # What the subject prints goes to standard error, where it cannot spoil a reply.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    if port.forks:
        fork_after_each_crash(replies)
    programs = Programs(port)
    while line := sys.stdin.buffer.readline():
        request = json.loads(line)
        try:
            header, payload = answer(programs, request, sys.stdin.buffer.read(request["bytes"]))
        except Unsupported as reason:
            header, payload = {"unsupported": str(reason)}, b""
        except Exception as error:  # noqa: BLE001 - whatever the subject raises is a finding
            header, payload = {"error": describe_exception(error), "traceback": traced(error)}, b""
        if port.fuel_used:
            header |= asdict(port.fuel_used)
            port.fuel_used = None
        replies.write(json.dumps(header | {"bytes": len(payload)}).encode() + b"\n" + payload)
        replies.flush()
