#!/usr/bin/env bash
# The installed tree, moved elsewhere and used in an empty folder by a user who is not root.
source tests/support/cli.sh

as_user() {
  if ((EUID == 0)); then set -- setpriv --reuid 65534 --regid 65534 --clear-groups "$@"; fi
  env -u ASSAY_CACHE HOME="$PWD" "$@" >out 2>err || fail "failed: $*"
}

test_the_package_works_wherever_it_is_unpacked() {
  local version top="$PWD/un packed/usr"
  version=$("$ASSAY" --version)
  (cd "$ROOT" && fuzz/cli/install/build-package "$BUILD" "${version#assay }") >out 2>err || fail 'no package'
  local package=("$BUILT/assay_${version#assay }_"*.deb)
  dpkg-deb --field "${package[0]}" Depends | grep -q openblas
  dpkg-deb --extract "${package[0]}" 'un packed'
  [[ -z $(find "$top" -xtype l -o -lname '/*') ]] || fail 'a link leaves the tree'
  chmod 755 .
  mkdir -m 777 empty
  cd empty || exit
  PATH=$top/bin:$PATH

  for engine in builtin libfuzzer afl; do
    as_user assay fuzz --engine "$engine" --runs 20 --jobs 1 --out "$engine" --json
    json '.passed > 0'
  done
  as_user assay fuzz --engine libfuzzer --target parse --runs 20 --jobs 1
  as_user assay check "$top/lib/assay/assay-data/cases" --backend cpu-quick
  as_user assay validate --backend cpu-quick
  as_user assay nightly --time 3s --backend cpu-quick --engine builtin
  as_user assay doctor
  has out 'ok       opencl'

  ln -s "$top" ../prefix
  read -ra flags < <(PKG_CONFIG_PATH=../prefix/lib/pkgconfig pkg-config --cflags --libs assay)
  local examples=$top/share/doc/assay/docs/examples
  for example in bindings kernel perceptron; do cc "$examples/$example.c" "${flags[@]}" -o example; done
  ! ldd example | grep libassay || fail 'a program of the static library now needs the shared one'
  read -ra flags < <(PKG_CONFIG_PATH=$PWD/../prefix/lib/pkgconfig pkg-config --cflags --libs assay-oracle)
  for example in "$examples"/*.c; do
    cc "$example" "${flags[@]}" -lm -o example
    as_user ./example
  done
  ldd example | grep -q 'libassay.so.0 => .*/prefix/'

  MANWIDTH=100 man --warnings --local-file "$top/share/man/man1/assay.1.gz" >out 2>err
  has out '--slurm=N'
  [[ ! -s err ]] || fail 'the man page has warnings'
}

test_completion_offers_commands_and_flags() {
  # shellcheck source=fuzz/cli/install/completion.sh
  source "$ROOT/fuzz/cli/install/completion.sh"
  COMP_WORDS=("$ASSAY" nig) COMP_CWORD=1 && _assay
  [[ ${COMPREPLY[*]} == nightly ]]
  COMP_WORDS=("$ASSAY" nightly --sl) COMP_CWORD=2 && _assay
  [[ ${COMPREPLY[*]} == --slurm ]]
}

run_tests
