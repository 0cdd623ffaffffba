"""RNN, GRU and LSTM beside ONNX Runtime."""

from itertools import product

import numpy as np

from cli import assay, run_tests
from onnx_models import (
    agrees,
    draw,
    evaluator,
    node_agrees,
    node_is_judged,
    node_is_refused,
    runtime,
    save,
    save_node,
)

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
STEPS, BATCH, HIDDEN = 4, 3, 5


def layer(op, directions=1, lengths=None, steps=STEPS):
    rows = GATES[op] * HIDDEN
    inputs = {
        "x": draw(steps, BATCH, 2),
        "w": draw(directions, rows, 2) / 2,
        "r": draw(directions, rows, HIDDEN) / 4,
        "b": draw(directions, 2 * rows) / 4,
        "lengths": lengths,
        "h": draw(directions, BATCH, HIDDEN),
    }
    if op == "LSTM":
        inputs |= {"c": draw(directions, BATCH, HIDDEN), "p": draw(directions, 3 * HIDDEN) / 2}
    return inputs


def compare(op, inputs, **attributes):
    node_agrees(runtime, op, inputs, outputs=2 + (op == "LSTM"), hidden_size=HIDDEN, **attributes)


def test_directions_and_lengths():
    for op, direction, lengths in product(
        GATES, ("forward", "reverse", "bidirectional"), (None, np.int32([2, 4, 0]))
    ):
        compare(op, layer(op, 1 + (direction == "bidirectional"), lengths), direction=direction)


def test_options_of_cells():
    for op in GATES:
        compare(op, layer(op), clip=0.4)
        compare(op, {name: values for name, values in layer(op).items() if name in "xwr"})
    compare("GRU", layer("GRU"), linear_before_reset=1)
    compare("LSTM", layer("LSTM"), input_forget=1)


def test_activations_take_their_parameters_in_order():
    names = ["HardSigmoid", "Softsign", "Elu", "Sigmoid", "ScaledTanh", "LeakyRelu"]
    both = {"direction": "bidirectional", "activation_alpha": [0.3, 0.7, 0.9, 0.1]}
    compare("LSTM", layer("LSTM", 2), activations=names, activation_beta=[0.4, 0.6], **both)
    for name in ("Relu", "Affine", "ThresholdedRelu", "Softplus"):
        compare(
            "RNN", layer("RNN"), activations=[name], activation_alpha=[0.3], activation_beta=[0.2]
        )


def test_the_batch_may_come_first():
    for op in GATES:
        inputs, options = (
            layer(op, 2),
            {"outputs": 2 + (op == "LSTM"), "hidden_size": HIDDEN, "direction": "bidirectional"},
        )
        y, *states = runtime(*save_node(op, inputs, **options))
        turned = {k: v.swapaxes(0, 1) if k in ("x", "h", "c") else v for k, v in inputs.items()}
        _, given = save_node(op, turned, layout=1, **options)
        agrees([y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)], **given)


def test_a_wrong_state_is_rejected():
    for op in GATES:
        node_is_judged(evaluator, op, layer(op), hidden_size=HIDDEN)


def test_the_batch_may_be_symbolic():
    weights = {name: layer("GRU")[name] for name in "wr"}
    model = save(
        "(float[4, n, 2] x) => (float[4, 1, n, 5] y) { y = GRU<hidden_size=5>(x, w, r) }", **weights
    )
    assay(0, "import", "m.onnx", "--out", "m.graph")
    x = draw(4, 6, 2)
    agrees(runtime(model, {"x": x}), "m.graph", x=x)


def test_misfits_are_refused():
    node_is_refused(2, "'w'", "GRU", layer("RNN"))
    node_is_refused(2, "'w'", "GRU", layer("GRU"), direction="bidirectional")
    node_is_refused(2, "3 activations", "LSTM", layer("LSTM"), activations=["Tanh"])
    node_is_refused(3, "'Cube'", "RNN", layer("RNN"), activations=["Cube"])
    node_is_refused(3, "limit", "RNN", layer("RNN", steps=5000))


run_tests(globals())
