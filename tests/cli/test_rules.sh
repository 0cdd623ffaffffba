#!/usr/bin/env bash
# assay rules: the listing, the proofs, and that wrong rules are refuted.
source tests/support/cli.sh

# Usage: refuted DTYPES RULE [FLAG...]. Z3 refutes it, and `check` passes the counterexample.
refuted() {
  assay 1 rules --json --out found --dtypes "$1" --try "$2" "${@:3}"
  json '.refuted == 1 and .proved == 0 and (.rules[0].detail | startswith("Z3 found"))'
  has found/tried.graph 'expect before'
  assay 0 check --backend interp found/tried.graph
}

# Usage: verdict STATUS VERDICT DTYPES RULE [FLAG...]
verdict() {
  assay "$1" rules --json --dtypes "$3" --try "$4" "${@:5}"
  json ".total == 1 and .$2 == 1"
}

test_listing() {
  assay 0 rules --json
  json '.total == (.rules | length) and .proved == 0 and .textual >= 0.8 * .total'
  assay 0 rules --json late add_zero
  json '[.rules[].table] | unique == ["late", "ring"]'
  sed -n "$(jq '.rules[0].line' out)p" "$ROOT/$(jq -r '.rules[0].file' out)" >source
  has source '"x + 0 -> x"'
  assay 0 rules add_zero
  has out 'x + 0 -> x'
}

test_every_rule_holds() {
  assay 0 rules --prove --json
  json '.refuted == 0 and .not_proved == 0 and .proved + .tested == .total'
  json 'all(.rules[]; .textual or .verdict == "tested")'
}

test_wrap_around() {
  refuted i32 'x + 1 > x -> true'
  has found/tried.graph 'values=[2147483647]'
  verdict 0 proved index 'x + 1 > x -> true'
  refuted u8 'x * 2 / 2 -> x'
  refuted i64 'abs(x) < 0 -> false'
  refuted index 'x + y - z -> x + (y - z)'
  has found/tried.graph 'the replacement overflows'
}

test_signed_zero() {
  refuted f32 'x + 0 -> x'
  has found/tried.graph 'values=[-0.0]'
  verdict 0 proved floats 'x + 0 -> x' --math fast
  # Either zero may come out of a maximum, so a maximum cannot stand in for abs.
  verdict 0 proved f16 'max(x, y) -> max(y, x)'
  refuted f16 'abs(x) -> max(x, -x)'
}

test_nan_and_infinity() {
  refuted f64 'x == x -> true'
  has found/tried.graph 'values=[nan]'
  refuted bf16 '~(x < y) -> y <= x'
  refuted f16 'x - x -> 0'
}

test_rounding() {
  refuted f16 'x + a + b -> x + (a + b)'
  refuted f32 'x * (y + z) -> x * y + z' --math fast
}

test_missing_guards() {
  refuted i16 'x % a -> x if x < a'
  refuted i8 'x / a / b -> x / (a * b) if 0 < a && 0 < b'
  refuted i32 'cdiv(x, a) -> x / a if 0 < a'
  refuted u16 'x << a << b -> x << a + b if a + b <= BITS && a < BITS && b < BITS'
  refuted bool 'p | q -> p ^ q'
}

test_one_value_in_2_to_the_64() {
  refuted u64 'x * 3 == 123456789012346 -> false'
}

test_only_sampling_knows_math_functions() {
  verdict 1 refuted f32 'exp2(log2(x)) -> x'
  verdict 1 not_proved f32 'cos(-x) -> cos(x)'
}

test_a_counterexample_with_an_unspecified_result() {
  verdict 1 refuted i32 'x / x -> 1' --out .
  has tried.graph 'before is unspecified'
  assay 0 check --backend interp tried.graph
}

test_giving_up_is_not_a_proof() {
  assay 1 rules --prove --json --effort 1 mod_mod
  json '.not_proved == 1 and .proved + .tested == 0'
}

test_a_rule_that_never_applies_is_not_proved() {
  verdict 1 not_proved i8 'x + 1 -> 0 if 127 < x'
  json '.rules[0].detail == "never applies"'
  verdict 1 not_proved f32 'x / 0 -> 7' --math fast
  verdict 0 proved i64 'x + 1 -> 123456790 if x == 123456789'
}

test_bad_usage() {
  refuses "did you mean 'add_zero'" rules ad_zero
  refuses '--try needs --dtypes' rules --try 'x -> x'
  refuses "unknown dtype 'i33'" rules --try 'x + 0 -> x' --dtypes i33
  refuses "expected ')' at column 8" rules --try '(x + 0 -> x' --dtypes i8
  refuses 'go with --try' rules --dtypes i8
  refuses 'neither strict nor fast' rules --try 'x + 0 -> x' --dtypes f32 --math quick
}

run_tests
