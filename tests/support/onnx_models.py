"""Writes ONNX models from text, and runs them through the command."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime as ort
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from cli import assay

RANDOM = np.random.default_rng(3)


def save(text, opset=21, name="m.onnx", **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> g {text}')
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in weights.items())
    onnx.save(model, name)
    return model


def bind(**inputs):
    for i, values in enumerate(inputs.values()):
        np.save(f"in{i}.npy", values)
    return [word for i, name in enumerate(inputs) for word in ("--input", f"{name}=in{i}.npy")]


def agrees(want, path="m.onnx", **inputs):
    outputs = assay(0, "run", path, *bind(**inputs))["outputs"]
    for got, values in zip(outputs, want, strict=True):
        assert got["shape"] == list(values.shape), (got["shape"], values.shape)
        np.testing.assert_allclose(np.array(got["values"], float), values.ravel(), 1e-4, 1e-5)


def draw(*shape, dtype=np.float32):
    return RANDOM.uniform(-2, 2, shape).astype(dtype)


def save_node(op, inputs, opset=21, outputs=1, constants=(), **attributes):
    """A model of one node. `inputs` maps names to arrays, or to None for an omitted input."""
    given = {name: values for name, values in inputs.items() if values is not None}
    results = ["y", *(f"y{i}" for i in range(1, outputs))]
    names = [name if name in given else "" for name in inputs]
    graph = helper.make_graph(
        [helper.make_node(op, names, results, **attributes)],
        "g",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(v.dtype), v.shape)
            for name, v in given.items()
            if name not in constants
        ],
        [helper.make_empty_tensor_value_info(name) for name in results],
        [numpy_helper.from_array(v, name) for name, v in given.items() if name in constants],
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)])
    onnx.save(model, "m.onnx")
    return model, {name: values for name, values in given.items() if name not in constants}


def evaluator(model, inputs):
    return ReferenceEvaluator(model).run(None, inputs)


def runtime(model, inputs):
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return ort.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def node_agrees(other, op, inputs, **options):
    """Compares one node with `other`, which is `evaluator` or `runtime`."""
    model, given = save_node(op, inputs, **options)
    try:
        agrees([np.asarray(y) for y in other(model, given)], **given)
    except Exception as error:
        error.add_note(f"{op} {options}")
        raise


def node_is_judged(other, op, inputs, **options):
    """The result of `other` is admitted, and is rejected once one element is off by a tenth, or
    by 2 if it is an integer."""
    model, given = save_node(op, inputs, **options)
    want = np.array(other(model, given)[0])
    for status in (0, 1):
        np.save("got.npy", want)
        try:
            assay(status, "judge", "m.onnx", *bind(**given), "--got", "y=got.npy")
        except AssertionError as error:
            error.add_note(f"{op} {options}")
            raise
        middle = want.flat[want.size // 2]
        want.flat[want.size // 2] = middle + 0.1 if want.dtype.kind == "f" else middle ^ 2


def import_fails(status, cause, path="m.onnx"):
    error = assay(status, "import", path, "--out", "m.graph", timeout=60)["error"]
    assert cause in error, error


def node_is_refused(status, cause, op, inputs, **options):
    save_node(op, inputs, **options)
    import_fails(status, cause)
