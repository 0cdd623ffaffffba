#!/usr/bin/env bash
# With a fault planted in the oracle, the test that its entry names fails. Without it, that passes.
source tests/support/cli.sh

CATALOGUE=$ROOT/fuzz/faults/oracle
field() { FAULTS=$CATALOGUE "$ROOT"/fuzz/faults/fault-field "$@"; }

# Usage: reports RESULT SUITE TEST [FAULT]. Runs that one test, from the root.
reports() {
  local result=$1 suite=$2 test=$3 built=$BUILD${4:+/faulty-oracle/$4} command
  case $suite in
    *.c) [[ ${4:-} ]] && command=("$built/suite") || command=("$built/${suite%.c}") ;;
    *.py) command=("$PYTHON" -B "$suite") ;;
    *) command=("$suite") ;;
  esac
  (cd "$ROOT" && BUILD=$built ONLY=$test CMOCKA_MESSAGE_OUTPUT=TAP PYTHONPATH=tests/support \
    "${command[@]}") >out 2>err || true
  grep -qE "^$result( [0-9]+)? - $test\$" out || fail "with ${4:-no fault}, $test is not '$result'"
}

test_the_suite_notices_every_fault_of_the_oracle() {
  local fault faults suite test targets=()
  local -A has_passed
  faults=$(FAULTS=$CATALOGUE "$ROOT"/fuzz/faults/plant-faults none)
  [[ $faults ]]
  for fault in $faults; do
    suite=$(field "$fault" suite)
    case $suite in
      *.c) targets+=("$BUILD/faulty-oracle/$fault/suite" "$BUILD/${suite%.c}") ;;
      *) targets+=("$BUILD/faulty-oracle/$fault/assay") ;;
    esac
  done
  MAKEFLAGS='' make -s -C "$ROOT" BUILD="$BUILD" "${targets[@]}" >out 2>err || fail 'cannot plant them'
  for fault in $faults; do
    suite=$(field "$fault" suite) test=$(field "$fault" test)
    [[ ${has_passed[$suite:$test]:-} ]] || reports ok "$suite" "$test"
    has_passed[$suite:$test]=yes
    reports 'not ok' "$suite" "$test" "$fault"
  done
}

run_tests
