# shellcheck shell=bash
# What the command-line tests share. A test file defines functions named test_*, and ends with
# `run_tests`. Each test runs in an empty folder, and stops at the first command that fails.
# After `assay`, the command's output is in the files `out` and `err`.

ROOT=$PWD
BUILD=${BUILD:-build}
ASSAY=$(realpath "$BUILD/assay")
BUILT=${ASSAY%/*}
PYTHON=$BUILT/assay-data/venv/bin/python
export ASSAY_CACHE=${ASSAY%/*}/test-cache # leaves the user's own cache alone
export CUDA_VISIBLE_DEVICES=-1              # so that `cuda` is missing on every machine

fail() {
  printf '%s\n' "$@" '--- standard output' "$(head -c 3000 out 2>/dev/null)" \
    '--- standard error' "$(head -c 3000 err 2>/dev/null)" >&2
  exit 1
}

# Usage: assay STATUS ARGUMENT...
assay() {
  local expected=$1 status=0
  shift
  "$ASSAY" "$@" >out 2>err || status=$?
  ((status == expected)) || fail "assay $*: exit $status, expected $expected"
}

# Usage: has FILE TEXT
has() { grep -qF -- "$2" "$1" || fail "'$1' lacks: $2"; }

# Usage: json [JQ-OPTION...] FILTER. The output is one JSON object, and the filter is true of it.
json() {
  jq -es "${@:1:$#-1}" "if map(type) == [\"object\"] then .[0] | (${*: -1})
    else error(\"not one JSON object\") end" out >/dev/null || fail "not true: $*"
}

# Usage: refuses TEXT ARGUMENT... Exit 2, with the cause on standard error and as JSON.
refuses() {
  local cause=$1 command=$2
  shift 2
  assay 2 "$command" --json "$@"
  has err "$cause"
  json '.error // .cases[0].error | length > 0'
}

# Usage: graph FILE LINE...
graph() {
  local file=$1
  shift
  printf '%s\n' "$@" >"$file"
}

# Usage: use_faults A+B. From here on, `assay` runs a build with those faults planted.
use_faults() {
  mkdir -p "$BUILT/faulty"
  # Another suite may be building the same one.
  MAKEFLAGS='' flock "$BUILT/faulty/$1.lock" make -s -C "$ROOT" BUILD="$BUILD" "$BUILD/faulty/$1/assay" \
    >out 2>err || fail "cannot plant $1"
  ASSAY=$(cd "$ROOT" && realpath "$BUILD/faulty/$1/assay")
}

# Usage: faulty_port FAULT. Prints the name of a backend.
faulty_port() {
  printf 'exec:PYTHONPATH=%q exec %q -B %q %s' "$ROOT/oracle/ports" "$PYTHON" \
    "$ROOT/tests/ports/faulty_port.py" "$1"
}

# Usage: skip REASON. Ends the test, which then counts as neither passed nor failed.
skip() {
  echo "$1"
  exit 77
}

needs_nvrtc() {
  graph empty.graph 'x = arange(i32, 0)'
  "$ASSAY" run empty.graph --backend cuda-ptx >out 2>err || true
  ! grep -q 'NVRTC.* cannot be loaded' err || skip 'NVRTC is not installed'
}

run_tests() {
  local name folder status failed=0
  for name in $(compgen -A function "${ONLY:-test_}"); do
    folder=$(mktemp -d)
    (
      set -e
      cd "$folder"
      "$name"
    ) >"$folder.log" 2>&1
    status=$?
    if ((status == 0)); then
      echo "ok - $name"
    elif ((status == 77)); then
      echo "ok - $name # SKIP $(tail -n 1 "$folder.log")"
    else
      echo "not ok - $name"
      sed 's/^/# /' "$folder.log"
      failed=1
    fi
    rm -rf "$folder" "$folder.log"
  done
  return "$failed"
}
