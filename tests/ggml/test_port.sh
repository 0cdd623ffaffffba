#!/usr/bin/env bash
# The ggml port, on the CPU backend of the ggml under $GGML.
source tests/support/cli.sh
unset ASSAY_GGML_DEVICE

# Usage: ladder_case NAME TOKENS. Writes that graph of `validate` as NAME.graph.
ladder_case() {
  sed -n "/^fused $1:/{s/^[^:]*: //; s/[\$]T/f32/; s/\[9,/[$2,/; s/; /\n/g; p}" \
    "$ROOT/fuzz/validate/ladder.txt" >"$1.graph"
}

test_block_products_reach_the_quantised_kernels() {
  local format tokens
  grep -v '^freedoms' "$ROOT/oracle/ports/ggml.profile" >exact.profile
  for format in q8_0 q4_0 q4_k; do
    for tokens in 1 9; do
      ladder_case "product-by-$format" "$tokens"
      assay 0 check "product-by-$format.graph" --backend ggml
      assay 0 check "product-by-$format.graph" --backend ggml --disable-rule repacking,threads
    done
    # A product of the decoded weights would pass without the freedom.
    assay 1 check "product-by-$format.graph" --backend ggml --profile exact.profile
  done
}

test_a_product_with_other_minima_is_caught() {
  ladder_case product-by-q4_k 9
  cp product-by-q4_k.graph other.graph
  sed -i 's/seed=3, low=0, high=64/seed=3, low=0, high=60/' other.graph
  assay 0 run product-by-q4_k.graph --backend ggml --out right
  assay 0 judge product-by-q4_k.graph --got y=right/y.npy --profile "$ROOT/oracle/ports/ggml.profile"
  assay 1 judge other.graph --got y=right/y.npy --profile "$ROOT/oracle/ports/ggml.profile"
}

test_gelu_needs_its_table() {
  graph g.graph 'x = input(f32, [500], seed=1, low=-12, high=12)' 'y = gelu(x, approximate=true)'
  assay 0 check g.graph --backend ggml --resolution 100%
  assay 1 check g.graph --backend ggml --profile strict
}

test_a_campaign_finds_nothing_but_the_known_bugs() {
  assay 0 fuzz --backend ggml --known ggml --sizes small --runs 1500 --jobs 1 --json
  json '.passed > 1000'
}

test_each_known_bug_shows_in_a_program_of_its_own() {
  local case status
  for case in "$ROOT"/oracle/ports/known/ggml/*.graph; do
    assay 0 script "$case" --out bug.c
    cc bug.c -I"$GGML/include" -L"$GGML/lib" -Wl,-rpath,"$GGML/lib" -lggml -lggml-base -lm -o bug
    status=0
    ./bug >out 2>err || status=$?
    ((status == 1)) || fail "$case: exit $status"
    has out 'and should be'
    # NumPy agrees with the value that the program expects.
    assay 0 check "$case" --backend "exec:$PYTHON -B $ROOT/oracle/ports/numpy_port.py"
  done
}

test_a_device_is_named_and_may_refuse() {
  graph g.graph 'x = input(f32, [3], seed=1)' 'y = neg(x)'
  ASSAY_GGML_DEVICE=abacus assay 3 check g.graph --backend ggml
  has err "this ggml's devices are:"
  ASSAY_GGML_DEVICE=BLAS assay 3 check g.graph --backend ggml
  has err 'BLAS refuses NEG of f32'
  graph g.graph 'a = input(f32, [40, 64], seed=1)' 'b = input(f32, [64, 33], seed=2)' 'y = matmul(a, b)'
  ASSAY_GGML_DEVICE=BLAS assay 0 check g.graph --backend ggml
}

run_tests
