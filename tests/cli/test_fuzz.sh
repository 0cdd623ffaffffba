#!/usr/bin/env bash
# assay gen and fuzz, on a right compiler.
source tests/support/cli.sh

test_gen_writes_graphs_that_pass() {
  assay 0 gen --sizes small --seed 7 --count 20 --out a --json
  json '.graphs == 20 and (.files | length) == 20'
  assay 0 check a --json
  json '.passed == 20'
  assay 0 gen --sizes small --seed 7 --first 13
  cmp out a/000013.graph
  assay 0 gen --sizes small --seed 8 --first 13
  if cmp -s out a/000013.graph; then fail 'another seed gave the same graph'; fi
}

test_gen_keeps_to_its_flags() {
  assay 0 gen --sizes small --count 30 --out a --ops add,NEG --dtypes int16 --max-ops 3 --json
  json '.mean_ops <= 3'
  [[ $(grep -ohE '= [a-z0-9_]+\(' a/* | sort -u | tr -d '=( \n') == addinputneg ]]
  [[ $(grep -ohE 'input\([a-z0-9]+' a/* | sort -u) == 'input(i16' ]]
}

test_a_campaign_reports_what_it_checked() {
  assay 0 fuzz --sizes small --runs 1000 --backend interp,cpu-quick --json
  json '.graphs == 1000 and .passed + .inconclusive == 1000 and .passed >= 950 and .findings == 0 and .mean_ops >= 10 and
    .mean_elements >= 32 and .live_share >= 0.7 and .floats.elements > 0 and
    .decided == .decided_live + .decided_constant + .decided_nan + .decided_infinite and
    (.checks | .estimates >= 2000 and .restarts > 0 and .variants > 0 and .rebindings > 0)'
  [[ -d assay-out/findings && -z $(ls assay-out/findings) ]]
}

test_the_seed_decides_and_the_jobs_do_not() {
  local untimed='del(.jobs, .seconds, .cpu_seconds, .graphs_per_cpu_second, .peak_rss_bytes)'
  assay 0 fuzz --runs 300 --seed 5 --jobs 1 --json
  jq "$untimed" out >one
  assay 0 fuzz --runs 300 --seed 5 --jobs 3 --json
  jq "$untimed" out | cmp - one
  assay 0 fuzz --runs 300 --seed 6 --jobs 3 --json
  json ".digest != $(jq .digest one)"
}

test_batches_check_the_same_graphs() {
  assay 0 fuzz --sizes small --runs 40 --backend interp --json
  digest=$(jq .digest out)
  assay 0 fuzz --sizes small --runs 40 --backend cpu-quick --json
  json ".passed + .inconclusive == 40 and .digest == $digest"
}

# It logs the optimisation level of each of clang's runs.
test_cpu_optimises_a_part_of_each_batch_and_runs_that_on_more_inputs() {
  # shellcheck disable=SC2016
  printf '%s\n' '#!/bin/sh' 'printf "%s\n" "$@" | grep -x -e "-O." >>levels' 'exec clang "$@"' >logged-clang
  chmod +x logged-clang
  export ASSAY_CLANG=$PWD/logged-clang ASSAY_CACHE=$PWD/cache
  local flags=(--sizes small --runs 24 --backend cpu --jobs 1 --max-ops 6 --probes off --json)
  assay 0 fuzz "${flags[@]}"
  [[ $(sort -u levels | xargs) == '-O0 -O2' ]] || fail "the levels were $(xargs <levels)"
  json '.passed + .inconclusive == 24 and .input_sets > 16 * 20'
  sets=$(jq .input_sets out)
  rm levels
  assay 0 fuzz "${flags[@]}" --compiler-opt on
  [[ $(sort -u levels) == -O2 ]] || fail "the levels were $(xargs <levels)"
  # An optimised graph has 8 times the sets. How many are chosen depends on the vectors' width.
  json ".input_sets > 2 * $sets and .input_sets < 8 * $sets"
}

test_time_ends_a_campaign() {
  assay 0 fuzz --time 0.3s --json
  json '.seconds >= 0.3 and .interrupted == false'
}

test_a_terminal_shows_progress() {
  script -qec "$(printf %q "$ASSAY") fuzz --time 2s --jobs 1" /dev/null >out
  has out '0 findings'
  assay 0 fuzz --time 0.4s --jobs 1
  [[ ! -s err ]]
}

# Starts a long campaign, and sets `campaign` and `workers` once both workers run.
start_campaign() {
  "$ASSAY" fuzz --time 2m --jobs 2 --json >out 2>err &
  campaign=$!
  workers=()
  while ((${#workers[@]} < 2)); do
    sleep 0.05
    read -ra workers <"/proc/$campaign/task/$campaign/children" || kill -0 "$campaign"
  done
}

is_running() { grep -qs '^State:.[^Z]' "/proc/$1/status"; }

test_an_interrupt_ends_with_the_summary() {
  start_campaign
  kill -INT "$campaign"
  wait "$campaign" || (($? == 3)) # it may have decided no graph yet
  json '.interrupted and .findings == 0'
  for worker in "${workers[@]}"; do
    if is_running "$worker"; then fail "worker $worker is left"; fi
  done
}

test_workers_die_with_a_killed_campaign() {
  start_campaign
  kill -KILL "$campaign"
  for _ in {1..200}; do
    is_running "${workers[0]}" || is_running "${workers[1]}" || return 0
    sleep 0.05
  done
  fail 'a worker is left'
}

test_an_unwritable_folder_is_refused() {
  touch file
  refuses file fuzz --runs 1 --out file
  refuses file gen --out file/below
}

run_tests
