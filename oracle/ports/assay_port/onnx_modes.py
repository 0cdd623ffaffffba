"""Other forms of an exported model, which reach other parts of a subject. This needs `onnx`."""

from assay_port import Graph

# How many of the inputs are fed. The others stay constants, as the weights of a model are.
FED_INPUTS = {"CONSTANT_WEIGHTS": 1, "CONSTANT_INPUTS": 0}
MODES = (*FED_INPUTS, "DYNAMIC_SHAPES")


def fed_model(graph: Graph) -> tuple[bytes, dict[str, int]]:
    """The export with no defaults for the inputs that are fed, and their values by their names."""
    import onnx

    model = onnx.load_model_from_string(graph.model)
    count = next((FED_INPUTS[name] for name in graph.switches[::-1] if name in FED_INPUTS), None)
    names = (declared.name for declared in model.graph.input)
    values = (x.result for x in graph.statements if x.op == "input")
    fed = dict([*zip(names, values, strict=True)][:count])
    for default in list(model.graph.initializer):
        if default.name in fed:
            model.graph.initializer.remove(default)
    del model.graph.input[len(fed) :]
    if "DYNAMIC_SHAPES" in graph.switches:
        del model.graph.value_info[:]
        for declared in (*model.graph.input, *model.graph.output):
            for size in declared.type.tensor_type.shape.dim:
                size.Clear()
    return model.SerializeToString(), fed
