"""The backend `jax`."""

from compiler_ports import (
    COMMON_GRAPHS,
    KNOWN,
    assay,
    features_under_dynamic,
    refuses_device,
    run,
    script_failure,
    write_graphs,
)

GRAPHS = {
    **COMMON_GRAPHS,
    "gradient-by-an-intermediate": """x = input(f32, [2], values=[1, 2]); a = mul(x, 3)
        b = mul(a, x); l = sum(b); g = grad(l, a); expect g = [1, 2]""",
    "assign-through-views": """x = input(i32, [2, 3, 4], seed=1); p = permute(x, [1, 2, 0])
        f = flip(p, [1]); s = shrink(f, [[1, 3], [0, 3], [0, 1]]); r = reshape(s, [6])
        b = bitcast(r, u32); v = arange(u32, 6); y = assign(b, v); output y, x""",
    "narrow-sum": "x = input(i8, [40], seed=1); y = sum(x); z = cumsum(x, 0)",
    "transposed-convolution": """x = input(f32, [1, 4, 5], seed=1); w = input(f32, [4, 3, 2], seed=2)
        y = conv_transpose1d(x, w, stride=2, padding=1, groups=2, output_padding=1)""",
    "attention": """q = input(f32, [4, 3, 8], seed=1); k = input(f32, [2, 5, 8], seed=2)
        v = input(f32, [2, 5, 2], seed=3); y = attention(q, k, v, causal=true)""",
}


def test_graphs_pass(tmp_path):
    result = assay(0, "check", write_graphs(tmp_path, GRAPHS), "--backend", "jax")
    assert result["passed"] == len(GRAPHS)


def test_a_campaign_passes_in_a_batch(tmp_path):
    flags = ["--runs", 12, "--sizes", "small", "--jobs", 1, "--dtypes", "i32,u8,bool"]
    result = assay(0, "fuzz", "--backend", "jax", "--known", "jax", *flags, "--out", tmp_path)
    assert result["passed"] > 6


def test_sizes_stay_symbolic_and_passes_are_features(tmp_path):
    features = features_under_dynamic(tmp_path, "jax")
    assert {"symbolic sizes", "algsimp", "fusion"} <= features.keys()
    assert "pipeline-start" not in features


def test_graphs_pass_with_polymorphic_shapes(tmp_path):
    graphs = {
        "reshaped": COMMON_GRAPHS["symbolic"],
        "offset": """n = var(0, 3, 2); m = add(n, 2); x = input(i32, [5], seed=1)
            s = shrink(x, [[n, m]]); v = arange(i32, 2); y = assign(s, v)""",
        "may-not-fit": """n = var(1, 9, 4); x = input(i32, [n], seed=1)
            i = input(i32, [1], values=[1]); y = dynamic_slice(x, i, [2])""",
        "may-be-empty": "n = var(0, 4, 0); x = input(i32, [n, 2], seed=1); y = sum(x)",
    }
    flags = ["--backend", "jax", "--disable-rule", "DYNAMIC"]
    assert assay(0, "check", write_graphs(tmp_path, graphs), *flags)["passed"] == len(graphs)


def test_the_script_of_an_export_confirms_a_bug(tmp_path):
    text = """# option backend=jax;# option disable-rule=DYNAMIC
        n = var(1, 4, 1); x = input(f32, [n], values=[-0.0]); z = add(x, 0); y = recip(z)"""
    script = assay(0, "script", write_graphs(tmp_path, {"zero": text}) / "zero.graph")
    assert script["confirmed"] and "symbolic_shape" in script["script"]


def test_another_derivative_is_declined(tmp_path):
    text = "x = input(f32, [1], values=[0]); a = abs(x); l = sum(a); g = grad(l, x)"
    said = run(3, "check", write_graphs(tmp_path, {"abs": text}), "--backend", "jax")
    assert "derivative of abs" in said.stdout + said.stderr


def test_every_known_bug_shows():
    cases = list((KNOWN / "jax").iterdir())
    assert assay(1, "check", KNOWN / "jax")["failed"] == len(cases)


def test_blame_names_the_pass():
    case = KNOWN / "jax/product-with-a-mask-loses-nan.graph"
    assert assay(1, "blame", case)["cause"] == "switch algsimp"


def test_a_script_confirms_a_bug():
    case = KNOWN / "jax/integer-power-drops-high-bits.graph"
    assert "ACTUAL: 1\n DESIRED: 0" in script_failure(case)


def test_the_script_of_a_gradient_states_the_right_value():
    case = KNOWN / "jax/gradient-of-expm1-cancels.graph"
    assert "DESIRED: array(2.06" in script_failure(case)


def test_a_missing_device_is_no_finding():
    case = KNOWN / "jax/exp2-is-inexact.graph"
    assert refuses_device(case, JAX_PLATFORMS="nothing")
