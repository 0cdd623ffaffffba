#!/usr/bin/env bash
# Every past finding and every seed passes, on each backend and at each spec level.
source tests/support/cli.sh

replay() {
  assay 0 check --json "$ROOT/regress/cases" "$ROOT/corpus/graph" "$@"
  json '.passed >= 33 and .passed == (.cases | length) and .decided > 0'
}

test_every_backend() { replay --backend ref,interp,cpu-quick,cpu; }

test_lower_spec_levels() {
  for level in 0 1 2 3; do replay --backend interp --spec "$level"; done
}

run_tests
