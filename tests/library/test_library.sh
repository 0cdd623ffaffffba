#!/usr/bin/env bash
# The shared library: what it exports and imports, and how it treats its host.
source tests/support/cli.sh

LIBRARY=$BUILT/libassay.so.0

# Usage: host MODE BACKEND. It has to print what it does with no settings of its own.
host() {
  local program=$BUILT/tests/library/host
  [[ -e $2.plain ]] || LD_LIBRARY_PATH=$BUILT:$DRIVER "$program" plain "$2" >"$2.plain"
  grep -q '^pass' "$2.plain" || fail 'the kernel did not pass'
  LD_LIBRARY_PATH=${FOLDER:-$BUILT}:$DRIVER timeout 300 "$program" "$@" >out 2>err || fail "host $*"
  cmp "$2.plain" out
}
DRIVER=$BUILT/tests/ptx/double${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

test_it_exports_what_the_headers_declare_and_nothing_else() {
  grep -hv '^//' "$ROOT"/{engine,oracle}/include/assay/*.h | grep -o '\bassay_[a-z_]*(' |
    sed 's/($/@@ASSAY_0/' | sort -u >declared
  has declared assay_judge
  nm --dynamic --defined-only --just-symbols "$LIBRARY" | grep -vx ASSAY_0 | sort | diff declared -
}

test_it_has_a_soname_and_needs_neither_z3_nor_the_hosts_blas() {
  readelf --dynamic "$LIBRARY" >out
  has out 'soname: [libassay.so.0]'
  ! ldd "$LIBRARY" | grep -E 'z3|blas|fortran|stdc\+\+' || fail 'it needs these'
}

test_it_imports_nothing_that_forks_exits_or_changes_the_process() {
  nm --dynamic --undefined-only --just-symbols "$LIBRARY" | cut -d @ -f 1 >imports
  has imports posix_spawnp
  local ends='v?fork|clone|system|popen|exec.*|_?exit|_Exit|quick_exit|abort|__assert_fail|raise|kill'
  local changes='sigaction|signal|setlocale|(un)?setenv|putenv|chdir|umask|setrlimit|prctl|pthread_create'
  ! grep -Ex "$ends|$changes|.*blas.*|Z3.*" imports || fail 'it imports these'
}

test_the_hosts_settings_change_no_result_and_are_kept() {
  localedef --inputfile de_DE --charmap ISO-8859-1 ./de_DE
  for mode in comma flush upward traps; do
    for backend in interp cpu-quick; do LOCPATH=$PWD host "$mode" "$backend"; done
  done
}

test_threads_get_the_results_of_one() {
  for backend in cpu-quick cpu cuda-emu; do ASSAY_CACHE=$(mktemp -d -p .) host threads "$backend"; done
}

test_threads_take_turns_in_libtcc_and_openblas() {
  FOLDER=$BUILT/tests/library/broken host threads cpu-quick
}

test_it_finds_a_gpu_without_forking() {
  needs_nvrtc
  CUDA_VISIBLE_DEVICES=0 host flush cuda
}

test_a_bug_is_a_status_and_the_library_goes_on() {
  local how message
  while read -r how message; do
    BREAK=$how FOLDER=$BUILT/tests/library/broken host broken cpu-quick
    has err "broken invariant: $message"
  done <<'END'
check planted in the library
assert strcmp(how, "assert") != 0
exit a library gave up, with exit status 1
abort a library gave up
END
}

run_tests
