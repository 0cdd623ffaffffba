#!/usr/bin/env bash
# Forced decompositions, through the command.
source tests/support/cli.sh

replay() {
  assay 0 check --json "$ROOT/regress/cases" "$ROOT/corpus/graph" --backend interp,cpu-quick "$@"
  json '.passed >= 33 and .passed == (.cases | length) and .decided > 0'
}

campaign() {
  assay 0 fuzz --sizes small --json --decompose all --backend interp --runs 300 --jobs 1 "$@"
  json '.graphs == 300 and .findings == 0'
}

test_cases_pass() {
  for what in exp2,log2,sin,pow f16,bf16 int64 all; do replay --decompose "$what" --spec 3; done
}

test_random_graphs_pass_without_fuel() { campaign --fuel 0 --spec 3; }

test_random_graphs_pass_under_random_optimisations() { campaign --opt random; }

test_the_source_calls_no_decomposed_function() {
  graph g.graph 'x = input(f32, [4], seed=1)' 'a = exp2(x)' 'b = log2(a)' 'c = sin(b)' 'd = pow(a, c)'
  assay 0 show g.graph --backend cpu-quick --format source
  for name in exp2f log2f sinf powf; do has out "$name("; done
  assay 0 show g.graph --backend cpu-quick --format source --decompose all
  if grep -E '(exp2|log2|sin|pow)f\(' out; then fail "a call is left"; fi
}

run_tests
