"""The storage dtypes convert as ml_dtypes does, and pass through tensor files."""

from pathlib import Path

import ml_dtypes
import numpy as np

from cli import assay, graph, refuses, run_tests, text

FLOATS = {
    "f8e4m3": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f8e8m0": ml_dtypes.float8_e8m0fnu,
    "f4e2m1": ml_dtypes.float4_e2m1fn,
}
INTEGERS = {"i4": ml_dtypes.int4, "u4": ml_dtypes.uint4}


def results(path, *flags):
    for backend in ("ref", "interp", "cpu-quick"):
        text(0, "run", path, "--backend", backend, "--out", backend, *flags)
        yield np.load(Path(backend, "y.npy"))


def assert_same(got, expected):
    np.testing.assert_array_equal(got, expected)
    assert (np.signbit(got) == np.signbit(expected))[~np.isnan(expected)].all()


def test_every_half_rounds_as_ml_dtypes_rounds_it():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    x = halves[~np.isnan(halves)].astype(np.float32)
    np.save("x.npy", x)
    for name, dtype in FLOATS.items():
        path = graph("cast.graph", f"q = cast(x, {name})", "y = cast(q, f32)")
        expected = x.astype(dtype).astype(np.float32)
        for y in results(path, "--input=x=x.npy"):
            assert_same(y, expected)
        np.save("y.npy", expected)
        assert assay(0, "judge", path, "--input=x=x.npy", "--got=y=y.npy")["resolution"] == 0


def test_every_pattern_reads_and_is_written_back():
    for name, dtype in (FLOATS | INTEGERS).items():
        x = np.arange(256 if name.startswith("f8") else 16, dtype=np.uint8).view(dtype)
        np.save("x.npy", x)
        declared = f'x = input({np.dtype(dtype).name}, [{len(x)}], file="x.npy")'
        for y in results(graph("wide.graph", declared, "y = cast(x, f32)")):
            assert_same(y, x.astype(np.float32))
        for y in results(graph("moved.graph", declared, "y = flip(x, 0)")):
            assert_same(y.view(dtype).astype(np.float32), x[::-1].astype(np.float32))


def test_arithmetic_and_inexact_stand_ins_are_refused():
    refuses("f8e4m3", "run", graph("add.graph", "x = const(f8e4m3, 1)", "y = add(x, x)"))
    np.save("x.npy", np.float32([1.5, 0.3]))
    refuses("0.3", "run", graph("file.graph", 'x = input(f8e4m3, [2], file="x.npy")'))


def test_a_profile_may_leave_overflow_open():
    path = graph("over.graph", "q = cast(1000.0, f8e4m3)", "y = cast(q, f32)")
    profile = graph("open.profile", "assay-profile 1", "freedoms +saturating-casts")
    np.save("y.npy", np.float32(448))
    assay(1, "judge", path, "--got=y=y.npy")
    assert assay(3, "judge", path, "--got=y=y.npy", "--profile", profile)["outside"] == 0


run_tests(globals())
