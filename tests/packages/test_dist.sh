#!/usr/bin/env bash
# The archive of `make dist`, unpacked elsewhere and run with no compiler on the PATH.
source tests/support/cli.sh

DOUBLE=$(realpath "$BUILD/tests/ptx/double")
ARCHIVE=$(realpath "$BUILD/assay-dist.tar.gz")

unpack() {
  mkdir 'some where' tools
  tar -C 'some where' -xzf "$ARCHIVE"
  ln -s "$(command -v dirname)" "$(command -v readlink)" tools
  TOP="$PWD/some where/assay"
  graph g.graph 'x = arange(f32, 3)' 'y = sum(x)' 'expect y = [3]'
}

test_it_brings_its_libraries() {
  unpack
  ldd "$TOP/bin/assay" >out
  has out "$TOP/bin/../lib/libopenblas"
  ! grep '=>' out | grep -vF "$TOP" | grep -Ev 'lib(c|m)\.so' || fail 'it needs a library of the host'
  env -i PATH="$PWD/tools" "$TOP/bin/assay" check g.graph >out 2>err
  has out 'pass: '
}

test_its_gpu_check_needs_no_compiler() {
  unpack
  needs_nvrtc
  env -i PATH="$PWD/tools" HOME="$PWD" LD_LIBRARY_PATH="$DOUBLE${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" \
    "$TOP/gpu-check" --cases g.graph --rungs copies --runs 2 --jobs 1 --size 32 --json >out 2>err || fail 'not clean'
  json '.hardware == false and .benchmark == null and .cases.passed == 1 and .campaign.graphs == 2'
  json '.validate.verdict == "pass" and (.probes | length == 4)'
  json '.rehearsal.jobs | length == 5 and all(.outside == 0 and .ratio > 0)'
  json '.rehearsal.jobs[3:] | all(.baseline.name == "cuBLAS" and .baseline.outside == 0)'
  json '.rehearsal.jobs[4].opt | contains("tensor")'
  json --slurpfile kept assay-out/gpu-report.json "[paths] == (\$kept[0] | [paths])"
}

run_tests
