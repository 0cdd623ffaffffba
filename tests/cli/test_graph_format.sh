#!/usr/bin/env bash
# The manual's examples and the hand-written corpus graphs are true.
source tests/support/cli.sh

test_the_examples_in_the_manual_pass() {
  awk '/^```/ { inside = !inside; keep = inside && $0 == "```"; count += keep; next }
       keep { print > ("example" count ".graph") }' "$ROOT/docs/graph-format.md"
  assay 0 check . --backend interp --json
  json '.cases | length == 4 and all(.verdict == "pass")'
}

test_the_error_in_the_manual_is_the_one_given() {
  graph net.graph '' '' '' 'y = sum(x, axis=0)'
  assay 2 run net.graph
  has err "$(grep '^net.graph:' "$ROOT/docs/graph-format.md")"
}

run_tests
