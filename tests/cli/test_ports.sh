#!/usr/bin/env bash
# Graph-level ports under the other commands.
. tests/support/cli.sh

failing_graph() {
  graph g.graph 'x = input(i32, [4, 6], seed=1)' 'a = flip(x, [0])' 'b = maximum(a, x)' \
    'c = neg(b)' 'y = sum(c, [1])'
}

test_numpy_agrees_with_the_reference() {
  assay 0 fuzz --sizes small --backend "$(faulty_port none)" --runs 300 --json
  json '.graphs == 300 and .findings == 0 and .decided > 0'
}

test_numpy_runs_every_layer_form_and_storage_dtype() {
  assay 0 validate --backend "$(faulty_port none)" --rungs movement,reductions,fused \
    --dtypes f32,i8,f8e4m3,u4 --json
  json '.passed > 200 and all(.cases[] | select(.verdict == "unsupported"); .declared)'
  json '.table | [.attention.f32, .dequantize.u4, .matmul.f8e4m3, .conv_transpose3d.i8] | unique == ["pass"]'
}

test_a_port_of_version_1_is_sent_nothing_newer() {
  local port statement command
  port=$(faulty_port first-version)
  for statement in 'y = gelu(x)' 'y = cast(x, i8, saturate=true)' 'y = matmul(x, x, f64)' \
    'y = maxpool2d(x, [2, 2], padding=[[0, 1], [0, 0]])' 'y = pow(2, 3)' 'y = call(f, x)'; do
    graph g.graph 'x = input(f32, [1, 1, 2, 2], seed=1)' "$statement"
    [[ $statement != *call* ]] ||
      sed -i '1i func f(a) {\nb = cast(a, f8e4m3)\nc = cast(b, f32)\nreturn c\n}' g.graph
    for command in run check 'check --profile strict'; do
      # shellcheck disable=SC2086 # the command has flags
      assay 3 $command g.graph --backend "$port"
      grep -q 'has no' out err
    done
  done
  [[ ! -e requests ]]
  assay 0 fuzz --sizes small --backend "$port" --profile strict --ops cast,matmul,gelu,conv2d --runs 60 --jobs 1
  has requests "op='matmul'"
  ! grep -E "Layout|saturate|gelu|f8e|f4e|'[iu]4'|'padding': \[\[" requests || fail 'it was sent these'
}

test_a_subject_without_layouts_gets_row_major_inputs() {
  graph g.graph 'x = input(i32, [2, 2], values=[1, 2, 3, 4], strides=[1, 4], offset=3)' \
    'y = expand(x, [1, 2, 2])' 'expect y = [1, 2, 3, 4]'
  assay 0 check g.graph --backend "ref,interp,$(faulty_port first-version)"
  has requests "op='expand'"
  ! grep Layout requests || fail 'it was sent a layout'
  assay 0 gen --sizes small --count 20 --out own
  assay 0 gen --sizes small --count 20 --out both --backend "interp,$(faulty_port none)"
  ! grep -E 'strides=|offset=' own/*.graph || fail 'no subject takes these'
  grep -q 'strides=' both/*.graph
}

test_a_port_reads_layouts_from_the_storage() {
  assay 0 validate --backend "$(faulty_port expands-by-layout)" --rungs layouts \
    --dtypes bool,u8,f16,f64,f8e5m2,i4 --json
  json '.passed > 60 and all(.cases[]; .verdict == "pass")'
  json "[.cases[].name | sub(\"(-of-[0-9]+)?[.].*\"; \"\")] | unique | length ==
    $(grep -c '^layouts ' "$ROOT/fuzz/validate/ladder.txt")"
  assay 0 validate --backend tinygrad --rungs layouts --dtypes i16 --ops reshape,expand --json
  json '.passed == 4 and (.cases | length) == 4'
  refuses 'no case' validate --backend "$(faulty_port first-version)" --rungs layouts
}

test_the_gaps_of_a_layout_hold_poison() {
  graph g.graph 'x = input(f32, [2], values=[1, 2], strides=[2], offset=1)'
  assay 0 run g.graph --backend "$(faulty_port ignores-strides)"
  has out '[1.0, nan]'
}

test_a_campaign_finds_a_port_that_misreads_a_layout() {
  local argument
  for argument in strides offset; do
    assay 1 fuzz --sizes small --backend "$(faulty_port "ignores-$argument")" --runs 30 --jobs 1 --triage 0 \
      --out "$argument"
    grep -q "$argument=" "$argument"/findings/*.graph
  done
}

test_reduce_keeps_only_the_layout_that_a_failure_needs() {
  graph g.graph 'x = input(i32, [40, 3, 6], seed=1, strides=[1, 300, 50], offset=7)' \
    'b = input(i32, [6], seed=2, offset=1)' 'y = add(x, b)'
  assay 0 reduce g.graph --backend "$(faulty_port ignores-strides)" --out small.graph
  grep -qE 'input\(i32, \[2\], values=.*strides=\[[0-9]+\]\)' small.graph || fail "$(cat small.graph)"
  assay 0 reduce g.graph --backend "$(faulty_port ignores-offset)" --out small.graph
  has small.graph 'offset=1)'
  ! grep strides= small.graph || fail 'the failure does not need these'
}

test_a_script_makes_the_same_view_as_the_port() {
  sed -E '0,/ = input\(/s/^([a-z0-9]+ = input\(.*)\)$/\1, strides=[3], offset=2)/' \
    "$ROOT/oracle/ports/known/tinygrad/sinh-cancels-near-zero.graph" >g.graph
  assay 0 script g.graph --backend tinygrad --out report.py
  has report.py '.realize()[2:]'
  ! DEV=CPU CACHELEVEL=0 "$PYTHON" report.py >out 2>err || fail 'the script shows nothing wrong'
  has err AssertionError
  ! grep nan out || fail 'the script read a gap'
}

test_a_script_quotes_the_helpers_that_it_needs() {
  assay 0 script "$ROOT/oracle/ports/known/tinygrad/integer-power-goes-through-floats.graph" --backend tinygrad --out report.py
  ! DEV=CPU CACHELEVEL=0 "$PYTHON" report.py >out 2>err || fail 'the script shows nothing wrong'
  has err AssertionError
}

test_reduce_blame_and_script_work_through_a_port() {
  failing_graph
  assay 0 reduce g.graph --backend "$(faulty_port bad-pass)" --out small.graph --json
  json '.ops_after == 1'
  assay 1 blame g.graph --backend "$(faulty_port bad-pass)" --json
  json '.rule == "fold_maximum" and .firing == 3'
  has out NO_FOLD
  assay 0 check g.graph --backend "$(faulty_port bad-pass)" --disable-rule NO_FOLD
  refuses 'has no switch' run g.graph --backend "$(faulty_port bad-pass)" --disable-rule NO_SUCH
  assay 3 script g.graph --backend "$(faulty_port bad-pass)"
  has err 'writes no scripts'
}

test_a_campaign_finds_the_fault_of_a_port() {
  assay 1 fuzz --sizes small --backend "$(faulty_port truncating-floordiv)" --ops floordiv,add,neg --runs 40 --json
  json '.findings >= 1'
  grep -q floordiv assay-*/findings/*.graph
}

test_bisect_works_through_a_port() {
  failing_graph
  git init -q subject
  local step=0 fault
  for fault in none none none bad-pass bad-pass; do
    echo "$fault" >subject/fault
    git -C subject add fault
    git -C subject -c user.name=t -c user.email=t@example.org commit -q --allow-empty -m "step $((++step))"
  done
  # shellcheck disable=SC2016 # the port's shell expands it
  assay 0 bisect g.graph --repo subject --good HEAD~4 --bad HEAD --json \
    --backend "$(faulty_port '"$(cat fault)"')"
  json ".commit == \"$(git -C subject rev-parse HEAD~1)\""
}

test_tinygrad_takes_gradients_and_assigns_as_our_names_mean() {
  graph alike.graph 'x = input(f32, [3], values=[1, -2, 3])' 'a = mul(x, x)' 'b = mul(x, x)' \
    'p = mul(a, b)' 'loss = sum(p)' 'g = grad(loss, a)'
  graph old.graph 'x = input(i32, [2, 2], values=[1, 2, 3, 4])' 'before = add(x, 1)' \
    'flat = reshape(x, [4])' 'back = flip(flat, [0])' 'new = assign(flat, back)' 'c = copy(new, 1)' \
    'i = input(i32, [2], values=[0, 0])' 'y = scatter_add(c, i, 5)' 'output x, before, y'
  assay 0 run alike.graph --backend tinygrad --json
  json '.outputs[0].values == [1, 4, 9]'
  assay 0 run old.graph --backend tinygrad --json
  json '[.outputs[].values] == [[1, 2, 3, 4], [2, 3, 4, 5], [14, 13, 2, 1]]'
  graph bool.graph 'b = input(bool, [], values=[true])' 'loss = cast(b, f32)' 'g = grad(loss, b)'
  assay 3 check bool.graph --backend tinygrad
  has err 'only with respect to floats'
}

test_tinygrad_rebinds_a_symbolic_size_with_and_without_its_jit() {
  graph g.graph 'n = var(1, 8, 3)' 'm = mul(n, 2)' 'x = input(i32, [m, 3], seed=1)' 'r = reshape(x, [n, 6])' \
    'c = cast(n, i32)' 'y = xor(r, c)'
  assay 0 check g.graph --backend tinygrad
  assay 0 check g.graph --backend tinygrad --disable-rule JIT
}

test_blame_looks_inside_tinygrad() {
  assay 1 blame "$ROOT/oracle/ports/known/tinygrad/unsigned-negation-has-wrong-range.graph" --json
  json '(.rule | test("UPat.maximum")) and .rule_file == "uop/symbolic.py" and .before != .after'
  assay 1 blame "$ROOT/oracle/ports/known/tinygrad/unsigned-difference-carries.graph" --json
  json '.rule == null and .layer == "renderer"'
}

test_tinygrad_on_a_device_that_it_lacks_is_no_finding() {
  graph g.graph 'x = input(f32, [2], seed=1)' 'y = neg(x)'
  DEV=NOTHING assay 3 check g.graph --backend tinygrad
}

test_tinygrad_runs_and_its_finding_is_confirmed_by_a_script() {
  graph fine.graph 'x = input(f32, [3, 4], seed=1)' 'y = sum(x, [1])'
  assay 0 check fine.graph --backend tinygrad
  assay 0 script "$ROOT/oracle/ports/known/tinygrad/narrow-integer-widened-before-it-wraps.graph" \
    --backend tinygrad --out report.py
  ! grep -qi assay report.py || fail 'the script is not stand-alone'
  ! DEV=CPU CACHELEVEL=0 "$PYTHON" report.py >out 2>err || fail 'the script shows nothing wrong'
  has err AssertionError
}

run_tests
