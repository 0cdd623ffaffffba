"""What a port has to define, and what it may."""

from types import ModuleType

from assay_port.merging import compile_merged
from assay_port.messages import Fuel, Graph, Program, Result, Unsupported, WrongElement


class Port:
    name = "port"
    version = ""
    subject: ModuleType | None = None  # so that bisection can tell which copy was imported
    commit = ""  # of the subject. By default it is that of the checkout that it lies in
    switches: tuple[str, ...] = ()  # each turns a pass off
    modes: tuple[str, ...] = ()  # these also come in Graph.switches: other ways to use the subject
    passes: tuple[str, ...] = ()  # switches that only blame sets
    layers: tuple[tuple[str, str | None], ...] = ()  # each with the switch that bypasses it
    fuel: bool | str = False  # "blame" if the subject may fail for lack of it
    fuel_used: Fuel | None = None  # by the present run
    feedback = False  # each graph's features are its own, so a campaign may steer by them
    forks = False  # only for a subject that opens no device before serve()
    takes = "graph"
    own_models = False  # it takes ONNX, and heeds Graph.own_model
    batch = 0  # how many graphs to compile at once, for a port that has `compile` and no `run`
    input_sets = 1  # that a campaign runs each graph on
    compile_seconds = 0.0  # that each graph adds to the time limit

    def profile(self) -> str:
        """The text of a profile file."""
        return "assay-profile 1"

    def device(self) -> str:
        """The one that the subject really uses. It raises if that is not the one asked for."""
        return ""

    def run(self, graph: Graph) -> Result:
        raise NotImplementedError

    def compile(self, graph: Graph) -> Program:
        raise NotImplementedError

    def admit(self, graph: Graph) -> None:
        """A quick look at a graph. If it raises, the graph is left out of its batch."""

    def compiles_alone(self, graph: Graph) -> bool:
        """Whether to leave the graph out of its batch, as one whose sizes stay symbolic."""
        return False

    def compile_batch(self, graphs: list[Graph]) -> list[Program]:
        """The graphs have the same switches. By default they are compiled as one."""
        if self.takes == "onnx":
            return [self.compile(graph) for graph in graphs]
        return compile_merged(graphs, self.compile)

    def script(self, graph: Graph, wrong: WrongElement) -> str:
        raise Unsupported("this port writes no scripts")
