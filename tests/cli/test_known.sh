#!/usr/bin/env bash
# Expected failures and profiles steer the generator, and leave the oracle as it is.
source tests/support/cli.sh

test_a_campaign_steers_round_a_known_bug_and_finds_the_next() {
  use_faults argmax_keeps_its_axis+floor_lowered_to_not
  mkdir known
  graph known/argmax.graph '# avoid argmax|argmin' 'x = input(f32, [3], seed=1)' 'y = argmax(x, 0)'
  local flags=(--sizes small --runs 300 --ops 'argmax,floor,add' --triage 0 --json)
  assay 1 fuzz "${flags[@]}"
  json 'any(.finding_list[]; .check == "shape")'
  assay 1 fuzz "${flags[@]}" --known known --out steered
  json 'any(.finding_list[]; .check == "spec") and all(.finding_list[]; .check != "shape")'
  assay 1 check known
}

test_a_case_with_no_pattern_is_its_own() {
  mkdir known
  graph known/negated.graph 'x = input(i32, [3], values=[1, 2, 3])' 'y = neg(x)'
  assay 0 gen --sizes small --count 50 --ops neg,abs --dtypes i32,f32 --known known --out both
  grep -rq 'neg(' both
  assay 0 gen --sizes small --count 50 --ops neg,abs --dtypes i32 --known known --out integers
  ! grep -r 'neg(' integers || fail 'a known pattern was generated'
}

test_a_case_in_a_storage_dtype_leaves_its_family_alone() {
  mkdir known
  graph known/flipped.graph 'x = input(f8e4m3, [2], values=[1, 2])' 'y = flip(x, [0])'
  assay 0 gen --sizes small --count 50 --ops flip --dtypes f8e5m2 --known known --out others
  grep -rq 'flip(' others
  assay 0 gen --sizes small --count 50 --ops flip,permute --dtypes f8e4m3 --known known --out same
  ! grep -r 'flip(' same || fail 'a known pattern was generated'
}

test_a_single_element_matches_at_any_rank() {
  local flags=(--sizes small --count 60 --ops sum --max-ops 1 --dtypes i32)
  graph case.graph '# avoid sum:single' 'x = arange(i32, 2)'
  shapes_of_sums() { for file in "$1"/*; do "$ASSAY" run "$file"; done | grep -o 'i32\[[0-9, ]*\]'; }
  assay 0 gen "${flags[@]}" --out all
  assay 0 gen "${flags[@]}" --known case.graph --out steered
  shapes_of_sums all >all.txt
  shapes_of_sums steered >steered.txt
  grep -qx 'i32\[1[1, ]*\]' all.txt || fail 'no sum kept an axis of one element'
  ! grep -Ex 'i32\[(1(, 1)*)?\]' steered.txt || fail 'a known pattern was generated'
}

test_a_bad_list_is_refused() {
  refuses 'not a folder, or a list' gen --known nothing
  graph case.graph '# avoid add(mull)' 'x = arange(i32, 2)'
  refuses "'mull' is not an op" gen --known case.graph
}

test_what_a_profile_lacks_is_unsupported_and_never_generated() {
  graph chip.profile 'assay-profile 1' 'lacks mul integers'
  graph product.graph 'x = arange(i32, 2)' 'y = mul(x, x)'
  assay 3 check product.graph --profile chip.profile
  has err 'mul on i32'
  assay 0 fuzz --runs 200 --profile chip.profile --json
  json '.passed + .inconclusive == 200'
}

run_tests
