#!/usr/bin/env bash
# An invalid graph or file gets exit 2 and its cause, from the engine and the reference alike.
source tests/support/cli.sh

# Usage: invalid PATTERN LINE... The last line is at fault, and the message matches the pattern.
invalid() {
  local pattern=$1 backend
  shift
  graph g.graph "$@"
  for backend in ref interp; do
    assay 2 run g.graph --backend "$backend"
    grep -Eq "^g.graph:${AT:-$#}:[0-9]+: error: .*($pattern)" err || fail "$backend: not /$pattern/ for: $*"
  done
  assay 2 check g.graph --json
  json '.cases[0].verdict == "invalid"'
}

F='f = input(f32, [2, 3], seed=1)'
I='i = input(i32, [2, 3], seed=1)'

test_missing_file() {
  for command in run check show stats; do refuses absent.graph "$command" absent.graph; done
}

test_malformed_text() {
  invalid "did you mean 'matmul'" "$F" 'y = matmull(f, f)'
  invalid f33 'x = input(f33, [2], seed=1)'
  invalid nest "$F" 'y = neg(neg(f))'
  invalid "'f'" "$F" 'f = neg(f)'
  invalid axez "$F" 'y = sum(f, axez=[0])'
}

test_malformed_npy() {
  graph source.graph 'x = arange(f32, 64)'
  assay 0 run source.graph --out .
  head -c 150 x.npy >short.npy
  echo 'not an array' >text.npy
  graph g.graph 'y = neg(x)'
  for file in short.npy text.npy absent.npy; do refuses "$file" run g.graph --input "x=$file"; done
  invalid 'input' 'x = input(f32, [3], file="x.npy")'
  invalid 'input: x ' 'y = neg(x)'
}

test_dtypes_and_literals() {
  invalid 'add.*f32.*i32' "$F" "$I" 'y = add(f, i)'
  invalid 'sqrt.*i32' "$I" 'y = sqrt(i)'
  invalid 'shl.*f32' "$F" 'y = shl(f, 1)'
  invalid 'add.*i32' "$I" 'y = add(i, 0.5)'
  invalid 'u8' 'y = const(u8, 256)'
  invalid 'bitcast' "$F" 'y = bitcast(f, i16)'
  invalid 'bitcast.*bool' 'x = const(u8, 1)' 'y = bitcast(x, bool)'
  invalid 'sum.*bool' 'x = const(bool, true, [2])' 'y = sum(x)'
  invalid 'where.*f32' "$F" 'y = where(f, f, f)'
}

test_shapes() {
  invalid 'add.*2, 3' "$F" 'g = arange(f32, 4)' 'y = add(f, g)'
  invalid 'matmul.*2, 3' "$F" 'y = matmul(f, f)'
  invalid 'reshape' "$F" 'y = reshape(f, [5])'
  invalid 'sum.*2' "$F" 'y = sum(f, axes=[2])'
  invalid 'input' 'x = input(f32, [3], values=[1, 2])'
  for op in 'max(x)' 'min(x)' 'argmax(x, 0)' 'argmin(x, 0)'; do
    invalid "${op%%(*}.*empty" 'x = arange(f32, 0)' "y = $op"
  done
}

test_assigns() {
  invalid 'assign' "$F" 'a = assign(f, 1)' 'b = assign(f, 2)'
  invalid 'assign' "$F" 'n = neg(f)' 'a = assign(n, 1)'
  AT=2 invalid 'assign.*function' 'func g(p) {' 'q = assign(p, 1)' 'return q' '}' "$F" 'y = call(g, f)'
  invalid 'assign' "$F" 'n = neg(f)' 'a = assign(f, n)' 's = sum(a)' 'g = grad(s, f)'
}

test_vars() {
  invalid 'var' 'n = var(2, 4, 5)'
  invalid 'var' 'n = var(-1, 4, 2)'
  invalid 'add' 'n = var(1, 4, 3)' 'a = arange(f32, n)' 'b = arange(f32, 3)' 'y = add(a, b)'
  invalid 'shrink' 'n = var(1, 9, 5)' 'a = arange(f32, 3)' 'y = shrink(a, [[0, n]])'
}

test_calls_and_gradients() {
  AT='[26]' invalid 'add' 'func g(p, q) {' 'r = add(p, q)' 'return r' '}' \
    'a = arange(f32, 2)'$'\n''b = arange(f32, 3)'$'\n''y = call(g, a, b)'
  invalid 'grad' "$F" 'g = grad(f, f)'
  invalid 'grad' "$I" 's = sum(i)' 'g = grad(s, i)'
}

test_random_draws() {
  invalid 'uniform' 'y = uniform(f32, [2], 1, 1, 0)'
  invalid 'randint' 'y = randint(i32, [2], 3, 3, 0)'
  invalid 'normal' 'y = normal(f32, [2], 0, -1, 0)'
  invalid 'randint.*f32' 'y = randint(f32, [2], 0, 3, 0)'
  invalid 'randint' 'y = randint(i32, [2], 0, 3.0, 0)'
  invalid 'multinomial' 'w = const(f32, 1, [2])' 'y = multinomial(w, 3, false, 0)'
}

# Each of these would take hours or terabytes if it were not refused first.
test_limits() {
  invalid 'rank|axes' 'x = const(f32, 1, [1, 1, 1, 1, 1, 1, 1, 1, 1])'
  invalid 'elements' 'x = const(f32, 1, [1000000, 1000000, 1000000])'
  invalid 'elements' 'x = input(f32, [100000, 100000], seed=1)'
  local lines=('func f0(a) {' 'b = neg(a)' 'return b' '}') depth
  for depth in {1..40}; do
    lines+=("func f$depth(a) {" "b = call(f$((depth - 1)), a)" "c = call(f$((depth - 1)), b)" 'return c' '}')
  done
  AT='[0-9]+' invalid '1,?000,?000' "${lines[@]}" "$F" 'y = call(f40, f)'
  lines=('func f0(a) {' 'b = neg(a)' 'return b' '}')
  for depth in {1..70}; do lines+=("func f$depth(a) {" "b = call(f$((depth - 1)), a)" 'return b' '}'); done
  AT='[0-9]+' invalid '64' "${lines[@]}" "$F" 'y = call(f70, f)'
}

test_what_no_binding_can_meet_is_refused_before_the_spec_sees_it() {
  graph g.graph 'n = var(0, 1, 1)' 'x = input(f32, [2], seed=1)' 'y = shrink(x, [[0, n]])' \
    'z = shrink(y, [[0, 2]])'
  refuses 'whatever the vars are' run g.graph --spec 3
}

run_tests
