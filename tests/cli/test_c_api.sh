#!/usr/bin/env bash
# The public headers, and the examples of docs/c-api.md.
source tests/support/cli.sh

EXAMPLES=$(realpath "$BUILD/docs/examples")

example() { "$EXAMPLES/$1" >out 2>err || fail "the example $1 failed"; }

test_each_header_stands_alone_in_c_and_cpp() {
  cp -r "$ROOT/engine/include/assay" "$ROOT/oracle/include/assay" .
  for header in assay/*.h; do
    echo "#include \"$header\"" >user.c
    clang -I. -std=c99 -Wall -Wextra -Wpedantic -Werror -fsyntax-only user.c
    clang -I. -x c++ -std=c++11 -Wall -Wextra -Wpedantic -Werror -fsyntax-only user.c
  done
}

test_cpp_sees_the_names_that_the_library_defines() {
  grep -hv '^//' "$ROOT"/engine/include/assay/*.h | grep -o '\bassay_[a-z_]*(' | tr -d '(' |
    LC_ALL=C sort -u >declared
  {
    echo '#include "assay/assay.h"'
    sed 's/.*/auto use_& = &;/' declared
  } >user.cc
  clang -I "$ROOT/engine/include" -c user.cc
  nm -u user.o | grep -o '\bassay_.*' | LC_ALL=C sort | diff declared -
  nm --defined-only "$(dirname "$ASSAY")/libassay.a" | sed -n 's/.* T \(assay_.*\)/\1/p' |
    LC_ALL=C sort | diff declared -
  while read -r name; do has "$ROOT/docs/c-api.md" "$name"; done <declared
}

test_the_manual_shows_the_first_example_as_it_is() {
  # shellcheck disable=SC2016 # backquotes of Markdown
  awk '/^```$/ && copying { exit } copying; /^```c$/ { copying = 1 }' "$ROOT/docs/c-api.md" |
    diff - "$ROOT/docs/examples/bindings.c"
}

test_a_graph_runs_with_several_bindings() {
  example bindings
  diff out - <<<$'n = 1, 4 flops: 5\nn = 2, 8 flops: 5 25\nn = 3, 12 flops: 5 25 61'
}

test_a_kernel_is_written_by_hand() {
  example kernel
  has out 'dot = 62, in 8*n flops'
}

test_a_kernel_in_c_is_probed() {
  example oracle
  has out 'the first operand keeps 11 bits: tf32'
  grep -o '\bassay_[a-z_]*(' "$ROOT/oracle/include/assay/oracle.h" | tr -d '(' |
    while read -r name; do has "$ROOT/docs/c-api.md" "$name"; done
}

test_a_perceptron_learns() {
  example perceptron
  awk 'NR == 1 { first = $4 } NR > 1 && $4 > last { rose = 1 } { last = $4 }
    END { exit rose || NR != 5 || first < 0.1 || last > 0.001 }' out || fail "the loss did not fall"
}

run_tests
