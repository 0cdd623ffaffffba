#!/usr/bin/env bash
# The scripts that judge the project can themselves fail.
source tests/support/cli.sh

# Usage: includes STATUS FILE HEADER
includes() {
  local status=0
  rm -rf tree
  mkdir -p "tree/${2%/*}"
  echo "#include $3" >"tree/$2"
  "$ROOT/scripts/check-includes" tree >out 2>err || status=$?
  ((status == $1)) || fail "$2 including $3: exit $status"
}

test_includes_point_one_way() {
  includes 0 fuzz/cli/a.c '"oracle/checks/check.h"'
  includes 1 engine/uop/a.c '"oracle/checks/check.h"'
  includes 1 engine/uop/a.c '<oracle/checks/check.h>'
  includes 1 engine/uop/a.c '"engine/../oracle/checks/check.h"'
  includes 1 oracle/checks/a.h '"fuzz/generate/generate.h"'
  includes 1 regress/a.c '"fuzz/generate/generate.h"'
  includes 0 oracle/reference/a.c '"engine/graph/tensor.h"'
  includes 1 oracle/reference/a.c '"engine/graph/build.h"'
  includes 1 oracle/reference/a.c '"engine/graph/ops_more.h"'
  includes 1 oracle/reference/a.c '"oracle/checks/check.h"'
}

test_a_silent_or_dying_test_program_fails() {
  printf '#!/bin/sh\necho "ok - a"\n' >good
  printf '#!/bin/sh\necho "ok - a"\nexit 9\n' >dying
  printf '#!/bin/sh\n' >silent
  chmod +x good dying silent
  "$ROOT/scripts/run-tests" ./good ./good ./good >out
  has out '3 passed, 0 failed'
  if "$ROOT/scripts/run-tests" ./good ./dying ./silent >out; then fail 'it passed'; fi
  has out '2 passed, 2 failed'
}

test_a_fault_must_match_exactly_once() {
  echo 'a & b; twice twice' >file.c
  printf 'fault %s\nfile file.c\nfind %s\nput %s\n' fits 'a & b' '&a * b' stale absent x vague twice x >test.faults
  export FAULTS=.
  "$ROOT/scripts/plant-faults" copy fits
  has copy/file.c '&a * b; twice twice'
  for fault in stale vague; do
    if "$ROOT/scripts/plant-faults" copy "$fault" 2>err; then fail "$fault was planted"; fi
    has err 'exactly once'
  done
}

run_tests
