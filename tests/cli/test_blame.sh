#!/usr/bin/env bash
# What assay blame prints, and assay keep. test_faults.sh blames every fault of the catalogue.
source tests/support/cli.sh

test_a_right_graph_has_nothing_to_blame() {
  graph right.graph 'x = input(f32, [4], seed=1)' 'y = neg(x)'
  assay 0 blame right.graph --json
  json '.verdict == "pass" and .stage == null and .rule == null and .firing == null'
  graph bad.graph 'y = sqrt(true)'
  refuses bad.graph:1 blame bad.graph
}

test_the_firing_is_the_one_that_fuel_shows() {
  use_faults remainder_equal_to_divisor_kept
  graph ramp.graph 'i = arange(i32, 5)' 'j = mul(i, 1)' 'k = add(j, 0)' 'y = floormod(k, 4)'
  assay 1 blame ramp.graph --json
  json '.rule == "mod_in_range" and .firing > 1 and (.before | startswith("mod")) and
    (.ranges | contains("in [0, 4]")) and .rule_file == "engine/rules/integer.c"'
  firing=$(jq .firing out)
  sed -n "$(jq .rule_line out)p" "$ROOT/engine/rules/integer.c" | grep -q mod_in_range
  assay 0 check ramp.graph --fuel $((firing - 1))
  assay 1 check ramp.graph --fuel "$firing"
}

test_a_rule_is_not_blamed_for_one_that_it_runs() {
  use_faults remainder_equal_to_divisor_kept
  graph gated.graph 'x = input(i32, [1, 4], seed=1)' 'e = expand(x, [2, 4])' 'r = reshape(e, [8])' \
    's = shrink(r, [[0, 5]])' 'y = pad(s, [[0, 3]])'
  assay 1 blame gated.graph --json
  json '.rule == "mod_in_range" and .within == "load_under_gate"'
}

test_a_rule_is_not_blamed_for_uncovering_a_wrong_rewrite() {
  use_faults added_constants_subtract
  graph ramp.graph 'i = arange(i64, 4)' 'j = sub(i, 1)' 'm = floormod(j, -4)' 'y = cast(m, f32)'
  assay 1 blame ramp.graph --backend cuda-emu --spec 1 --opt vector:0:2 --decompose int64 --json
  json '.rule == "add_constants" and .within == "where_true"'
}

test_a_wrong_range_is_not_laid_on_the_rule() {
  use_faults remainder_range_short
  graph ramp.graph 'i = arange(i32, 9)' 'm = floormod(i, 4)' 'y = lt(m, 3)'
  assay 1 blame ramp.graph --spec 1 --json
  json '.stage == "ranges" and .range_op == "mod" and .rule == null and .misled_rule == "fold_range"'
  assay 1 blame ramp.graph --spec 1
  has out 'is inferred to lie in [0, 2], but comes to 3'
}

test_the_guilty_optimisation_is_found_among_others() {
  use_faults padding_is_always_zero
  graph padded.graph 'x = input(f32, [6, 7], seed=1)' 'c = contiguous(x)' 'a = abs(c)' \
    'd = contiguous(a)' 'b = sub(d, 9)' 'y = max(b, axes=[1])'
  assay 1 blame padded.graph --opt 'upcast:0:2/upcast:0:3,pad:1:4,unroll:1:4' --json
  json '.stage == "optimise" and .optimisation == "pad:1:4" and .kernel == 1'
}

test_a_renderer_fault_comes_with_its_source() {
  use_faults maximum_drops_nan
  graph nan.graph 'x = input(f32, [2], values=[nan, 1])' 'y = maximum(x, 0)'
  assay 1 blame nan.graph
  has out 'stage     render'
  has out 'void k0('
}

test_a_variant_is_blamed_in_reduced_form() {
  use_faults maximum_drops_nan
  graph folded.graph 'x = const(f32, nan, [2])' 'y = maximum(x, 0)'
  assay 1 blame folded.graph --json
  json '.stage == "render" and (.graph | contains("input("))'
}

test_a_wrong_expect_is_not_the_compilers() {
  graph wrong.graph 'y = add(1, 2)' 'expect y = [4]'
  assay 1 blame wrong.graph --json
  json '.stage == "reference"'
}

test_keep_files_a_case_that_guards_the_fix() {
  graph finding.graph '# finding value:cpu-quick:wrong integer' '# cause rule add_constants' \
    '# option backend=cpu-quick' '# option fuel=50' '#   y: got -1' 'x = input(i32, [2], values=[0, 5])' \
    'a = add(x, 1)' 'y = add(a, 2)' 'u = cdiv(x, x)' 'output y, u'
  assay 0 keep finding.graph two-constants --json
  json '.file == "regress/cases/found/two-constants.graph" and .expects == 1 and .verdict == "pass"'
  local kept=regress/cases/found/two-constants.graph
  has $kept 'expect y = [3, 8]'
  [[ $(grep '^#' $kept) == $'# Once wrong: rule add_constants\n# option fuel=50' ]]
  assay 0 check $kept
  refuses 'exists already' keep finding.graph two-constants.graph
  refuses 'is not a name' keep finding.graph ../outside
  use_faults added_constants_subtract
  assay 1 check $kept
}

test_a_note_stays_a_comment() {
  graph finding.graph 'y = add(1, 2)'
  assay 0 keep finding.graph noted --dir cases --note $'two lines\nz = neg(y)'
  assay 0 run cases/noted.graph --json
  json '[.outputs[].name] == ["y"]'
}

run_tests
