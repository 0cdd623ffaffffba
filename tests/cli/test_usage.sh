#!/usr/bin/env bash
# What every subcommand has in common: help, flags, backends and exit codes.
source tests/support/cli.sh

mapfile -t COMMANDS < <("$ASSAY" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p')

test_help() {
  assay 0 --help
  mv out overview
  for command in "${COMMANDS[@]}"; do
    has overview "  $command "
    assay 0 "$command" --help
    has out "Usage: assay $command"
    has out --json
    ! grep -F '(null)' out || fail "the help of $command prints a null pointer"
  done
}

test_no_command() {
  assay 2
  has err 'Usage: assay COMMAND'
  refuses "did you mean 'check'" chekc
}

test_misspelt_flags() {
  for command in "${COMMANDS[@]}"; do
    refuses "unknown option '--jsno'" "$command" --jsno
  done
  refuses "did you mean '--backend'" run --backen interp g.graph
  refuses "unknown option '-x'" run -x g.graph
  refuses '--backend needs a value' run g.graph --backend
  refuses '--help takes no value' run --help=me
}

test_bad_values() {
  graph g.graph 'x = arange(i32, 3)' 'y = add(x, 1)'
  refuses "'sloppy' is neither strict nor fast" run g.graph --math sloppy
  refuses "--spec: '5' is not a whole number from 0 to 4" check g.graph --spec 5
  refuses "--threads: '0'" run g.graph --threads 0
  refuses "--fuel: '-1'" run g.graph --fuel -1
  refuses "unknown decomposition 'tan'" run g.graph --decompose sin,tan
  refuses no_such_rule run g.graph --disable-rule no_such_rule
  refuses no_such_rule check g.graph --disable-rule no_such_rule
  refuses no_such_rule fuzz --runs 3 --disable-rule no_such_rule
  refuses defualt run g.graph --opt defualt
  refuses missing.profile check g.graph --profile missing.profile
  refuses "'10x' is not a duration" fuzz --time 10x
  refuses "--runs: '1e3'" fuzz --runs 1e3
  refuses "did you mean 'matmul'" gen --ops add,matmull
  refuses "unknown name 'f8'" fuzz --dtypes f8
  refuses '--min-ops 9 is more than --max-ops 3' gen --min-ops 9 --max-ops 3
  refuses "unknown engine 'random'" fuzz --engine random
  refuses "unknown target 'graphs'" fuzz --target graphs
}

test_number_of_files() {
  refuses 'missing FILE' run
  refuses 'missing PATH' check
  refuses "unexpected argument 'b.graph'" stats a.graph b.graph
}

test_unknown_backend() {
  graph g.graph 'x = arange(i32, 3)'
  refuses "unknown backend 'gpu'" run g.graph --backend gpu
  refuses "unknown backend 'gpu'" check g.graph --backend interp,gpu
  refuses 'takes one backend' run g.graph --backend interp,ref
  refuses 'has no kernels' stats g.graph --backend ref
}

test_unavailable_backend_is_never_a_pass() {
  graph g.graph 'x = arange(i32, 3)'
  export ASSAY_PYTHON=/bin/false ASSAY_GGML_PORT=none
  for backend in cuda ggml onnxruntime tinygrad plugin:./none.so exec:false; do
    assay 3 check g.graph --backend "interp,$backend" --json
    has err "$backend"
    json '.error'
  done
  assay 3 fuzz --runs 1 --backend cuda
}

test_a_full_disk_is_an_error() {
  graph g.graph 'x = arange(i32, 3)'
  status=0
  "$ASSAY" run g.graph >/dev/full 2>err || status=$?
  ((status == 3))
  has err 'cannot write'
}

run_tests
