#!/usr/bin/env bash
# assay nightly, doctor and minimise.
source tests/support/cli.sh

BRIEF=(--sizes small --time 1s --backend cpu-quick --engine builtin --seed 1)
ENOUGH=(--sizes small --time 3s --backend cpu-quick --engine builtin --seed 1 --cases cases --max-ops 4)

write_cases() {
  mkdir cases
  graph cases/floor.graph 'x = input(f32, [4], values=[0.5, -1.5, 2, 7])' 'y = floor(x)'
}

test_a_finding_is_new_then_known_then_fixed() {
  write_cases
  local right=$ASSAY night=("${ENOUGH[@]}" --ops 'add,neg' --json)
  use_faults floor_lowered_to_not
  assay 1 nightly "${night[@]}"
  json '.new == 1 and (.finding_list[0] | .ops == 1 and .stage != null and (.graph | test("floor")))'
  PATH=${ASSAY%/*}:$PATH sh -c "$(jq -r '.finding_list[0].command' out)" >repeated && fail 'it does not repeat'
  has repeated FAIL
  # Only last night's finding can show the fault now.
  graph cases/floor.graph 'y = arange(i32, 3)'
  assay 0 nightly "${night[@]}"
  json '.new == 0 and .known == 1'
  ASSAY=$right
  assay 0 nightly "${night[@]}"
  json '.findings == 0 and .fixed == 1 and .graphs >= 100 and .replayed >= 2'
  has assay-nightly/report.html 'Fixed'
  xmllint --noout assay-nightly/report.xml
}

test_a_new_finding_is_bisected() {
  write_cases
  local right=$ASSAY
  use_faults floor_lowered_to_not
  git init -q repo
  commit() {
    ln -sf "$1" repo/program
    git -C repo add .
    git -C repo -c user.name=test -c user.email=test@example.org commit -q --allow-empty -m "$2"
  }
  commit "$right" first
  commit "$right" harmless
  commit "$ASSAY" culprit
  commit "$ASSAY" last
  assay 1 nightly "${ENOUGH[@]}" --ops add --repo repo --good HEAD~3 --build true --program program --json
  json '.finding_list[0].commit | endswith(" culprit")'
  has assay-nightly/report.html culprit
  refuses no_such_commit nightly --repo repo --good no_such_commit
}

test_an_expected_failure_that_passes_is_flagged() {
  write_cases
  mkdir known
  graph known/mended.graph '# avoid floor' 'x = input(f32, [4], seed=1)' 'y = floor(x)'
  assay 0 nightly "${ENOUGH[@]}" --known known --json
  json '.now_passing[0] | test("mended")'
}

test_a_night_that_ran_or_decided_little_fails() {
  write_cases
  assay 3 nightly "${BRIEF[@]}" --time 1ms --cases cases --out idle
  has out 'almost nothing ran'
  assay 3 nightly "${BRIEF[@]}" --backend cuda
  assay 0 nightly "${ENOUGH[@]}"
  jq '.decided = (.elements / 3 | floor)' assay-nightly/jobs/cpu-quick/campaign.json >edited
  mv edited assay-nightly/jobs/cpu-quick/campaign.json
  assay 3 report assay-nightly
  has out 'decided share has collapsed'
}

test_a_lost_night_of_two_is_missing() {
  write_cases
  assay 0 nightly "${ENOUGH[@]}" --shard 1/2 --out nights/1
  assay 3 report nights
  has out 'Missing: shard 0/2'
}

# Every process of the night inherits the mark.
marked_processes() { grep -lsxz "MARK=$PWD" /proc/[0-9]*/environ || true; }

test_a_killed_night_leaves_no_process_and_goes_on() {
  write_cases
  local night=(nightly --sizes small --time 6s --backend 'interp,cpu-quick' --engine builtin --cases cases --seed 1)
  MARK=$PWD "$ASSAY" "${night[@]}" >/dev/null 2>&1 &
  until [[ -e assay-nightly/jobs/cpu-quick/campaign.json ]]; do sleep 0.05; done
  [[ $(marked_processes | wc -l) -ge 2 ]]
  kill -KILL $!
  for _ in {1..200}; do [[ -n $(marked_processes) ]] && sleep 0.05; done
  [[ -z $(marked_processes) ]] || fail 'a process is left'
  cp assay-nightly/jobs/interp/campaign.json first
  assay 0 "${night[@]}" --json
  has err 'going on'
  json '.campaigns == 2'
  cmp first assay-nightly/jobs/interp/campaign.json
}

test_one_fault_in_rendering_is_one_finding_on_two_backends() {
  use_faults maximum_drops_nan
  mkdir cases
  graph cases/nan.graph 'x = input(f32, [2], values=[nan, 0])' 'y = max(x)'
  for backend in cpu-quick cuda-emu; do
    assay 1 fuzz --backend "$backend" --replay cases --runs 1 --ops neg --out "night/$backend"
  done
  assay 1 report night --json
  json '.findings == 1 and .finding_list[0].backends == ["cpu-quick", "cuda-emu"]'
  has night/report.html '<td>cpu-quick, cuda-emu<'
}

test_minimise_drops_copies_and_keeps_named_files() {
  mkdir corpus other
  graph corpus/mine.graph 'x = input(f32, [4], seed=1)' 'y = neg(x)'
  local copy
  copy=corpus/$(sha1sum <corpus/mine.graph | cut -c 1-40)
  cp corpus/mine.graph "$copy"
  graph other/a 'x = input(i32, [4, 4], seed=1)' 'y = matmul(x, x)'
  cp other/a other/b
  assay 0 minimise corpus other --json
  json '.before == 2 and .after == 2'
  [[ -e corpus/mine.graph && ! -e $copy && -e other/a ]]
  grep -qr matmul corpus
}

test_minimise_can_ignore_findings() {
  mkdir corpus
  graph corpus/0123456789abcdef 'x = input(f32, [1], values=[1])' 'y = neg(x)' 'expect y = [2]'
  graph corpus/0123456789abcdee 'x = input(f32, [1], values=[1])' 'y = neg(x)' 'expect y = [3]'
  assay 1 minimise corpus --json
  json '.failing == 2 and .after == 2'
  assay 0 minimise corpus --ignore-findings --json
  json '.failing == 0 and .after >= 1'
}

test_doctor_says_what_works_and_how_to_get_the_rest() {
  ASSAY_PYTHON=/bin/false assay 0 doctor --json
  json '.backends | (.[] | select(.name == "cpu-quick") | .works) and
    (.[] | select(.name == "tinygrad") | .works == false and (.remedy | test("pip install")))'
  ASSAY_DATA=/nowhere assay 3 doctor
  has out 'missing  cases'
}

run_tests
