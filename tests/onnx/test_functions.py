"""The functions that a model defines."""

import onnx

from cli import assay, run_tests
from onnx_models import agrees, draw, import_fails, runtime, save

X = draw(2, 3, 4)


def function(text, opset=21):
    return f'<domain: "own", opset_import: ["": {opset}, "own": 1]> {text}\n'


def model_with(body, *functions):
    model = save(f"(float[2, 3, 4] x) => (float[2, 3, 4] y) {{ {body} }}\n" + "".join(functions))
    model.opset_import.add(domain="own", version=1)
    onnx.save(model, "m.onnx")
    return model


def test_attributes_pass_through_nested_calls():
    model = model_with(
        "t = own.Outer<slope=0.5>(x) u = own.Outer(t) v, w = own.Inner(u) y = Add(v, w)",
        function("Outer<slope: float = 3.0>(x) => (y) { t, y = own.Inner<a: float = @slope>(x) }"),
        function("Inner<a>(x) => (t, y) { t = Neg(x) y = LeakyRelu<alpha: float = @a>(t) }"),
    )
    agrees(runtime(model, {"x": X}), x=X)


def test_a_long_default():
    values = ", ".join(f"{i}.5" for i in range(64))
    model = model_with(
        "y = own.F(x)",
        function(
            f"F<v: floats = [{values}]>(x) => (y) {{ c = Constant<value_floats: floats = @v>() m = ReduceMean(c) y = Add(x, m) }}"
        ),
    )
    agrees(runtime(model, {"x": X}), x=X)


def test_an_omitted_input_stays_omitted():
    model = model_with(
        "top = Constant<value_float=0.5>() t = own.F(x, , top) y = own.F(t)",
        function("F(x, low, high) => (y) { y = Clip(x, low, high) }"),
    )
    agrees(runtime(model, {"x": X}), x=X)


def test_a_function_has_its_own_opset():
    body = "{ y = Softmax<axis=1>(x) }"
    want = runtime(save(f"(float[2, 3, 4] x) => (float[2, 3, 4] y) {body}", 11), {"x": X})
    model_with("y = own.F(x)", function(f"F(x) => (y) {body}", 11))
    agrees(want, x=X)
    model_with("y = own.F(x)", function(f"F(x) => (y) {body}", 30))
    import_fails(3, "opset 30")


def test_overloads_are_told_apart():
    model = model_with(
        "y = own.F(x)", *(function(f"F(x) => (y) {{ y = {op}(x) }}") for op in ("Neg", "Abs"))
    )
    import_fails(2, "defined twice")
    model.functions[1].overload = model.graph.node[0].overload = "second"
    onnx.save(model, "m.onnx")
    agrees([abs(X)], x=X)


def test_a_branch_sees_the_attributes_of_its_function():
    model = model_with(
        "y = own.F<a=0.25>(x)",
        function("""F<a>(x) => (y) { c = Constant<value=bool {1}>() y = If(c) <
            then_branch = t () => (float[2, 3, 4] z) { z = Elu<alpha: float = @a>(x) },
            else_branch = e () => (float[2, 3, 4] z) { z = Neg(x) }> }"""),
    )
    agrees(runtime(model, {"x": X}), x=X)


def test_malformed_calls_are_refused():
    other = function("G(a) => (b) { b = own.F(a) }")
    for status, cause, call, body in [
        (2, "F is recursive", "own.F(x)", "b = own.G(a)"),
        (2, "'x' is used before", "own.F(x)", "b = Neg(x)"),
        (2, "'b' is used before", "own.F(x)", "c = Neg(a)"),
        (2, "has 1 inputs", "own.F(x, x)", "b = Neg(a)"),
        (3, "attribute k", "own.F<k=1>(x)", "b = Neg(a)"),
        (3, "(F, which makes 'y'): node 0 (Det", "own.F(x)", "b = Det(a)"),
    ]:
        model_with(f"y = {call}", function(f"F(a) => (b) {{ {body} }}"), other)
        import_fails(status, cause)


def test_endless_inlining_is_refused():
    for count, body in [(50, "t = own.F{0}(a) b = own.F{0}(t)"), (500, "b = own.F{0}(a)")]:
        chain = [function(f"F{i}(a) => (b) {{ {body.format(i + 1)} }}") for i in range(count)]
        model_with("y = own.F0(x)", *chain, function(f"F{count}(a) => (b) {{ b = Neg(a) }}"))
        import_fails(3, "limit")


def test_the_search_for_ranges_of_inputs_ends_on_a_huge_model():
    chain = [
        function(f"F{i}(a) => (b) {{ t = own.F{i + 1}(a) b = own.F{i + 1}(t) }}") for i in range(15)
    ]
    last = function("F15(a) => (b) { i = Cast<to=6>(a) b = Cast<to=1>(i) }")
    model_with("y = own.F0(x)", *chain, last)
    assay(0, "import", "m.onnx", "--out", "m.graph", timeout=60)


run_tests(globals())
