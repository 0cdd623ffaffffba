#!/usr/bin/env bash
# The wheel of `make wheel`, in a new virtual environment that is never activated.
source tests/support/cli.sh
source tests/support/pip.sh

WHEEL=$(echo "$BUILT"/assay_oracle-*.whl)
TOP=$(mktemp -d)
trap 'rm -rf "$TOP"' EXIT
use_new_environment "$TOP/with space"
"$PYTHON" -m pip install --quiet "$WHEEL" || exit
PACKAGE=$("$PYTHON" -c 'import assay; print(assay.__path__[0])')

test_it_suits_any_python_and_needs_two_packages() {
  [[ $WHEEL == *-py3-none-manylinux*.whl ]]
  "$PYTHON" -m pip show assay-oracle >out
  grep -Eqx 'Requires: ml.dtypes, numpy' out
  has out "Version: $("$PYTHON" -m assay --version | cut -d ' ' -f 2)"
  test -f "$PACKAGE/py.typed" -a -f "$PACKAGE/../assay_port/py.typed"
}

test_the_package_and_the_command_work() { installation_works; }

test_it_brings_its_libraries_and_their_licences() {
  "$ROOT"/fuzz/cli/install/linked-libraries "$PACKAGE"/{bin/assay,libassay.so.0,assay-data/plugins/*} >out
  ! grep -vF assay_oracle.libs out | grep -Ev '/lib(z|gcc_s|stdc\+\+)\.so' || fail "it needs the host's"
  local library name
  for library in "$PACKAGE"/../assay_oracle.libs/* libtcc; do
    name=${library##*/} name=${name%%-*}
    compgen -G "$PACKAGE/licences/${name/openblasp/openblas}[.-]*txt" >/dev/null || fail "no licence for $name"
  done
  has "$PACKAGE/licences/LGPL-3" 'LESSER GENERAL PUBLIC LICENSE'
}

test_a_campaign_needs_no_compiler_and_no_header() {
  unshare --map-root-user --mount true || skip 'there are no mount namespaces here'
  # shellcheck disable=SC2016 # the inner shell expands these
  unshare --map-root-user --mount sh -ec '
    for folder in /usr/include /usr/lib/gcc /usr/lib/*/tcc; do mount -t tmpfs none "$folder"; done
    export PATH=/nowhere
    "$1" fuzz --runs 300 --sizes small --backend cpu-quick,cuda-emu --out both >&2
    "$1" doctor >&2
    "$1" fuzz --time 3s --json' sh "$ASSAY" >out 2>err || fail 'it needs something that is hidden'
  json '.passed > 0 and .findings == 0'
  has err 'the wheel has no clang'
}

test_the_command_that_doctor_gives_installs_a_subject() {
  assay 3 fuzz --backend tinygrad --runs 1
  has err "-m pip install 'assay-oracle[tinygrad]'"
  assay 0 doctor --json
  json '.tools[] | select(.name == "libfuzzer") | .reason | test("the wheel has no")'
  jq -r '.backends[] | select(.name == "tinygrad") | .remedy' out | sh
  graph g.graph 'x = input(f32, [3, 4], seed=1)' 'y = sum(x, [1])'
  assay 0 check g.graph --backend tinygrad,opencl
  "$PYTHON" -m assay check g.graph --backend tinygrad --json >out
  json '.passed == 1'
}

test_the_port_of_the_manual_runs_on_the_installed_helper() {
  # shellcheck disable=SC2016 # backquotes of Markdown
  awk '/^## Writing source/ { here = 1 } /^```$/ && copying { exit } copying; here && /^```python$/ { copying = 1 }' \
    "$ROOT/docs/writing-a-port.md" >port.py
  local port=(--backend "exec:'$PYTHON' port.py")
  graph right.graph 'x = input(i32, [5], seed=1)' 'n = neg(x)' 'y = add(n, 3)'
  assay 0 check right.graph "${port[@]}"
  graph wrong.graph 'x = input(i32, [2], values=[-7, 7])' 'y = floormod(x, 4)'
  assay 0 script wrong.graph "${port[@]}" --out report.py
  ! "$PYTHON" report.py >out 2>err || fail 'the script shows nothing wrong'
  has err AssertionError
}

run_tests
