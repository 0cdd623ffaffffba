#!/usr/bin/env bash
# assay reduce, with planted faults and with test commands.
source tests/support/cli.sh

long_graph() {
  graph long.graph 'func scale(a, unused) {' 'b = mul(a, 3)' 'c = neg(unused)' 'return b, c' '}' \
    'n = var(1, 8, 6)' 'x = input(i16, [n, 5, 2], seed=1)' 'w = input(f32, [7, 7], seed=2)' \
    'm = matmul(w, w)' 's, t = call(scale, x, m)' 'p = permute(s, [2, 0, 1])' 'a = add(p, 11)' \
    'b = add(a, 29)' 'r = sum(b, axes=[1])' 'e = exp(t)' 'output r, e'
}

test_a_wrong_rule_comes_down_to_its_two_ops() {
  use_faults added_constants_subtract
  long_graph
  assay 1 check long.graph --backend cpu-quick --json
  signature=$(jq '.cases[0].failures[0].signature' out)
  assay 0 reduce long.graph --backend cpu-quick --threads 2 --out small.graph --json
  json ".ops_before == 10 and .ops_after == 2 and .finished and .signature == $signature"
  has small.graph 'input(i32, [], values=[0])'
  if grep -qE 'func|var\(|threads' small.graph; then fail "$(<small.graph)"; fi
  assay 1 check small.graph --json
  json ".cases[0].failures[0].signature == $signature"
  assay 0 reduce small.graph --out again.graph
  cmp small.graph again.graph
}

test_it_does_not_drift_to_another_failure() {
  use_faults added_constants_subtract+mulacc_estimated_as_one_flop
  graph two.graph 'x = input(i32, [4], seed=1)' 'a = add(x, 1)' 'b = add(a, 2)' 'f = cast(b, f32)' \
    'y = mulacc(f, f, f)'
  assay 0 reduce two.graph --out small.graph --json
  json '.signature | startswith("estimate:")'
  has small.graph mulacc
}

test_a_list_of_optimisations_shrinks_and_moves_with_its_kernel() {
  use_faults padding_is_always_zero
  graph padded.graph 'x = input(f32, [6, 7], seed=1)' 'a = abs(x)' 'c = contiguous(a)' \
    'b = sub(c, 9)' 'y = max(b, axes=[1])'
  assay 0 reduce padded.graph --opt 'upcast:0:2/upcast:0:3,pad:1:4,unroll:1:4' --out small.graph --json
  json '.ops_after == 1'
  grep -qxE '# option opt=pad:[01]:2' small.graph || fail "$(<small.graph)"
}

test_a_failure_at_another_binding_becomes_plain() {
  use_faults loop_range_short
  graph sized.graph 'n = var(1, 5, 2)' 'i = arange(i32, n)' 'y = lt(i, 4)'
  assay 1 check sized.graph --spec 1 --json
  json '.cases[0].failures[0].check == "rebinding"'
  assay 0 reduce sized.graph --spec 1 --out small.graph --json
  json '.signature | startswith("value:")'
}

test_a_command_sees_only_valid_graphs() {
  long_graph
  cat >'my test' <<EOF
#!/bin/sh
"$ASSAY" run --backend ref "\$2" >/dev/null || cp "\$2" invalid.graph
grep -q "\$1" "\$2"
EOF
  chmod +x 'my test'
  assay 0 reduce long.graph --test "'./my test' permute" --out 'a b;c.graph' --json
  json '.ops_after == 1 and .runs > 10'
  has 'a b;c.graph' permute
  [[ ! -e invalid.graph ]]
}

# Usage: shrinks_to TEXT MOST-ELEMENTS STATEMENT... While the graph holds TEXT, it counts as failing.
shrinks_to() {
  local text=$1 most=$2
  shift 2
  graph large.graph "$@"
  assay 0 reduce large.graph --test "grep -qE '$text'" --out small.graph
  local elements
  elements=$(sed -n 's/.*input([a-z0-9]*, \[\([^]]*\)\].*/1,\1/p' small.graph |
    awk -F ', *' '{ n = 1; for (i = 2; i <= NF; i++) if ($i != "") n *= $i; sum += n } END { print sum + 0 }')
  ((elements <= most)) || fail "$elements elements are left:" "$(<small.graph)"
}

test_an_attention_loses_its_heads_keys_mask_and_options() {
  local inputs=('q = input(bf16, [2, 6, 6, 6], seed=1)' 'k = input(bf16, [2, 3, 6, 6], seed=2)'
    'v = input(bf16, [2, 3, 6, 6], seed=3)' 'm = input(bool, [6, 6], seed=4)')
  shrinks_to 'attention.*causal' 1 "${inputs[@]}" 'y = attention(q, k, v, m, true, 0.3, 7.5)'
  grep -qE 'attention\([qkv], [qkv], [qkv], causal=true\)' small.graph || fail "$(<small.graph)"
  graph g.graph "${inputs[@]//bf16/f16}" 'y = attention(q, k, v, causal=true, softcap=7.5)'
  assay 0 reduce g.graph --backend "$(faulty_port never-causal)" --out small.graph
  has small.graph 'input(f32, [2, 1]'
  has small.graph 'attention(k, k, k, causal=true)'
}

test_blocks_groups_and_windows_shrink_with_their_operands() {
  shrinks_to 'block=' 3 'x = input(f16, [6, 64], seed=1)' 's = input(f8e8m0, [6, 4], seed=2)' \
    'z = input(u4, [6, 4], seed=3)' 'y = quantize(x, s, z, u4, axis=1, block=16)'
  ! grep -E 'u4|f8e8m0' small.graph || fail 'a storage dtype is left'
  shrinks_to 'conv_transpose.*groups' 4 'x = input(f32, [2, 12, 5, 4, 5], seed=1)' \
    'w = input(f32, [12, 3, 3, 2, 3], seed=2)' \
    'y = conv_transpose3d(x, w, [2, 3, 2], [[1, 0], [0, 1], [1, 1]], [1, 1, 2], 4, [1, 2, 0])'
  has small.graph conv_transpose1d
  shrinks_to 'conv.*groups' 4 'x = input(f32, [2, 12, 9], seed=1)' 'w = input(f32, [8, 3, 3], seed=2)' \
    'y = conv1d(x, w, groups=4)'
  shrinks_to avgpool 1 'x = input(f32, [2, 3, 9, 8, 7], seed=1)' \
    'y = avgpool3d(x, [5, 4, 3], [2, 3, 1], [[0, 3], [2, 1], [1, 1]])'
  has small.graph 'avgpool1d(x, [1])'
}

test_slices_and_resizes_lose_their_axes() {
  local x='x = input(f8e5m2, [7, 9, 5], seed=1)'
  shrinks_to 'steps=.*-' 1 "$x" 'y = slice(x, [[1, 7], [2, 9], [0, 4]], [2, -3, 1])'
  has small.graph 'steps=[-1]'
  shrinks_to 'dynamic_slice' 2 "$x" 'i = input(i16, [3], values=[1, 2, 3])' 'y = dynamic_slice(x, i, [4, 6, 2])'
  has small.graph ', [1])'
  shrinks_to 'mode=' 1 "${x/f8e5m2/f16}" 'y = resize(x, [7, 20, 3], cubic, align_corners)'
  has small.graph 'mode=linear)'
}

test_only_the_dtypes_of_the_subject_are_offered() {
  graph g.graph 'x = input(f8e4m3, [4, 5], seed=1)' 'y = flip(x, [1])'
  assay 0 reduce g.graph --backend "$(faulty_port no-f32-and-flips-nothing)" --out small.graph
  has small.graph 'input(f16, [2]'
}

test_a_graph_that_does_not_fail_is_refused() {
  long_graph
  refuses 'does not fail' reduce long.graph --out small.graph
  refuses 'does not fail' reduce long.graph --test false --out small.graph
  refuses 'missing --out' reduce long.graph --test true
  assay 3 reduce long.graph --test ./no-such-test --out small.graph
  has err 'cannot run the test'
  graph bad.graph 'x = input(f32, [2], seed=1)' 'y = shl(x, 1)'
  refuses bad.graph:2 reduce bad.graph --out small.graph
  [[ ! -e small.graph ]]
}

test_a_flaky_failure_needs_repeats() {
  long_graph
  # shellcheck disable=SC2016
  local every_third='echo >>count; [ $(($(wc -l <count) % 3)) = 0 ] && grep -q matmul'
  refuses 'fails only sometimes, in 1 of 5 runs' reduce long.graph --test "$every_third" --out small.graph
  assay 0 reduce long.graph --test "$every_third" --repeat 3 --out small.graph --json
  json '.flaky and .ops_after == 1'
}

test_an_interrupt_keeps_the_best_so_far() {
  long_graph
  # The twelfth run signals the reducer, which is its parent.
  # shellcheck disable=SC2016
  assay 0 reduce long.graph --out small.graph --json \
    --test 'echo >>count; [ $(wc -l <count) != 12 ] || kill -INT $PPID; grep -q "exp("'
  json '.finished == false and .runs == 12'
  has small.graph 'exp('
  assay 0 check small.graph
}

run_tests
