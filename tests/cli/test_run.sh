#!/usr/bin/env bash
# assay run, show and stats.
source tests/support/cli.sh

test_prints_outputs_on_every_backend() {
  graph g.graph 'x = input(f32, [2, 2], values=[1, 2, 3, 4.5])' 'y = sum(x, axes=[1])' 'z = lt(x, 3)'
  for backend in ref interp cpu-quick cpu; do
    assay 0 run g.graph --backend "$backend" --json
    json '.outputs == [{name: "y", dtype: "f32", shape: [2], values: [3, 7.5]},
      {name: "z", dtype: "bool", shape: [2, 2], values: [true, true, false, false]}]'
  done
  assay 0 run g.graph
  has out 'z: bool[2, 2] = [true, true, false, false]'
}

test_json_keeps_what_a_double_cannot() {
  graph g.graph 'f = input(f16, [3], values=[nan, inf, -inf])' \
    'i = input(i64, [4], values=[9007199254740992, 9007199254740993, -9007199254740993, -5])' \
    'u = const(u64, 18446744073709551615)' 'b = const(i8, -128)'
  assay 0 run g.graph --json
  json '[.outputs[].values] == [["nan", "inf", "-inf"],
    [9007199254740992, "9007199254740993", "-9007199254740993", -5],
    ["18446744073709551615"], [-128]]'
}

test_outputs_come_back_as_inputs() {
  graph first.graph 'i = arange(bf16, 3)' 'x = mul(i, 0.5)'
  assay 0 run first.graph --out new/folder
  graph free.graph 'y = add(x, 1)'
  assay 0 run free.graph --input x=new/folder/x.npy --json
  json '.outputs[0] | .dtype == "f32" and .values == [1, 1.5, 2]'
  graph file.graph 'x = input(bf16, [3], file="new/folder/x.npy")' 'y = neg(x)'
  assay 0 run file.graph --json
  json '.outputs[0] | .dtype == "bf16" and .values[2] == -1'
}

test_rebinds_a_var() {
  graph g.graph 'n = var(1, 8, 2)' 'y = arange(i32, n)'
  assay 0 run g.graph --var n=4 --json
  json '.outputs[0].values == [0, 1, 2, 3]'
  refuses 'outside its bounds' run g.graph --var n=9
  refuses 'outside its bounds' run g.graph --var n=-1
  refuses "no var named 'm'" run g.graph --var m=1
  refuses 'NAME=VALUE' run g.graph --var n
}

test_a_chain_of_100000_ops_fits_a_small_stack() {
  awk 'BEGIN {
    print "v0 = input(i32, [2], values=[0, 1])\none = input(i32, [], values=[1])"
    for (i = 1; i <= 100000; i++) printf "v%d = add(v%d, one)\n", i, i - 1
  }' >g.graph
  ulimit -s 1024
  for backend in ref interp; do
    assay 0 run g.graph --backend "$backend" --json
    json '.outputs[0].values == [100000, 100001]'
  done
}

test_show_every_stage() {
  graph g.graph 'x = input(f32, [4], seed=1)' 'y = sqrt(x)'
  assay 0 show g.graph --json
  json '.stage == .stages[-1] and (.text | length) > 0'
  for stage in $(jq -r '.stages[]' out); do
    assay 0 show g.graph --stage "$stage"
    grep -qi sqrt out
  done
  assay 0 show g.graph --format dot
  has out digraph
  assay 0 show g.graph --format source
  has out float
  refuses nowhere show g.graph --stage nowhere
  refuses "unknown format 'png'" show g.graph --format png
}

test_show_a_variant() {
  graph g.graph 'func twice(a) {' 'b = add(a, a)' 'return b' '}' 'x = arange(i32, 3)' 'y = call(twice, x)'
  assay 0 show g.graph --variant inlined
  mv out inlined.graph
  if grep -q 'call(' inlined.graph; then fail 'a call is left'; fi
  assay 0 run inlined.graph --json
  json '.outputs[0].values == [0, 2, 4]'
  refuses "no variant 'fixed-vars'" show g.graph --variant fixed-vars
}

test_stats_of_an_unoptimised_matmul() {
  graph g.graph 'a = input(f32, [8, 8], seed=1)' 'b = input(f32, [8, 8], seed=2)' 'c = matmul(a, b)'
  assay 0 stats g.graph --opt none --json
  json '.kernels == 1 and .exact and .estimated == .counted and
    .counted == {flops: 1024, traffic: 4352, footprint: 768, peak: 768}'
  assay 0 stats g.graph --opt none
  grep -Eq '^flops +1024 +1024$' out
}

test_stats_of_a_gather_gives_bounds() {
  graph g.graph 'x = input(f32, [16], seed=1)' 'i = input(i32, [4], values=[3, 3, 5, 9])' 'y = gather(x, i)'
  assay 0 stats g.graph --json
  json '.exact == false and .estimated_lower.footprint <= .counted.footprint and
    .counted.footprint < .estimated.footprint'
  assay 0 stats g.graph
  grep -Eq '^footprint +[0-9]+ to [0-9]+ ' out
}

test_stats_of_a_symbolic_graph_gives_formulas() {
  graph g.graph 'rows = var(1, 9, 3)' 'x = input(f32, [rows], seed=1)' 'y = sqrt(x)'
  assay 0 stats g.graph --var rows=5 --opt none --json
  json '.counted.flops == 5 and .estimated == .counted and (.formulas.flops | test("rows"))'
}

run_tests
