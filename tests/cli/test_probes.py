"""`assay probe`: what it catches, what it says of the arithmetic, and its packs."""

import json
import shutil
from pathlib import Path

import ml_dtypes
import numpy as np

import models
from cli import assay, graph, refuses, run_tests, simulated_port, text

# The operands', the products' and the accumulator's bits; the rounding; the freedoms that it needs.
F32_ARITHMETIC = {
    "fused": ([24, 24], 24, 24, "nearest", []),
    "lanes": ([24, 24], 24, 24, "nearest", []),
    "f64-accumulator": ([24, 24], 24, 53, "nearest", []),
    "tf32": ([11, 11], 22, 24, "nearest", ["matmul-tf32"]),
    "tf32-cut": ([11, 11], 22, 24, "nearest", ["matmul-tf32"]),
    "tf32-first": ([11, 24], 24, 24, "nearest", ["matmul-tf32"]),
    "16-bit-operands": ([16, 16], 24, 24, "nearest", ["matmul-tf32"]),
    "bf16-second": ([24, 8], 24, 24, "nearest", ["matmul-bf16"]),
    "fp8-operands": ([4, 4], 8, 24, "nearest", None),
    "bf16-products": ([24, 24], 8, 24, "nearest", None),
    "f16-accumulator": ([24, 24], 24, 11, "nearest", None),
    "all-f16": ([11, 11], 11, 11, "nearest", None),
    "bf16-partials": ([24, 24], 24, 8, "nearest", None),
    "truncating": ([24, 24], 24, 24, "toward-zero", ["truncating-accumulator"]),
    "a100": ([11, 11], 22, 24, "toward-zero", ["matmul-tf32", "tensor-cores"]),
}
NARROW_ARITHMETIC = {
    ("bf16", "bf16-accumulator"): ([8, 8], 16, 8, "nearest", ["narrow-accumulator"]),
    ("bf16", "bf16-products"): ([8, 8], 8, 24, "nearest", ["narrow-products"]),
    ("f16", "bf16-operands"): ([8, 8], 16, 24, "nearest", None),
}


def probe(status, lines, kind, *flags):
    return assay(
        status, "probe", graph("g.graph", *lines), "--backend", simulated_port(kind), *flags
    )


def widths(sum_):
    keys = ("operand_bits", "product_bits", "accumulator_bits", "rounding")
    return tuple(sum_[key] for key in keys)


def check_arithmetic(lines, kind, *expected):
    *bits, freedoms = expected
    result = probe(0 if freedoms == [] else 1, lines, kind)
    assert widths(result["arithmetic"][0]) == tuple(bits), (kind, result["arithmetic"])
    if freedoms is None:
        assert result["advice"] == "no profile allows this arithmetic", (kind, result)
    else:
        assert result["freedoms"] == freedoms and "fails" not in result.get("advice", ""), result


def test_the_widths_of_simulated_arithmetic_are_named():
    for kind, expected in F32_ARITHMETIC.items():
        check_arithmetic(models.matmul("f32", 32, 96, 32), kind, *expected)
    for (dtype, kind), expected in NARROW_ARITHMETIC.items():
        check_arithmetic(models.matmul(dtype, 32, 96, 32), kind, *expected)
    fp8 = [*models.inputs("f8e4m3", a=(32, 96), b=(96, 32)), "y = matmul(a, b, dtype=f32)"]
    needs = ["tensor-cores", "fp8-accumulator"]
    check_arithmetic(fp8, "h100-fp8", [4, 4], 8, 14, "toward-zero", needs)


def test_a_plain_bug_is_not_described_as_a_loss_of_precision():
    result = probe(1, models.matmul("f32", 32, 96, 32), "off-matmul:0")
    assert widths(result["arithmetic"][0]) == ([None, None], None, None, "unknown"), result
    assert "advice" not in result


def test_tf32_is_found_where_check_is_blind_and_passes_under_its_profile():
    lines = models.matmul("f32", 4, 4096, 4)
    port = ("--backend", simulated_port("tf32-first"))
    assay(0, "check", graph("g.graph", *lines), *port)
    said = text(1, "probe", "g.graph", *port)
    assert "the first operand keeps 11 bits: tf32" in said and "--profile tf32" in said, said
    assert "on the probe wide-first" in said, said
    assert probe(0, lines, "tf32-first", "--profile", "tf32")["resolution"] == 0
    failure = assay(1, "check", "g.graph", *port, "--probes", "on")["cases"][0]["failures"][0]
    assert (failure["check"], failure["probe"]) == ("probe", "wide-first"), failure
    assert "--probes on" in failure["command"]


def test_probes_reach_operands_through_views_casts_and_a_bias():
    lines = [
        *models.inputs("f32", packed=(48, 96), bias=(32,)),
        "a = shrink(packed, [[0, 16], [0, 96]])",
        "rows = shrink(packed, [[16, 48], [0, 96]])",
        "b = permute(rows, [1, 0])",
        "h = matmul(a, b)",
        "y = add(h, bias)",
    ]
    (sum_,) = probe(1, lines, "bf16-second")["arithmetic"]
    assert (sum_["name"], sum_["operand_bits"], sum_["alone"]) == ("h", [24, 8], False), sum_


def test_an_op_deep_in_a_graph_is_probed_alone():
    lines = [
        *models.inputs("f32", x=(4, 4096), w=(4096, 4)),
        "t = tanh(x)",
        "h = matmul(t, w)",
        "y = sigmoid(h)",
    ]
    result = probe(1, lines, "tf32-first")
    (sum_,) = result["arithmetic"]
    assert (sum_["name"], sum_["operand_bits"], sum_["alone"]) == ("h", [11, 24], True), sum_
    assert result["failures"][0]["first_wrong"] == "h"


def test_convolutions_and_sums_are_measured_on_the_engine():
    lines = [
        *models.inputs("bf16", x=(2, 16, 9, 9), w=(16, 8, 3, 3), t=(16, 8, 2, 2), s=(64, 3, 40)),
        "y = conv2d(x, w, stride=2, padding=1, groups=2)",
        "z = conv_transpose2d(x, t, stride=2)",
        "total = sum(s, [1, 2])",
    ]
    result = assay(0, "probe", graph("g.graph", *lines), "--backend", "cpu-quick")
    product = ([8, 8], 16, 24, "nearest")
    assert [widths(x) for x in result["arithmetic"]] == [
        product,
        product,
        ([8], None, 24, "nearest"),
    ]


def test_attention_bugs_are_caught_where_normal_data_is_inconclusive():
    lines = models.attention("bf16", 1024)
    result = probe(0, lines, "right", "--resolution", "1%")
    scores, values = result["arithmetic"]
    assert (scores["operand_bits"], values["operand_bits"]) == ([8, 8], [8, 8]), result
    assay(3, "check", "g.graph", "--backend", simulated_port("right"), "--resolution", "1%")
    for bug in ("mask-off-by-one", "last-key-dropped", "no-rescale", "scale-off", "output-off"):
        assay(1, "check", "g.graph", "--probes", "on", "--backend", simulated_port(bug))
    result = probe(1, models.attention("f32", 128), "tf32-attention")
    assert [x["operand_bits"] for x in result["arithmetic"]] == [[11, 11]] * 2, result


def test_a_later_layer_is_sharp_and_shows_its_accumulator():
    lines = [
        *models.inputs("bf16", x=(8, 32), first=(32, 2048), second=(2048, 32)),
        *("p = matmul(x, first)", "h = silu(p)", "y = matmul(h, second)"),
    ]
    text(0, "probe", graph("g.graph", *lines), "--pack", "pack")
    x, first, second = (np.load(f"pack/layers/inputs/{n}.npy") for n in ("x", "first", "second"))
    assert np.all(first != 0) and np.all(second != 0)

    def to_bf16(a):
        return a.astype(ml_dtypes.bfloat16).astype(np.float32)

    p = to_bf16(x @ first)
    h = to_bf16(p / (1 + np.exp(-p)))
    narrow = np.zeros((8, 32), np.float32)
    for k in range(len(second)):
        narrow = to_bf16(narrow + h[:, k, None] * second[k])
    for status, y in ((0, h @ second), (1, narrow), (1, h[:, :-1] @ second[:-1])):
        np.save("y.npy", to_bf16(y))
        assay(status, "judge", "pack/layers/case.graph", "--got", "y=y.npy", "--resolution", "1%")


def test_norms_show_eps_and_the_count():
    for op in ("rms_norm", "layer_norm"):
        lines = models.norm(op, "bf16", rows=2)
        probe(0, lines, "right")
        probe(1, lines, "wrong-eps")
        probe(1, lines, "n-minus-1")
    plain = ["x = input(bf16, [1, 4096])", "w = const(bf16, 1, [4096])", "b = const(bf16, 0, [1])"]
    probe(1, [*plain, "y = layer_norm(x, w, b)"], "n-minus-1")
    result = probe(1, models.norm("layer_norm", "f32", width=256), "one-pass")
    assert result["failures"][0]["probe"] == "offset", result


def test_a_norm_that_is_written_out_shows_its_eps():
    steps = ["s = mul(x, x)", "m = mean(s, 1, true)", "e = add(m, 1e-6)", "r = rsqrt(e)"]
    graph("g.graph", "x = input(f32, [4, 4096])", *steps, "y = mul(x, r)")
    assay(0, "probe", "g.graph", "--pack", "pack")
    for eps, status in ((1e-6, 0), (1.01e-6, 1)):
        for inputs in Path("pack").glob("*/inputs"):
            x = np.load(inputs / "x.npy")
            y = x / np.sqrt((x * x).mean(1, keepdims=True) + np.float32(eps))
            np.save(inputs.parent / "outputs/y.npy", y)
        assay(status, "probe", "--returned", "pack")
    assert 1e-8 < np.mean(np.load("pack/tiny/inputs/x.npy") ** 2) < 1e-5


def test_an_unspecified_output_is_no_pass():
    graph("g.graph", "x = input(i32, [2], values=[1, 2])", "y = cdiv(x, 0)")
    assert "unspecified" in assay(3, "probe", "g.graph", "--backend", "interp")["message"]


def test_a_norm_that_no_probe_of_the_inputs_reaches_shows_its_eps():
    lines = [*models.inputs("bf16", x=(2, 256), w=(256,)), "e = exp(x)", "y = rms_norm(e, w, 1e-6)"]
    probe(0, lines, "right")
    (failure,) = probe(1, lines, "wrong-eps")["failures"]
    assert failure["first_wrong"] == "y" and "run alone" in failure["detail"], failure
    port = ("--backend", simulated_port("wrong-eps"), "--probes", "on")
    assert assay(0, "reduce", "g.graph", *port, "--out", "small.graph")["ops_after"] == 1


def test_a_running_mean_is_admitted_on_a_row_whose_sum_is_exact():
    row = np.zeros(48, np.float32)
    row[[2, 45]] = 3, -3
    mean = squares = np.float32(0)
    for count, x in enumerate(row, 1):
        gap = x - mean
        mean += gap / np.float32(count)
        squares += gap * (x - mean)
    assert mean != 0
    np.save("y.npy", (row - mean) / np.sqrt(squares / np.float32(48) + np.float32(1e-5)))
    graph(
        "g.graph",
        f"x = input(f32, [48], values={row.tolist()})",
        "w = const(f32, 1, [48])",
        "b = const(f32, 0, [48])",
        "y = layer_norm(x, w, b)",
    )
    assert assay(3, "judge", "g.graph", "--got", "y=y.npy")["outside"] == 0


def test_a_probe_that_zeroes_the_output_is_no_pass():
    # Every sum of signs is a small multiple of 1/128, so the output is 0 whatever goes wrong.
    lines = [
        *models.matmul("f32", 4, 16384, 4),
        "scaled = mul(y, 128)",
        "whole = floor(scaled)",
        "fraction = sub(scaled, whole)",
    ]
    assay(3, "check", graph("g.graph", *lines), "--probes", "on", "--backend", "cpu-quick")


def test_indices_keep_their_values_and_unbound_floats_are_drawn():
    lines = [
        "x = input(f32, [8, 64])",
        "i = input(i64, [3], values=[7, 0, 2])",
        "rows = sum(x, 1)",
        "y = gather(rows, i)",
    ]
    count = assay(0, "probe", graph("g.graph", *lines), "--pack", "pack")["packed"]
    indices = [np.load(path).tolist() for path in Path("pack").glob("*/inputs/i.npy")]
    assert count > 3 and indices == [[7, 0, 2]] * count


def run_pack(kernel):
    for case in json.loads(Path("pack/pack.json").read_text())["cases"]:
        folder = Path("pack", case["name"])
        a, b = (np.load(folder / f"inputs/{name}.npy") for name in "ab")
        np.save(folder / "outputs/y.npy", kernel(a, b))


def test_a_pack_goes_to_a_kernel_elsewhere():
    graph("g.graph", *models.matmul("f32", 16, 4096, 16))
    assay(0, "probe", "g.graph", "--pack", "pack")
    assert "has not come back" in assay(3, "probe", "--returned", "pack")["message"]
    run_pack(lambda a, b: a @ b)
    result = assay(0, "probe", "g.graph", "--returned", "pack")
    assert result["resolution"] == 0 and result["arithmetic"][0]["accumulator_bits"] == 24, result
    text(0, "run", "pack/signs/case.graph", "--out", "again")
    assert (np.load("again/y.npy") == np.load("pack/signs/outputs/y.npy")).all()

    run_pack(lambda a, b: a @ (b.view(np.uint32) & 0xFFFFE000).view(np.float32))
    result = assay(1, "probe", "--returned", "pack")
    assert result["arithmetic"][0]["operand_bits"] == [24, 11], result
    assert result["failures"][0]["probe"] == "wide-second" and "fails" not in result["advice"]
    assay(0, "probe", "--returned", "pack", "--profile", "tf32")

    Path("pack/cancel/outputs/y.npy").unlink()
    assay(3, "probe", "--returned", "pack", "--profile", "tf32")
    assert assay(0, "probe", "g.graph", "--pack", "pack")["stale"] > 0
    assay(3, "probe", "--returned", "pack")


def to_bf16(x):
    return x.astype("f4").astype(ml_dtypes.bfloat16).astype("f4")


def test_narrow_formats_with_their_own_range_are_measured():
    graph("g.graph", *models.matmul("f32", 16, 256, 16))
    assay(0, "probe", "g.graph", "--pack", "pack")
    with np.errstate(all="ignore"):
        run_pack(lambda a, b: a.astype("f2").astype("f4") @ b.astype("f2").astype("f4"))
    (sum_,) = assay(1, "probe", "--returned", "pack")["arithmetic"]
    assert widths(sum_) == ([11, 11], 22, 24, "nearest") and "11 bits: f16" in sum_["words"][0], (
        sum_
    )
    # The first kernel's products are exact and the second's are rounded. BLAS differs by machine.
    for wide in ("f8", "f4"):
        run_pack(lambda a, b, w=wide: to_bf16((a.astype(w)[:, :, None] * b).sum(axis=1)))
        (sum_,) = assay(1, "probe", "--returned", "pack")["arithmetic"]
        assert sum_["operand_bits"] == [24, 24], sum_
        assert sum_["words"][-1] == "the result keeps 8 bits: bf16", sum_


def test_a_wrong_pack_is_refused():
    graph("g.graph", *models.matmul("f32", 32, 64, 32))
    assay(0, "probe", "g.graph", "--pack", "pack")
    other = graph("other.graph", *models.matmul("f32", 32, 32, 32))
    refuses("from another graph", "probe", other, "--returned", "pack")
    refuses("pack of `assay probe`", "validate", "--returned", "pack")
    refuses("takes no --backend", "probe", "g.graph", "--pack", "pack", "--backend", "cpu")
    refuses("no graph to probe", "probe")
    assay(0, "validate", "--pack", "board", "--rungs", "ops", "--ops", "neg", "--dtypes", "i32")
    refuses("not a pack of `assay probe`", "probe", "--returned", "board")
    shutil.copy(other, "pack/signs/case.graph")
    refuses("is not the graph of", "probe", "--returned", "pack")


def test_validate_describes_the_arithmetic_and_suggests_its_freedom():
    flags = (
        "--rungs",
        "arithmetic",
        "--ops",
        "attention",
        "--dtypes",
        "f32",
        "--reduce-time",
        "1ms",
    )
    port = ("--backend", simulated_port("tf32-attention"), "--suggest-profile", "port.profile")
    said = text(1, "validate", *flags, *port)
    assert "the queries keep about 11 bits: tf32" in said, said
    assert "freedoms +matmul-tf32" in Path("port.profile").read_text()
    assert "the keys keep about 11 bits" in Path("assay-validate/validate.html").read_text()
    sums = json.loads(Path("assay-validate/validate.json").read_text())["arithmetic"]
    assert [(x["sum"], x["terms"]) for x in sums] == [
        ("scores", 64), ("values", 64), ("scores", 64), ("values", 2048),
    ]  # fmt: skip


run_tests(globals())
