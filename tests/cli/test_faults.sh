#!/usr/bin/env bash
# With a fault planted in the engine, `check` and a campaign each report it as what it is.
source tests/support/cli.sh

WITNESSES=$ROOT/fuzz/faults/witnesses

# The check that should report a fault.
shows() { "$ROOT"/fuzz/faults/fault-field "$1" shows; }

# Only a hang should ever wait out its time, so that a slow machine fails nothing.
timeout_for() { [[ $(shows "$1") == hang ]] && echo 1s || echo 2m; }

test_every_witness_passes_without_its_fault() {
  assay 0 check "$WITNESSES"
}

test_every_fault_shows_on_its_witness_and_is_blamed() {
  local fault faults key expected flags
  faults=$(cd "$ROOT" && fuzz/faults/plant-faults none)
  [[ $faults ]]
  for fault in $faults; do
    use_faults "$fault"
    flags=(--timeout "$(timeout_for "$fault")" --json)
    assay 1 check "$WITNESSES/$fault.graph" "${flags[@]}"
    json "[.cases[0].failures[].check] | unique == [\"$(shows "$fault")\"]"
    assay 1 blame "$WITNESSES/$fault.graph" "${flags[@]}"
    expected=$(for key in stage rule range action; do "$ROOT"/fuzz/faults/fault-field "$fault" $key; done)
    # shellcheck disable=SC2016
    json --arg expected "$expected" \
      '[.stage, .rule, .range_op, (.optimisation | strings | split(":")[0]) | strings] | join("\n") == $expected'
  done
}

# Usage: campaign_finds FAULT RUNS FLAG... Every graph is checked, and the finding repeats.
campaign_finds() {
  local fault=$1 runs=$2 timeout finding
  shift 2
  timeout=$(timeout_for "$fault")
  use_faults "$fault"
  assay 1 fuzz --sizes small --runs "$runs" --timeout "$timeout" --json "$@"
  json ".graphs == $runs and .passed > 0 and .failed >= .findings"
  [[ $(find assay-out/findings -type f | wc -l) == $(jq .findings out) ]]
  finding=$(jq -e "first(.finding_list[] | select(.check == \"$(shows "$fault")\"))" out) ||
    fail "no finding of the right kind"
  assay 1 check "$(jq -r .file <<<"$finding")" --timeout "$timeout" --json
  json ".cases[0].failures[0].signature == $(jq .signature <<<"$finding")"
}

test_a_campaign_finds_a_wrong_rule() { campaign_finds added_constants_subtract 100 --ops add,neg --dtypes i32; }
test_a_campaign_finds_a_wrong_shape() { campaign_finds argmax_keeps_its_axis 100 --ops argmax,neg; }
test_a_campaign_finds_a_wrong_estimate() { campaign_finds mulacc_estimated_as_one_flop 100; }
test_a_campaign_finds_a_malformed_stage() { campaign_finds floor_lowered_to_not 100; }
test_a_campaign_finds_a_stray_store() { campaign_finds i16_stored_one_too_far 100; }
test_a_campaign_survives_a_crashing_kernel() { campaign_finds f64_loaded_from_nowhere 100; }
test_a_batch_survives_a_crashing_kernel() { campaign_finds f64_loaded_from_nowhere 20 --backend cpu; }
test_a_campaign_survives_a_hanging_kernel() { campaign_finds loop_of_seven_never_ends 20; }

test_a_finding_stores_the_optimisations_that_were_drawn() {
  campaign_finds argmax_keeps_its_axis 200 --triage 0 --opt random --ops argmax,add,sum
  cat assay-out/findings/* >out
  grep -Eq '^# option opt=/*[a-z]+:' out || fail 'no list'
}

test_a_campaign_stops_when_it_has_enough_findings() {
  use_faults argmax_keeps_its_axis
  assay 1 fuzz --sizes small --runs 100000 --max-findings 1 --jobs 1 --triage 0 --json
  json '.findings >= 1 and .graphs < 100000'
}

test_findings_do_not_depend_on_the_jobs() {
  use_faults argmax_keeps_its_axis+f64_loaded_from_nowhere+mulacc_estimated_as_one_flop
  assay 1 fuzz --sizes small --runs 400 --jobs 1 --out one --json
  json '[.finding_list[].check] | contains(["shape", "crash", "estimate"])'
  digest=$(jq .digest out)
  assay 1 fuzz --sizes small --runs 400 --jobs 3 --out three --json
  json ".digest == $digest"
  diff -r one/findings three/findings
}

test_a_campaign_groups_its_findings_by_cause() {
  use_faults added_constants_subtract+dilation_ignored+maximum_drops_nan
  assay 1 fuzz --sizes small --runs 1000 --triage 0 --out raw --json
  json '.findings > 10 and all(.finding_list[]; .cause == null)'
  failed=$(jq .failed out)
  assay 1 fuzz --sizes small --runs 1000 --json
  json '.findings <= 5 and all(.finding_list[]; .ops <= 4 and (.flaky | not))'
  json '[.finding_list[].cause] | unique == ["rule add_constants", "stage render", "stage schedule"]'
  json "[.finding_list[].hits] | add == $failed"
  diff -r raw/findings assay-out/originals
  local file=assay-out/findings/rule-add_constants.graph
  for line in 'cause rule add_constants' 'repeats every time' 'cpu ' 'built with ' 'compiler libtcc'; do
    has $file "# $line"
  done
  assay 1 check $file
}

run_tests
