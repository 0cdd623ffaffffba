#!/usr/bin/env bash
# Every target under both engines, and the build script for ClusterFuzzLite.
source tests/support/cli.sh

BUILT=${ASSAY%/*}
TARGETS=(graph shape spec estimates kernel api written symbolic rules parse)
SANITIZED='-fsanitize=address,undefined'
# Mutation is not repeatable, so these campaigns keep to ground where they find nothing by luck.
NARROW=(--ops 'add,neg,mul' --dtypes i32 --timeout 2m --jobs 1 --json)

# Usage: plant TARGET FILE FIND PUT. Builds the target for both engines, beside a copy of the
# command, with one edit to the engine.
plant() {
  local name=$1 tree=$BUILT/libfuzzer text
  text=$(<"$ROOT/$2")
  [[ $text == *"$3"* ]] || fail "$2 lacks: $3"
  printf '%s\n' "${text/"$3"/"$4"}" >faulty.c
  clang -c -w -D_GNU_SOURCE -I"$ROOT" -I"$ROOT/engine/include" faulty.c
  local parts=(faulty.o "$tree/fuzz/targets/$name.o" "$tree"/fuzz/guided/support/*.o
    "$tree"/lib{harness,assay}.a "$SANITIZED" -fsanitize=fuzzer '-Wl,-S,--as-needed'
    -ltcc -lopenblas -lmpfr -lgmp -ljansson -lzip -lmd -lxxhash -lz3 -lprotobuf-c -lm)
  mkdir -p libfuzzer afl
  clang "${parts[@]}" -o "libfuzzer/$name"
  AFL_QUIET=1 afl-clang-fast -Wl,--wrap=LLVMFuzzerTestOneInput \
    "$BUILT/fuzz/guided/engines/afl_coverage.o" "${parts[@]}" -o "afl/$name"
  for file in "$tree/$name".*; do cp -rL "$file" libfuzzer && cp -rL "$file" afl; done
  cp "$ASSAY" .
  ASSAY=$PWD/assay
}

# Usage: aborts TARGET TEXT FILE...
aborts() {
  if "libfuzzer/$1" "${@:3}" >out 2>err; then fail "$1 passed"; fi
  has err "$2"
}

test_a_long_view_is_checked_but_a_long_sum_is_not() {
  graph cut.graph 'i = arange(i64, 3000000000)' 'y = shrink(i, [[5, 6]])' 'expect y = [4]'
  graph sum.graph 'i = arange(i64, 3000000000)' 'y = sum(i)' 'expect y = [4]'
  ln -s "$BUILT/libfuzzer" .
  aborts graph expect cut.graph
  libfuzzer/graph sum.graph >out 2>err
}

test_the_seeds_pass_under_both_engines() {
  for name in "${TARGETS[@]}"; do
    for engine in libfuzzer afl; do
      "$BUILT/$engine/$name" "$ROOT/corpus/$name"/* >out 2>err || fail "$engine/$name aborted"
    done
  done
}

test_every_seed_of_parse_has_a_reader() {
  local seeds=("$ROOT"/corpus/parse/*)
  assay 0 fuzz --engine libfuzzer --target parse --runs "${#seeds[@]}" --jobs 1 --json
  json '.passed == .graphs'
}

test_afl_mutates_graphs_by_structure_and_sees_coverage() {
  assay 0 fuzz --engine afl --target shape --runs 600 "${NARROW[@]}"
  json '.graphs == 600 and .passed > 400 and .invalid > 0'
  (($(find assay-out/afl -path '*/queue/*src:*' | wc -l) > 0)) || fail 'no mutant was kept'
}

test_a_wrong_rule_is_named_and_its_input_kept() {
  plant rules engine/rules/integer.c '"x + a + b -> x + (a + b)"' '"x + a + b -> x + (a - b)"'
  for engine in libfuzzer afl; do
    assay 1 fuzz --engine "$engine" --target rules --runs 60 --out "$engine-out" "${NARROW[@]}"
    json '.graphs == 60 and (.finding_list[0].signature | test("^value:rules:rule "))'
    has "$(jq -r '.finding_list[0].file' out).txt" "$engine/rules"
    repeat=$(jq -r '.finding_list[0].command' out)
    if bash -c "$repeat" >out 2>err; then fail 'it passed'; fi
    has err 'changes a value'
  done
}

test_a_fast_rule_may_round_but_not_be_wrong() {
  echo 'i f32 x y fast_add_then_sub' >rounds
  echo '-16777216:-16777215 f32 16777216 add 0.5 add' >folds
  echo 'i f32 x y fast_neg_sub' >swaps
  plant rules engine/rules/float.c '"-(x - y) -> y - x"' '"-(x - y) -> x - y"'
  libfuzzer/rules rounds folds >out 2>err
  aborts rules 'rule fast_neg_sub changes a value' swaps
}

test_a_crash_on_bytes_is_kept_and_the_campaign_goes_on() {
  plant parse engine/graph/npy.c '#include "engine/graph/npy.h"' '#include "engine/graph/npy.h"
#define tensor_new(arena, type) (UNREACHABLE("planted"), (Tensor){0})'
  for engine in libfuzzer afl; do
    assay 1 fuzz --engine "$engine" --target parse --runs 120 --out "$engine-out" "${NARROW[@]}"
    json '.passed > 5 and [.finding_list[].signature] == ["crash:parse:broken invariant: planted"]'
    repeat=$(jq -r '.finding_list[0].command' out)
    if bash -c "$repeat" >out 2>err; then fail 'what was kept does not crash'; fi
    has err planted
  done
}

test_a_range_that_is_too_short_is_found() {
  plant symbolic engine/uop/derive.c 'case OP_VAR:' 'case OP_VAR: return src[0]->range;'
  aborts symbolic 'misses a value' "$ROOT"/corpus/symbolic/*
}

test_a_lax_spec_is_found() {
  plant spec engine/uop/spec.c 'if (!dtype_is_allowed(node)) return' 'return NULL; return'
  aborts spec 'the spec accepts' "$ROOT"/corpus/{spec,graph}/*
}

test_a_wrong_shape_is_found() {
  plant shape engine/lower/ops/order.c 'shape_without(pool, x->shape, 1U << axis)' \
    'shape_with_size(pool, x->shape, axis, uop_index(pool, 1))'
  aborts shape 'shape:cpu-quick' "$ROOT/fuzz/faults/witnesses/argmax_keeps_its_axis.graph"
}

test_a_wrong_estimate_is_kept_with_a_command_that_repeats_it() {
  plant estimates engine/codegen/estimate/estimate.c 'flops += instr->flops;' 'flops += 2 * instr->flops;'
  assay 1 fuzz --engine libfuzzer --target estimates --runs 10 "${NARROW[@]}"
  repeat=$(jq -r '.finding_list[0].command' out)
  if bash -c "$repeat" >out 2>err; then fail 'it passed'; fi
  has err 'estimate:estimates:flops'
}

test_a_wrong_optimisation_is_kept_with_its_list() {
  plant kernel engine/codegen/optimise/nest.c 'OP_MUL, outer, amount)' 'OP_MUL, outer, amount - 1)'
  assay 1 fuzz --engine libfuzzer --target kernel --runs 30 --triage 0 "${NARROW[@]}"
  grep -rq '^# option opt=.*:' assay-out/findings || fail 'no finding has its list'
  aborts kernel ', with' assay-out/findings/*
}

test_a_stage_that_evaluates_wrongly_is_found() {
  plant spec engine/rules/integer.c '"x + a + b -> x + (a + b)"' '"x + a + b -> x + (a - b)"'
  # An input's text picks the stage, so several are needed to reach one after `simplify`.
  for addend in {1..8}; do
    printf '%s\n' 'x = input(i32, [2], values=[1, 2])' 'a = add(x, 10)' "y = add(a, $addend)" \
      >"$addend.graph"
  done
  aborts spec 'value:spec:' ./*.graph
}

test_a_wrong_literal_from_the_api_is_found() {
  plant api engine/api/statements.c 'literal_float(value)' 'literal_float(-value)'
  aborts api 'the API builds another graph' "$ROOT"/corpus/api/*
}

test_a_kernel_by_hand_that_loses_a_gate_is_found() {
  plant written engine/api/kernel_statements.c 'w->count > 3 ? src[3] : NULL' NULL
  aborts written 'a kernel by hand gives a wrong value' "$ROOT"/corpus/written/*
}

test_alone_a_target_takes_its_backend_from_the_environment() {
  ln -s "$BUILT/libfuzzer" .
  ASSAY_BACKEND=nowhere aborts graph nowhere "$ROOT"/corpus/kernel/*
}

test_only_graphs_have_a_built_in_engine() {
  refuses 'needs --engine libfuzzer or afl' fuzz --target parse
}

# The objects of `make libfuzzer` spare it from compiling everything again.
test_the_clusterfuzzlite_script_builds_targets_that_run_elsewhere() {
  local here=$PWD flags="-fsanitize=fuzzer-no-link $SANITIZED"
  mkdir work built
  cp -a "$BUILT"/libfuzzer/{engine,oracle,regress,fuzz} work
  (cd "$ROOT" && MAKEFLAGS='' CC=clang CXX=clang++ CFLAGS=$flags CXXFLAGS="$SANITIZED -Wl,-S" \
    LIB_FUZZING_ENGINE=-fsanitize=fuzzer WORK=$here/work OUT=$here/built \
    .clusterfuzzlite/build.sh) >out 2>err || fail 'the script failed'
  for name in "${TARGETS[@]}"; do
    [[ -s built/${name}_seed_corpus.zip ]] || fail "$name has no seeds"
    "built/$name" -dict="built/$name.dict" -runs=2 >out 2>err || fail "$name does not run"
  done
  ldd built/graph >out
  has out "$here/built/lib/libopenblas"
}

run_tests
