#!/usr/bin/env bash
# --slurm, against a one-node Slurm that each test starts on loopback with keys and ports of its own.
source tests/support/cli.sh

PATH=$PATH:/usr/sbin

free_port() { "$PYTHON" -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'; }

start_slurm() {
  local top=$PWD/slurm user
  user=$(id -un)
  mkdir -p slurm/{state,spool}
  export SLURM_CONF=$top/slurm.conf
  cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$(free_port)
SlurmdPort=$(free_port)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$user
SlurmdUser=$user
AuthInfo=socket=$top/munge
StateSaveLocation=$top/state
SlurmdSpoolDir=$top/spool
SlurmctldPidFile=$top/controller.pid
SlurmdPidFile=$top/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes=localhost Default=YES State=UP
CONF
  trap 'kill $(jobs -p); wait' EXIT
  (umask 077 && head -c 128 /dev/urandom >slurm/key)
  munged --foreground --force --key-file "$top/key" --socket "$top/munge" --pid-file "$top/munge.pid" \
    --seed-file "$top/seed" 2>slurm/munge.log &
  await test -S slurm/munge
  slurmctld -D >slurm/controller.log 2>&1 &
  slurmd -D -N localhost >slurm/node.log 2>&1 &
  await prints idle sinfo --noheader --format %T
}

prints() { [[ $("${@:2}" 2>/dev/null) == "$1" ]]; }

await() {
  for _ in {1..300}; do
    if "$@"; then return; fi
    sleep 0.2
  done
  fail "never true: $*" "$(tail slurm/*.log)"
}

test_an_array_is_one_run_and_a_cancelled_task_is_missing() {
  use_faults floor_lowered_to_not
  start_slurm
  local folder="it's \$(touch gone) %j" same='{graphs, failed, found: [.finding_list[] | {signature, graph}] | sort}'
  assay 1 fuzz --sizes small --runs 900 --triage 0 --out whole
  assay 1 report whole --json
  jq "$same" out >expected
  assay 1 fuzz --sizes small --runs 900 --triage 0 --jobs 1 --slurm 3 --out "$folder" --json
  json '.campaigns == 3 and .missing == []'
  jq "$same" out | diff - expected
  [[ -s $folder/report.html && ! -e gone ]]

  # The node has room for two tasks, so the third has not begun.
  mkdir cases
  graph cases/one.graph 'y = arange(i32, 3)'
  "$ASSAY" nightly --sizes small --time 4s --backend interp --engine builtin --ops add --cases cases --jobs 1 --slurm 3 \
    --json >out 2>err &
  local night=$! status=0
  await test -e assay-nightly/shard-1.log
  scancel --state PENDING --partition main
  wait "$night" || status=$?
  ((status == 3)) || fail "exit $status"
  json '.campaigns == 2 and .missing == ["assay-nightly/shard-2"]'

  SBATCH_PARTITION=none assay 3 fuzz --runs 1 --slurm 1
  has err 'Slurm did not take the job'
}

run_tests
