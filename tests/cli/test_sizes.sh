#!/usr/bin/env bash
# --sizes, on every command that takes it.
source tests/support/cli.sh

# Large enough to count as large, and cheap enough to check by the dozen.
MODEST=(--max-elements 4000)

test_gen_mixes_large_graphs_into_the_small_ones() {
  assay 0 gen --count 60 --out mixed "${MODEST[@]}" --json
  json '.sizes == "mixed" and .large_graphs >= 10 and .large_graphs <= 30'
  local large
  large=$(jq .large_graphs out)
  assay 0 gen --count 60 --out small "${MODEST[@]}" --sizes small --json
  json '.sizes == "small" and .large_graphs == 0'
  [[ $(diff -rq mixed small | grep -c '\.graph') == "$large" ]]
  assay 0 gen --count 60 --out large "${MODEST[@]}" --sizes large --json
  json '.sizes == "large" and .large_graphs == 60'
  if grep -l 'values=' large/*; then fail 'a large graph lists its inputs'; fi
  refuses "expected small, large or mixed, not 'huge'" gen --sizes huge
}

test_gen_on_a_backend_gives_the_graphs_of_its_campaign() {
  local flags=(--backend cpu-quick --seed 2 --json "${MODEST[@]}")
  assay 0 gen --count 400 --out graphs "${flags[@]}"
  json '.large_graphs >= 1 and .large_graphs <= 20'
  jq '{large_graphs, mean_ops}' out >written
  assay 0 fuzz --runs 400 "${flags[@]}"
  jq '{large_graphs, mean_ops}' out | diff - written
}

test_flags_that_describe_small_graphs_leave_no_large_ones() {
  assay 0 gen --count 20 --out a --max-elements 100 --json
  json '.sizes == "mixed" and .large_graphs == 0'
  assay 0 gen --count 20 --out b --typical-elements 100 --json
  json '.sizes == "small" and .large_graphs == 0'
  assay 0 gen --count 20 --out c --typical-elements 100 --sizes mixed "${MODEST[@]}" --json
  json '.large_graphs > 0'
}

test_large_graphs_pass_and_do_not_depend_on_the_jobs() {
  local untimed='del(.jobs, .seconds, .cpu_seconds, .graphs_per_cpu_second, .peak_rss_bytes)'
  local flags=(--sizes large --runs 24 --seed 1 --max-elements 70000 --json)
  assay 0 fuzz "${flags[@]}" --jobs 1
  json '.sizes == "large" and .large_graphs == 24 and .passed >= 22 and .mean_elements > 4000'
  jq "$untimed" out >one
  assay 0 fuzz "${flags[@]}" --jobs 2
  jq "$untimed" out | diff - one
}

test_a_campaign_resumes_only_with_its_own_sizes() {
  assay 0 fuzz --sizes large "${MODEST[@]}" --runs 5
  refuses 'cannot resume' fuzz --sizes small "${MODEST[@]}" --runs 10 --resume
  assay 0 fuzz --sizes large "${MODEST[@]}" --runs 10 --resume --json
  json '.resumed and .large_graphs == 10'
}

test_only_large_graphs_find_a_fault_that_needs_size() {
  use_faults split_sum_drops_its_tail
  local flags=(--ops sum --dtypes f32 --max-elements 9000 --triage 0 --json)
  assay 0 fuzz --sizes small --runs 200 "${flags[@]}"
  assay 1 fuzz --sizes large --runs 16 "${flags[@]}"
  local finding
  finding=$(jq -r '.finding_list[0].file' out)
  has "$finding" '# option probes=on'
  assay 1 check "$finding"
}

test_a_night_hands_its_sizes_on() {
  mkdir cases
  graph cases/neg.graph 'x = input(f32, [4], seed=1)' 'y = neg(x)'
  # So short a night may check too little, which is exit 3.
  "$ASSAY" nightly --time 1s --backend cpu-quick --engine builtin --cases cases --seed 1 --jobs 1 \
    --sizes large "${MODEST[@]}" --json >out || (($? == 3))
  json '.sizes == "large" and .large_graphs == .graphs and .problems == []'
  jq -e '.sizes == "large"' assay-nightly/jobs/cpu-quick/campaign.json
}

test_a_guided_engine_keeps_to_small_graphs() {
  assay 0 fuzz --engine libfuzzer --sizes large --runs 10 --jobs 1 --ops neg --json
  json '.sizes == "small" and .large_graphs == 0'
  has err 'only the built-in engine'
}

test_validate_draws_its_random_rung_by_sizes() {
  use_faults split_sum_drops_its_tail
  local flags=(--rungs random --runs 12 --ops sum --dtypes f32 --max-elements 9000 --json)
  assay 0 validate "${flags[@]}" --sizes small
  json '.sizes == "small"'
  assay 1 validate "${flags[@]}" --sizes large --reduce-time 1ms
  json '.sizes == "large"'
}

run_tests
