#!/usr/bin/env bash
# The pages of report and validate, in Chromium.
source tests/support/cli.sh

HOSTILE=$'<img src=x onerror="document.title=1">&amp;\'"]]>\x01$0'

# Usage: browse PAGE [WIDTH]. What the browser then shows is JSON in `out`.
browse() { "$PYTHON" "$ROOT/tests/report/browse.py" "$@" >out 2>err || fail 'the browser failed'; }

test_a_report_shows_the_verdict_the_cause_and_the_work() {
  use_faults added_constants_subtract
  assay 1 fuzz --sizes small --runs 3000 --ops add,neg --dtypes i32 --out "$HOSTILE"
  assay 1 report "$HOSTILE" --out page.html
  xmllint --xpath 'string(//failure)' page.xml >failure
  has failure '<img src=x'
  browse page.html 400
  json '(.verdict | startswith("1 new finding")) and .title == "Assay report" and .images == 0 and
    .requests == 0 and .errors == [] and (.overflows | not) and .boxes >= 2 and .plots == 4 and .passed_cells > 0'
  json '.blocks | (.graph | test("add")) and (.detail | test("outside")) and .before != .after and
    (.command | test("<img src=x"))'
}

test_a_validation_shows_its_table_and_a_ports_words_as_text() {
  assay 1 validate --backend "$(faulty_port rounds-down) # $HOSTILE" --rungs ops --ops round --dtypes f32 \
    --out result
  xmllint --noout result/*.xml
  browse result/*.html
  json '.images == 0 and .requests == 0 and .errors == [] and .failed_cells == 1 and .boxes >= 2 and
    (.text | test("<img src=x"))'
}

run_tests
