#!/usr/bin/env bash
# The libFuzzer target, under a campaign and on its own.
source tests/support/cli.sh

TARGET=${ASSAY%/*}/libfuzzer/graph
# Mutation is not repeatable, so these campaigns keep to ground where they find nothing by luck.
CAMPAIGN=(fuzz --engine libfuzzer --ops 'add,neg,mul' --dtypes i32 --timeout 2m --json)
WRONG=('y = arange(i32, 2)' 'expect y = [0, 2]')

test_a_campaign_grows_its_corpus() {
  assay 0 "${CAMPAIGN[@]}" --runs 300 --jobs 2
  json '.graphs == 300 and .passed > 250 and .findings == 0'
  (($(find assay-out/corpus -type f | wc -l) > 64))
}

test_a_finding_is_kept_and_the_campaign_goes_on() {
  mkdir -p assay-out/corpus
  graph assay-out/corpus/wrong.graph "${WRONG[@]}"
  assay 1 "${CAMPAIGN[@]}" --runs 80 --jobs 1
  json '.graphs == 80 and [.finding_list[].check] == ["expect"]'
  assay 1 check assay-out/findings
}

test_the_seeds_and_cases_pass_under_the_sanitizers() {
  "$TARGET" "$ROOT"/corpus/graph/*.graph "$ROOT"/regress/cases/*/*.graph >out 2>err || fail 'it aborted'
}

test_alone_it_aborts_on_a_finding() {
  graph wrong.graph "${WRONG[@]}"
  if "$TARGET" wrong.graph >out 2>err; then fail 'it passed'; fi
  has err 'expect:ref:wrong integer'
  graph stored.graph '# finding of an earlier campaign' '# option fuel=3' "${WRONG[@]}"
  if "$TARGET" stored.graph >out 2>err; then fail 'it passed'; fi
  has err 'with --fuel 3'
}

test_a_missing_target_says_how_to_build_it() {
  cp "$ASSAY" .
  ASSAY=./assay assay 3 fuzz --engine libfuzzer
  has err 'make libfuzzer'
}

run_tests
