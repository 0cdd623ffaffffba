#!/usr/bin/env bash
# assay validate: sound ports pass, and faulty ones are caught where they go wrong.
# shellcheck disable=SC2016 # jq's own variables
. tests/support/cli.sh

FAULTY=plugin:$BUILT/tests/ports/faulty_plugin.so

# Usage: catches CASE CHECK FLAG...
catches() {
  local name=$1 check=$2
  shift 2
  assay 1 validate --sizes small --json --reduce-time 1s "$@"
  json --arg name "$name" --arg check "$check" \
    'any(.cases[]; .name == $name and .verdict == "fail" and .check == $check)'
}

test_the_whole_ladder_passes_on_cpu_quick() {
  assay 0 validate --runs 100 --json
  json '.passed > 2800 and .failed == 0 and .unsupported == 0 and (.rungs | length) == 10'
  json '.table.sqrt.f16 == "pass" and .table.sqrt.i8 == null'
  json 'all(.accuracy[]; .worst_ulp > 0.4 and .worst_ulp <= .budget_ulp)'
  json '.table | .gelu.bf16 == "pass" and .cast.f4e2m1 == "pass" and .add.f8e4m3 == null'
  # A line of the ladder that is valid in no dtype would be left out in silence. Those with
  # layouts are for ports, and test_ports.sh counts them.
  local rung name
  while read -r rung name; do
    grep -q "\"$rung/${name}[-.]" out || fail "$rung $name has no case"
  done < <(sed -n 's/^\([a-z]* [^ ]*\):.*/\1/p' "$ROOT/fuzz/validate/ladder.txt" | grep -v '^layouts ')
  "$PYTHON" - <<'END'
import json, xml.etree.ElementTree as xml
cases = xml.parse("assay-validate/validate.xml").findall(".//testcase")
result = json.load(open("assay-validate/validate.json"))
assert len(cases) == result["passed"] + result["inconclusive"]
assert sum(case.find("skipped") is not None for case in cases) == result["inconclusive"]
END
}

test_the_minimal_port_of_the_guide_passes() {
  assay 0 validate --backend "plugin:$BUILT/docs/examples/ports/minimal.so" --sizes small --runs 50 --json
  json '.passed > 2800 and .unsupported == 0'
}

test_the_table_keeps_long_names_apart() {
  assay 0 validate --rungs movement,reductions --ops flip,conv_transpose1d --dtypes f32,f8e4m3,f8e5m2
  has out ' f64 f8e4m3 f8e5m2 '
  [[ $(grep -E '^(flip|conv_transpose1d| +bool) ' out | awk '{print length}' | uniq | wc -l) == 1 ]]
}

test_a_division_that_traps_is_given_no_zero() {
  printf '%s\n' 'assay-profile 1' 'traps division' >traps.profile
  assay 0 validate --profile traps.profile --rungs ops --ops cdiv,floormod --dtypes i8,u32 --json
  json '.passed == 4 and .unsupported == 0 and all(.cases[]; .blind == 0)'
}

test_a_cast_that_overflows_the_wrong_way_is_caught() {
  catches ops/cast-saturate-to-f8e4m3.f32 value --backend "$(faulty_port ignores-saturate)" \
    --rungs ops --ops cast --dtypes f32,f8e4m3
  json '.failed == 1'
  catches ops/cast-to-f8e4m3.f32 value --backend "$(faulty_port always-saturates)" \
    --rungs ops --ops cast --dtypes f32,f8e4m3
  json '.cases[] | select(.verdict == "fail") | .right_with == "saturating-casts"'
}

test_the_wrong_gelu_is_caught() {
  catches ops/gelu.f32 value --backend "$(faulty_port always-approximates)" --rungs ops --ops gelu --dtypes f32
  json '.passed == 1'
}

test_a_square_root_gets_a_budget_only_if_it_needs_one() {
  local flags=(--backend "$(faulty_port coarse-sqrt)" --rungs accuracy --ops 'sqrt,div' --dtypes f32)
  catches accuracy/sqrt.f32 value "${flags[@]}" --suggest-profile coarse.profile
  has coarse.profile 'budget sqrt'
  ! grep -q 'budget div' coarse.profile || fail 'div is rounded correctly'
  has coarse.profile ' +attention'
  assay 0 validate "${flags[@]}" --profile coarse.profile
}

test_a_form_that_a_port_lacks_does_not_hide_its_op() {
  assay 0 validate --backend "$(faulty_port first-version)" --rungs ops,reductions --ops matmul,gelu \
    --dtypes f32 --json --suggest-profile old.profile
  json '.table.matmul.f32 == "pass" and .table.gelu.f32 == "unsupported"'
  ! grep -q '^lacks' old.profile || fail "$(<old.profile)"
}

test_opencl_passes_with_buffers_and_with_images() {
  assay 0 validate --backend opencl --rungs copies,fused --dtypes f32 --json
  json '.passed > 10 and .unsupported == 0'
  graph g.graph 'x = input(f32, [3, 8], seed=1)' 'h = input(f16, [3, 8], seed=2)' \
    'p = pad(x, [[1, 1], [0, 0]])' 'q = flip(h, [1])'
  assay 0 check g.graph --backend interp,opencl --images on
}

test_an_image_drops_the_gate_of_padded_rows() {
  graph g.graph 'x = input(f32, [6, 8], seed=1)' 'p = pad(x, [[1, 1], [0, 0]])' 'y = add(p, 1)'
  assay 0 show g.graph --backend opencl --images on --format source
  has out read_imagef
  has out 'if (1) {'
  assay 0 check g.graph --backend interp,opencl --images on
}

test_faulty_copies_are_caught() {
  PORT_FAULT=rounds-offsets catches copies/offsets memory --backend "$FAULTY" --rungs copies --dtypes u8
  PORT_FAULT=drops-last-byte catches copies/round-trip memory --backend "$FAULTY" --rungs copies --dtypes f32
  PORT_FAULT=size-wraps catches copies/out-of-memory crash --backend "$FAULTY" --rungs copies --dtypes u8
}

test_faulty_kernels_are_caught() {
  local fault op dtype check
  while read -r fault op dtype check; do
    PORT_FAULT=$fault catches "ops/$op.$dtype" "$check" --backend "$FAULTY" --rungs ops \
      --ops "$op" --dtypes "$dtype,bool" --timeout 0.5s
  done <<'END'
swaps-comparison lt i32 value
unsigned-bytes add i8 value
narrow-doubles add f64 value
floors-for-trunc trunc f32 value
skips-launches neg i32 value
flushes-subnormals mul f32 value
source-does-not-compile sqrt f32 spec
crashes sqrt f32 crash
hangs sqrt f32 hang
END
}

test_a_failure_is_reduced_and_repeats() {
  export PORT_FAULT=floors-for-trunc
  catches ops/trunc.f32 value --backend "$FAULTY" --rungs ops --ops trunc,neg --dtypes f32
  json '.table.trunc.f32 == "fail" and .table.neg.f32 == "pass"'
  json '.cases[] | select(.verdict == "fail") | .reduced and (.graph | length) < 120'
  command=$(jq -r '.cases[] | select(.verdict == "fail") | .command' out)
  eval "${command/assay/assay 1}"
}

test_a_suggested_profile_admits_what_was_measured() {
  local flags=(--backend "$FAULTY" --rungs 'ops,accuracy' --ops 'sin,mul' --dtypes f32)
  export PORT_FAULT=coarse-sine
  catches accuracy/sin.f32 value "${flags[@]}" --suggest-profile coarse.profile
  json '.accuracy[0] | .worst_ulp > 30 and .worst_ulp < 36'
  assay 0 validate "${flags[@]}" --profile coarse.profile
  export PORT_FAULT=flushes-subnormals
  catches ops/mul.f32 value "${flags[@]}" --suggest-profile flushing.profile
  has flushing.profile 'freedoms +flush-subnormals'
  assay 0 validate "${flags[@]}" --profile flushing.profile
}

test_another_interface_version_is_refused() {
  PORT_FAULT=newer-interface assay 3 validate --backend "$FAULTY"
  has err 'version 2'
  assay 3 validate --backend "$(faulty_port newer-protocol)"
  has err 'version 2'
}

test_a_port_that_misbehaves_gets_a_verdict_and_the_run_goes_on() {
  local fault check text
  while read -r fault check text; do
    catches ops/sqrt.f32 "$check" --backend "$(faulty_port "$fault")" --rungs ops --ops sqrt,neg \
      --dtypes f32 --timeout 2s --reduce-time 0.001s
    json '.failed == 1 and .table.neg.f32 == "pass"'
    has out "$text"
  done <<'END'
crashes crash the last words
crashes-in-a-child crash the last words
hangs hang hang
raises validity KeyError
prints-noise crash noise on standard output
truncates crash in the middle of its reply
wrong-shape shape wrong shape
short-data crash too few for its outputs
END
}

test_what_a_port_declines_is_not_a_pass() {
  assay 3 validate --backend "$(faulty_port declines)" --rungs ops --ops sqrt --dtypes f32 --json
  json '.passed == 0 and .table.sqrt.f32 == "unsupported"'
}

test_what_a_subject_prints_does_no_harm() {
  assay 0 validate --backend "$(faulty_port chatters)" --rungs ops --ops sqrt --dtypes f32
}

test_results_are_compared_with_earlier_ones() {
  local flags=(--backend "$FAULTY" --rungs ops --ops 'trunc,neg' --dtypes f32 --json)
  assay 0 validate "${flags[@]}" --out good
  PORT_FAULT=floors-for-trunc assay 1 validate "${flags[@]}" --out bad --against good/validate.json
  json '.regressions == [{name: "ops/trunc.f32", was: "pass", is: "fail"}]'
  assay 0 validate "${flags[@]}" --against bad/validate.json
  json '(.improvements | length) == 1 and .regressions == []'
  echo '{}' >other.json
  refuses other.json validate --against other.json
}

test_a_stopped_run_resumes() {
  local flags=(--backend "$FAULTY" --rungs ops --ops 'trunc,neg,add' --dtypes f32 --json)
  assay 0 validate "${flags[@]}"
  truncate --size -9 assay-validate/journal.jsonl
  PORT_FAULT=skips-launches assay 1 validate "${flags[@]}" --resume
  json '.passed == 2 and .failed == 1'
  refuses 'cannot resume' validate "${flags[@]}" --resume --seed 9
}

test_a_board_is_judged_through_a_pack() {
  assay 0 validate --pack pack --rungs ops,movement --ops neg,flip --dtypes i8,bf16 --json
  json '.packed == 4'
  test -f pack/ops/neg.i8/inputs/a.npy
  assay 3 validate --returned pack --json
  json '.passed == 0 and .unsupported == 4'
  for folder in pack/*/*/; do assay 0 run "$folder/case.graph" --out "$folder/outputs"; done
  assay 0 validate --returned pack --json
  json '.passed == 4'
  cp pack/ops/neg.i8/inputs/a.npy pack/ops/neg.i8/outputs/y.npy
  truncate --size 20 pack/movement/flip.i8/outputs/y.npy
  assay 1 validate --returned pack --json
  json '.passed == 2 and .failed == 2'
}

test_storage_dtypes_travel_in_a_pack() {
  assay 0 validate --pack pack --rungs ops --ops cast --dtypes f8e4m3,f4e2m1,i4 --json
  for folder in pack/*/*/; do
    assay 0 run "$folder/case.graph" --input "a=$folder/inputs/a.npy" --out "$folder/outputs"
  done
  assay 0 validate --returned pack --json
  json '.passed == 12'
}

run_tests
