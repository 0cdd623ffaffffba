# shellcheck shell=bash
# For the tests of what pip installs. It follows cli.sh.

unset PYTHONPATH ASSAY_PYTHON ASSAY_DATA

# Usage: use_new_environment FOLDER. From here on, `assay` and $PYTHON are that environment's.
use_new_environment() {
  python3 -m venv "$1"
  # shellcheck disable=SC2034 # cli.sh reads it
  ASSAY=$1/bin/assay PYTHON=$1/bin/python
}

installation_works() {
  "$PYTHON" - <<'END'
import assay, numpy as np, sys
x = np.linspace(1, 2, 1024, dtype="f4").reshape(32, 32)
square = "x = input(f32, [32, 32])\ny = matmul(x, x)\n"
assay.assert_correct(lambda x: x @ x, square, x)
assert assay.judge(x @ x * np.float32(1.001), square, x).verdict == "fail"
assert "ml_dtypes" not in sys.modules, "it takes most of a second to import"
END
  assay 0 fuzz --time 5s --json
  json '.passed > 0'
  assay 0 doctor
  has out 'ok       cases'
}
