"""A port whose subject is the module `toy`, which a test writes. It names the faults to have."""

import time
from dataclasses import replace

import toy

from assay_port import Fuel, Rewrite, Tensor, serve
from assay_port.numpy_source import NUMPY, bug_report
from numpy_port import NumPyPort

# Each rule may be withheld, and turns these ops into those when it is faulty.
RULES = {"fold_extremes": {"maximum": "minimum", "minimum": "maximum"}, "fold_xor": {"xor": "or"}}
RENDERED = {"sub": "add"}
SATURATED = "np.clip(np.int64({0}) %s {1}, np.iinfo({T}).min, np.iinfo({T}).max).astype({T})"


def lower(op):
    raise ValueError(f"cannot lower {op}")


class ToyPort(NumPyPort):
    name, version, subject = "toy", "1.0", toy
    fuel = "blame"
    layers = (("renderer", "INTERPRETER"), ("scheduler", None))

    def device(self):
        return "abacus"

    def rewritten(self, graph, statement):
        for line, (rule, swaps) in enumerate(RULES.items(), 1):
            if statement.op in swaps and (not self.fuel_used or self.fuel_used.take(rule)):
                op = swaps[statement.op] if rule in toy.FAULTS else statement.op
                if self.fuel_used:
                    self.fuel_used.rewrite = Rewrite("toy.py", line, statement.op, op)
                if "rules-raise" in toy.FAULTS:
                    lower(op)
                if "renders-rewrites" in toy.FAULTS and "INTERPRETER" not in graph.switches:
                    op = swaps[op]
                return replace(statement, op=op)
        if "rules-raise" in toy.FAULTS and statement.op in RENDERED:
            lower(statement.op)
        if "renderer" in toy.FAULTS and "INTERPRETER" not in graph.switches:
            return replace(statement, op=RENDERED.get(statement.op, statement.op))
        return statement

    def compiled(self, graph):
        return replace(graph, statements=[self.rewritten(graph, x) for x in graph.statements])

    def run(self, graph):
        self.fuel_used = None if graph.fuel is None else Fuel(graph.fuel)
        if "slow-blame" in toy.FAULTS and self.fuel_used and graph.statements[-1].op == "xor":
            time.sleep(600)
        if "raises" in toy.FAULTS:
            lower(graph.statements[-1].op)
        if "saturates" in toy.FAULTS:
            NUMPY.forms |= {"add": SATURATED % "+", "mul": SATURATED % "*"}
        if "flips-nothing" in toy.FAULTS:
            NUMPY.forms |= {"flip": "{0}"}
        if "loses-nan" in toy.FAULTS:
            NUMPY.forms |= {"maximum": "np.fmax({0}, {1})", "relu": "np.fmax({0}, {T}(0))"}
        if "negates-comparisons" in toy.FAULTS:
            NUMPY.forms |= {"le": "~np.greater({0}, {1})", "ge": "~np.less({0}, {1})"}
        result = super().run(self.compiled(graph))
        result.features = [statement.op for statement in graph.statements]
        if "dtype" in toy.FAULTS:
            result.outputs = [Tensor(replace(x.type, dtype="u32"), x.data) for x in result.outputs]
        return result

    def script(self, graph, wrong):
        shown = graph if "harmless-script" in toy.FAULTS else self.compiled(graph)
        got = f"np.asarray(n{graph.outputs[wrong.output]})"
        got += ".astype(np.uint32)" * ("dtype" in toy.FAULTS)
        return bug_report(graph, wrong, ["# ``` toy"], [*NUMPY.lines(shown), f"got = {got}"])


serve(ToyPort())
