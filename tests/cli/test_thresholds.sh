#!/usr/bin/env bash
# Reducing, blaming and scripting failures that need size.
source tests/support/cli.sh

sized_port() {
  printf 'exec:PYTHONPATH=%q exec %q -B %q %s' "$ROOT/oracle/ports" "$PYTHON" \
    "$ROOT/tests/ports/sized_port.py" "$*"
}

# Usage: thresholds_are TEXT...
thresholds_are() {
  # shellcheck disable=SC2016
  json --arg texts "$(printf '%s\n' "$@")" '[.thresholds[].text] | join("\n") == $texts'
}

long_rows() {
  graph g.graph 'x = input(f32, [3, 50257], seed=1)' 'b = input(f32, [50257], seed=2)' 's = add(x, b)' \
    'e = exp(s)' 'y = neg(e)'
}

test_the_threshold_is_found_although_whole_tiles_pass() {
  long_rows
  assay 0 reduce g.graph --backend "$(sized_port)" --out small.graph --json
  json '.finished and .runs < 150 and .ops_after == 1'
  json '.thresholds | length == 1 and (.[0] | .fails_from == 32769 and .below == 32768 and
    .verdict_below == "pass" and .axis == 0 and .name == "elements")'
  has small.graph '# fails from 32,769 elements; 32,768 passes'
  has small.graph '[32769], seed='
  assay 1 check small.graph --backend "$(sized_port)"
}

test_a_neighbour_that_did_not_pass_is_not_said_to() {
  long_rows
  assay 0 reduce g.graph --backend "$(sized_port declines)" --out small.graph --json
  thresholds_are 'fails from 32,769 elements; 32,768 is unsupported'
  assay 0 reduce g.graph --backend "$(sized_port)" --resolution 0.0000001% --out small.graph
  has out 'fails from 32,769 elements; 32,768 is inconclusive'
}

test_a_probe_failure_is_reduced_and_scripted() {
  graph g.graph 'a = input(f32, [5, 6000], seed=1)' 'b = input(f32, [6000, 3], seed=2)' 'y = matmul(a, b)'
  assay 0 check g.graph --backend "$(sized_port)" --probes off
  assay 0 reduce g.graph --backend "$(sized_port)" --probes on --out small.graph --json
  json '.signature | startswith("probe:")'
  thresholds_are 'fails from K = 4,096; 4,095 passes'
  assay 0 script small.graph --backend "$(sized_port)" --out report.py
  ! "$PYTHON" report.py >out 2>err || fail 'the script shows nothing wrong'
  has err AssertionError
}

test_a_probe_failure_is_blamed() {
  use_faults split_sum_stored_as_bf16
  graph g.graph 'x = input(f32, [9000], seed=1)' 'y = sum(x)'
  assay 1 blame g.graph --backend cpu-quick --probes on --json
  json '(.signature | startswith("probe:")) and .stage == "schedule"'
}

test_a_small_probe_failure_gets_the_inputs_of_its_probe() {
  graph g.graph 'a = input(f32, [2, 8], values=[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1])' \
    'b = input(f32, [8], values=[0, 0, 0, 0, 0, 0, 0, 0])' 'y = matmul(a, b)'
  use_faults unrolled_terms_overlap
  assay 1 check g.graph --opt unroll:1:4 --probes on --json
  json '.cases[0].failures[0].check == "probe"'
  assay 0 reduce g.graph --opt unroll:1:4 --probes on --out small.graph --json
  json '(.signature | startswith("value:")) and .thresholds == []'
  ! grep probes small.graph || fail 'the probes are not needed'
}

test_tied_sizes_move_together_and_are_named() {
  use_faults channel_kept_in_8_bits+many_scores_stored_as_bf16+gather_index_kept_in_16_bits
  graph g.graph 'x = input(f32, [1, 300, 4], seed=1)' 'w = input(f32, [300, 300, 2], seed=2)' 'y = conv1d(x, w)'
  assay 0 reduce g.graph --backend cpu-quick --out small.graph --json
  thresholds_are 'fails from 257 channels; 256 passes'
  graph g.graph 'q = input(f32, [2, 4], seed=1)' 'k = input(f32, [3000, 4], seed=2)' \
    'v = input(f32, [3000, 4], seed=3)' 'y = attention(q, k, v, scale=100)'
  assay 0 reduce g.graph --backend cpu-quick --out small.graph --json
  thresholds_are 'fails from 2,048 keys; 2,047 passes'
  graph g.graph 'x = input(i8, [50257], seed=1)' 'i = input(i32, [8], seed=2, low=0, high=50257)' 'y = gather(x, i, 0)'
  assay 0 reduce g.graph --backend cpu-quick --out small.graph --json
  thresholds_are 'fails from 32,769 elements; 32,768 passes'
}

test_a_heuristic_keeps_its_own_threshold_and_a_list_its_multiples() {
  use_faults only_8_warps_are_combined+block_row_kept_in_12_bits
  graph g.graph 'x = input(i32, [2, 3001], seed=1)' 'y = sum(x, [1])'
  assay 0 reduce g.graph --backend cuda-emu --out small.graph --json
  json '.thresholds[0] | .fails_from == 993 and .below == 992'
  ! grep 'opt=' small.graph || fail 'the choices of the heuristic were pinned'
  graph g.graph 'x = input(i32, [10000], seed=1)' 'y = neg(x)'
  assay 0 reduce g.graph --backend cuda-emu --opt local:0:2 --out small.graph --json
  thresholds_are 'fails from 8,194 elements; 8,192 passes'
}

test_padding_and_vars_are_bisected_too() {
  graph g.graph 'x = input(i32, [3], seed=1)' 'y = pad(x, [[0, 4997]], 7)'
  assay 0 reduce g.graph --out small.graph --json --test "grep -qE 'pad.*, [3-9][0-9]{3}]]'"
  thresholds_are 'fails from 3,001 elements of y; 3,000 does not'
  graph g.graph 'n = var(1, 100000, 9000)' 'x = input(i32, [n], seed=1)' 'y = neg(x)'
  assay 0 reduce g.graph --out small.graph --json --test "grep -qzE 'var.*, [6-9][0-9]{3}\).*\[n]'"
  thresholds_are 'fails from n = 6,000; 5,999 does not'
}

test_a_command_gets_a_threshold_but_no_verdict() {
  graph g.graph "x = input(i8, [2, 900], values=[$(seq -s , 1800 | sed -E 's/[0-9]*([0-9])/\1/g')])" 'y = flip(x, [1])'
  assay 0 reduce g.graph --out small.graph --json --test "grep -qE 'i[0-9]+, \[2, [6-9][0-9][0-9]\]'"
  thresholds_are 'fails from 600 columns; 599 does not'
  json '.thresholds[0].verdict_below == null'
  has small.graph '[2, 600], seed='
}

test_a_large_variant_is_blamed_although_the_interpreter_calls_it_otherwise() {
  use_faults thread_skips_its_first_step
  graph g.graph 'x = const(i32, 1, [4, 32768])' 'y = max(x, [1])'
  assay 1 blame g.graph --backend cpu --threads 2 --json
  json '(.signature | startswith("memory:")) and .stage == "optimise" and (.graph | contains("seed="))'
}

test_a_heavy_graph_is_blamed_in_reduced_form() {
  use_faults split_sum_drops_its_tail
  graph g.graph 'a = input(i32, [40, 4100], seed=1)' 'b = input(i32, [4100, 40], seed=2)' 'y = matmul(a, b)'
  assay 1 blame g.graph --backend cpu-quick --json
  json '.stage == "schedule" and (.graph | contains("[1, 4100]"))'
}

test_a_campaign_and_its_report_give_the_threshold() {
  use_faults split_sum_drops_its_tail
  assay 1 fuzz --sizes large --ops sum --dtypes i32 --opt none --runs 30 --triage 1 --jobs 1 --json
  local text
  text=$(jq -er 'first(.finding_list[].thresholds[] | select(.fails_from == 4097)).text' out) || fail 'no threshold'
  grep -qxF "# $text" assay-out/findings/* || fail 'no finding has it'
  assay 1 report assay-out --out page
  has out "$text"
  has page/report.html "$text"
}

run_tests
