#!/usr/bin/env bash
# `pip install` of the source: the sdist, unpacked and made a Git repository.
source tests/support/cli.sh
source tests/support/pip.sh

TOOLS=$BUILT/wheel-tools/bin
unset BUILD MAKEFLAGS

unpack_sdist() {
  local here=$PWD
  (cd "$ROOT" && "$TOOLS/hatchling" build --target sdist --directory "$here") >out 2>err
  mkdir source
  tar -C source --strip-components 1 -xzf assay_oracle-*.tar.gz
  test ! -e source/build
  use_new_environment "$PWD/environment"
}

test_pip_builds_it_from_a_repository() {
  unpack_sdist
  git -C source init -q
  git -C source add .
  git -C source -c user.name=test -c user.email=test@example.org commit -q -m source
  # Optimising would take three times as long, and the other tests run optimised code.
  CFLAGS=-O0 "$PYTHON" -m pip install "git+file://$PWD/source" >out 2>err || fail 'pip failed'
  rm -rf source
  installation_works
}

test_a_missing_package_stops_pip_with_the_command_that_installs_it() {
  unpack_sdist
  mkdir tools
  graph tools/dpkg-query '#!/bin/sh' 'case "$*" in *libz3-dev) exit 1 ;; *) echo installed ;; esac'
  chmod +x tools/dpkg-query
  ! PATH=$PWD/tools:$PATH "$PYTHON" -m pip install ./source >out 2>err || fail 'pip went on'
  has err 'sudo apt-get install libz3-dev'
  test ! -e source/build
}

run_tests
