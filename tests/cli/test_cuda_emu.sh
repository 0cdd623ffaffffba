#!/usr/bin/env bash
# CUDA code generation, run on `cuda-emu`. None of this needs a GPU or a toolkit.
source tests/support/cli.sh

WITNESSES=$ROOT/fuzz/faults/witnesses

# Usage: product FILE DTYPE M K N
product() {
  graph "$1" "a = input($2, [$3, $4], seed=1)" "b = input($2, [$4, $5], seed=2)" 'c = matmul(a, b)'
}

source_of() { assay 0 show --backend cuda-emu --format source "$@"; }
lacks() { ! grep -qF -- "$2" "$1" || fail "'$1' has: $2"; }

# Usage: right FILE FLAG... The graph passes on the emulator and on the interpreter.
right() {
  assay 0 check --backend cuda-emu,interp --json "$@"
  json '[.cases[].verdict] | unique == ["pass"]'
}

test_stored_cases_pass() {
  local opt
  for opt in none default random; do
    assay 0 check --json "$ROOT/regress/cases" --backend cuda-emu --opt "$opt" --spec 1
    json '[.cases[].verdict] | unique == ["pass"]'
  done
}

test_a_campaign_is_clean() {
  assay 0 fuzz --sizes small --backend cuda-emu --opt random --runs 300 --json
  json '.passed + .inconclusive == 300 and .passed >= 285'
  assay 0 fuzz --sizes small --backend cuda-emu --opt random --tensor-cores on --runs 100 --json \
    --dtypes f16,bf16 --ops matmul,conv2d,permute
  json '.passed + .inconclusive == 100 and .passed >= 85'
}

test_a_large_matmul_is_tiled() {
  product big.graph f32 4096 4096 4096
  source_of big.graph
  has out 'KERNEL(256)'
  has out 'LOAD_GLOBAL(f32x4'
  has out 'LOAD_SHARED(f32x4'
}

test_tiles_cover_ragged_matrices() {
  local dtype
  for dtype in f32 f64 i8 bf16; do
    product g.graph "$dtype" 33 21 18
    source_of g.graph
    has out STORE_SHARED
    right g.graph
  done
}

test_tiles_cover_symbolic_matrices() {
  graph g.graph 'n = var(1, 40, 19)' 'a = input(f16, [n, n], seed=1)' 'c = matmul(a, a)'
  source_of g.graph
  has out STORE_SHARED
  right g.graph
  right g.graph --tensor-cores on --var n=33
}

test_a_long_row_is_reduced_by_shuffles_and_then_shared_memory() {
  local dtype
  for dtype in f32 i64 f16; do
    graph g.graph "x = input($dtype, [3, 4100], seed=1)" 'y = sum(x, [1])' 'z = max(x, [1])'
    source_of g.graph
    has out __shfl_xor_sync
    has out '__syncthreads()'
    right g.graph
  done
}

test_vectors_are_wide_only_where_alignment_is_proved() {
  graph g.graph 'x = input(f16, [64], seed=1)' 'y = neg(x)'
  source_of g.graph
  has out 'LOAD_GLOBAL(u16x8'
  graph g.graph 'x = input(f32, [66], seed=1)' 'v = shrink(x, [[2, 66]])' 'y = neg(v)'
  source_of g.graph
  has out 'LOAD_GLOBAL(f32x2'
  lacks out 'LOAD_GLOBAL(f32x4'
  has out 'STORE_GLOBAL(f32x4'
  right g.graph
}

test_a_grid_that_may_fold_runs_right_when_it_is_small() {
  graph g.graph 'n = var(0, 1000000000, 3)' 'x = input(i32, [n, n], seed=1)' 'y = flip(x, [0])'
  source_of g.graph
  has out blockIdx.y
  right g.graph
  right g.graph --var n=0
}

test_tensor_cores_are_used_only_when_asked_for_and_allowed() {
  product g.graph bf16 40 48 24
  source_of g.graph
  lacks out 'MMA(bf16'
  source_of g.graph --tensor-cores on
  has out 'MMA(bf16'
  right g.graph --tensor-cores on
  refuses 'tensor-cores on' run g.graph --backend cuda-emu --opt tensor:0:1
  refuses 'lacks the freedom' check g.graph --backend cuda-emu --tensor-cores on --profile strict
  refuses 'neither on nor off' run g.graph --tensor-cores yes
  graph chip.profile 'assay-profile 1' 'freedoms +tensor-cores'
  right g.graph --tensor-cores on --profile chip.profile
}

test_a_padded_term_does_not_multiply_an_infinity() {
  graph g.graph 'a = const(f16, inf, [2, 3])' 'x = input(f16, [2, 3], values=[1, 1, 1, 1, 1, 1])' \
    'p = add(a, x)' 'b = input(f16, [3, 2], values=[1, -1, 1, -1, 1, -1])' 'c = matmul(p, b)' \
    'output c' 'expect c = [inf, -inf, inf, -inf]'
  right g.graph --tensor-cores on --opt tensor:0:1
}

test_random_lists_draw_the_gpu_actions() {
  local seed action
  product g.graph f16 6 8 4
  for seed in $(seq 60); do
    assay 0 stats g.graph --backend cuda-emu --tensor-cores on --opt random --opt-seed "$seed" --json
    jq -r .opt out >>lists
  done
  for action in local group shuffle tile tensor vector; do has lists "$action:"; done
}

test_a_tile_leaves_out_the_rows_of_other_threads() {
  assay 0 check "$ROOT/regress/cases/found/tile-under-a-symbolic-thread-axis.graph" --backend interp \
    --opt thread:0:0,pad:1:3,local:1:3,pad:2:2,tile:2:2
  has out 'pass: '
}

test_illegal_actions_say_why() {
  product g.graph f32 8 64 8
  refuses 'no warps' run g.graph --backend cpu-quick --opt shuffle:2:4
  refuses '2, 4, 8, 16 or 32' run g.graph --backend cuda-emu --opt shuffle:2:64
  refuses 'no work group' run g.graph --backend cuda-emu --opt tile:2:4
  refuses 'shared among threads' run g.graph --backend cuda-emu --opt group:2:2,tile:2:4
  refuses 'nothing may follow' run g.graph --backend cuda-emu --opt local:0:2,tile:2:4,upcast:1:2
  refuses 'products of f16' run g.graph --backend cuda-emu --tensor-cores on --opt tensor:0:1
}

# Usage: caught FAULT TEXT. The emulator reports it, where the interpreter sees nothing.
caught() {
  use_faults "$1"
  assay 1 check "$WITNESSES/$1.graph"
  has out "$2"
  assay 0 check "$WITNESSES/$1.graph" --backend interp
}

test_a_missing_barrier_is_caught() {
  caught barrier_left_out 'of shared memory'
  assay 1 fuzz --sizes small --backend cuda-emu --opt random --runs 30
  caught tile_refilled_too_soon 'shared memory'
}

test_a_wrong_grid_bound_is_caught() {
  caught grid_one_block_too_long 'out of bounds'
  caught grid_one_block_too_short 'never written'
}

test_a_wrong_fragment_layout_is_caught() {
  caught fragment_columns_exchanged 'value on cuda-emu'
  assay 1 fuzz --sizes small --backend cuda-emu --opt random --tensor-cores on --runs 30 --dtypes f16 --ops matmul
}

test_blame_judges_every_stage_of_a_gpu_kernel() {
  use_faults grid_one_block_too_short
  product g.graph f16 40 20 24
  local opt
  for opt in tensor:0:1,local:0:3,tile:2:1 vector:1:4,local:1:2,tile:2:4 shuffle:2:4,group:2:5; do
    assay 1 blame g.graph --backend cuda-emu --tensor-cores on --opt "$opt" --json
    json '.stage == "render" and .unjudged == null'
  done
}

test_a_misaligned_vector_is_caught() { caught alignment_assumed misaligned; }

run_tests
