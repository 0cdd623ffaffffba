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
  ! grep '=>' out | grep -vF "$TOP" | grep -Ev 'lib(c|m|gcc_s)\.so' || fail 'it needs a library of the host'
  env -i PATH="$PWD/tools" "$TOP/bin/assay" check g.graph >out 2>err
  has out 'pass: '
}

# RHEL 9 has glibc 2.34, and a libstdc++ that is too old for Z3.
test_it_starts_on_an_older_host_and_loads_z3_only_to_prove() {
  unpack
  objdump -T "$TOP/bin/assay" "$TOP"/lib/* | grep -o 'GLIBC_[0-9.]*' | sort -uV >out
  [[ $(tail -n 1 out) == GLIBC_2.34 ]] || fail 'it needs a newer glibc'
  ! ldd "$TOP/bin/assay" | grep -E 'z3|stdc\+\+' || fail 'it needs these to start'
  LD_DEBUG=libs "$TOP/bin/assay" rules --prove add_constants >out 2>err
  has out '1 proved'
  has err "calling init: $TOP/bin/../lib/libz3"
  : >"$TOP/lib/libz3.so.4"
  ASSAY=$TOP/bin/assay assay 3 rules --prove add_constants
  has err 'proofs need Z3'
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
