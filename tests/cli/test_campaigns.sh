#!/usr/bin/env bash
# Campaigns that are killed, sharded, merged and starved.
source tests/support/cli.sh

FAULTS_OF_VALUE=added_constants_subtract+floor_lowered_to_not+padding_is_always_zero
CAMPAIGN=(--sizes small --seed 3 --jobs 2 --triage 0)
# A graph that was in hand at a kill is checked again, and so may be one more hit.
OUTCOME='{graphs, passed, failed, digest, decided, found: [.finding_list[] | {signature, graph}]}'

test_twenty_kills_lose_nothing() {
  use_faults $FAULTS_OF_VALUE
  assay 1 fuzz "${CAMPAIGN[@]}" --runs 6000 --out whole --json
  jq "$OUTCOME" out >expected
  local most_ms=$(($(jq '.seconds * 1000 | floor' out) / 6)) killed=0
  touch seen
  while ((killed < 20)); do
    "$ASSAY" fuzz "${CAMPAIGN[@]}" --runs 6000 --out cut >/dev/null &
    sleep "$((RANDOM % most_ms))e-3"
    kill -KILL $! || true
    # A kill may come after the last record, and the next run would then be a new campaign.
    if wait $! || (($? == 1)) || jq -e .finished cut/campaign.json >/dev/null 2>&1; then
      diff -r whole/findings cut/findings
      rm -r cut
      : >seen
      continue
    fi
    killed=$((killed + 1))
    [[ ! -e cut/campaign.json ]] || jq -e .version cut/campaign.json >/dev/null
    xargs -r ls <seen >/dev/null || fail "a finding is gone after kill $killed"
    compgen -G 'cut/findings/*.graph' >seen || true
  done
  assay 1 fuzz "${CAMPAIGN[@]}" --runs 6000 --out cut --json
  jq "$OUTCOME" out | diff - expected
  diff -r whole/findings cut/findings
}

test_resume_goes_on_from_a_finished_campaign() {
  assay 0 fuzz --runs 300 --out whole --json
  digest=$(jq .digest out)
  assay 0 fuzz --runs 100
  assay 0 fuzz --runs 300 --resume --json
  json ".resumed and .graphs == 300 and .digest == $digest"
  refuses 'cannot resume' fuzz --runs 300 --resume --seed 1
}

test_a_folder_of_version_1_resumes_and_reports() {
  cp -r "$ROOT/tests/cli/campaign-v1" old
  assay 1 report old --json
  json '.new == 1 and .graphs == 200'
  assay 1 fuzz --runs 210 --triage 0 --out old --resume --json
  json '.resumed and .graphs == 210 and .findings == 1'
  jq '.version = 99' old/campaign.json >newer && mv newer old/campaign.json
  refuses 'version' fuzz --runs 1 --out old
}

test_two_shards_are_one_run() {
  use_faults $FAULTS_OF_VALUE
  local same='{graphs, failed, decided, table, found: [.finding_list[] | {signature, graph, hits}] | sort}'
  assay 1 fuzz "${CAMPAIGN[@]}" --runs 1501 --out whole
  assay 1 report whole --json
  json '.findings >= 3'
  jq -S "$same" out >expected
  assay 1 fuzz "${CAMPAIGN[@]}" --runs 1501 --shard 1/2 --out shards/a
  assay 1 fuzz "${CAMPAIGN[@]}" --runs 1501 --shard 2/2 --out shards/b
  assay 1 report shards --json
  jq -S "$same" out | diff - expected
  assay 0 report shards --against whole --json
  json '.new == 0 and .known >= 3 and .fixed == 0'
}

test_a_lost_shard_is_missing_and_fixes_nothing() {
  cp -r "$ROOT/tests/cli/campaign-v1" earlier
  assay 0 fuzz --runs 60 --shard 0/3 --out shards/0
  assay 0 fuzz --runs 60 --shard 2/3 --out shards/2
  assay 3 report shards --against earlier --json
  json '.verdict == "incomplete" and .missing == ["shard 1/3"] and .fixed == 0'
  assay 0 fuzz --runs 60 --shard 1/3 --out shards/1
  assay 0 report shards --against earlier --json
  json '.graphs == 60 and .fixed == 1'
  truncate -s 100 shards/1/campaign.json
  assay 3 report shards
  has out shards/1/campaign.json
  refuses 'there is no campaign' report /dev/null
  refuses 'I/N' fuzz --shard 3
  refuses "'4'" fuzz --shard 4/3
}

test_a_full_disk_is_named_and_loses_nothing() {
  mkdir disk
  unshare -rm true || skip 'this user cannot mount a small disk'
  # shellcheck disable=SC2016 # the inner shell expands it
  unshare -rm sh -c 'mount -t tmpfs -o size=40k none disk && cp -r "$1" disk/old || exit
    "$0" fuzz --runs 210 --resume --out disk/old
    [ $? = 3 ] && diff -r --exclude .lock "$1" disk/old' \
    "$ASSAY" "$ROOT/tests/cli/campaign-v1" >out 2>err || fail 'not exit 3, or the folder changed'
  has err 'cannot write disk/old/campaign.json: No space left on device'
}

test_a_worker_past_its_memory_is_a_finding() {
  assay 1 fuzz --time 1m --max-findings 1 --memory 1 --triage 0 --json
  json '.finding_list[0] | .check == "crash" and (.detail | test("memory"))'
}

test_a_folder_takes_one_campaign_at_a_time() {
  "$ASSAY" fuzz --time 1m --jobs 1 >/dev/null &
  until [[ -e assay-out/campaign.json ]]; do sleep 0.05; done
  refuses 'in use by another run' fuzz --runs 1
  assay 3 report assay-out
  has out 'has not finished'
  kill $!
  wait
}

run_tests
