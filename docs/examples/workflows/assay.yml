# Copy this to .github/workflows/ of a compiler that has a port, and change the three settings.
name: assay

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: assay

env:
  BACKEND: tinygrad
  # What `make wheel` built: a file in this repository, or its address.
  WHEEL: ${{ vars.ASSAY_WHEEL }}
  TIME: 4h

jobs:
  nightly:
    runs-on: ubuntu-24.04
    timeout-minutes: 270
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # bisection needs the history
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$WHEEL" --editable .

      # The causes that have been seen, and the commit of the last night, carry over.
      - uses: actions/cache/restore@v4
        with:
          path: assay-nightly
          key: assay-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: assay-
      - name: Fuzz
        run: |
          flags=(--backend "$BACKEND" --time "$TIME")
          [[ ! -d assay-known ]] || flags+=(--known assay-known)
          last=$(cat assay-nightly/last-commit 2>/dev/null || true)
          if [[ $last != "$GITHUB_SHA" ]] && git merge-base --is-ancestor "$last" HEAD 2>/dev/null; then
            flags+=(--good "$last")
          fi
          status=0
          assay nightly "${flags[@]}" || status=$?
          echo "$GITHUB_SHA" >assay-nightly/last-commit
          cat assay-nightly/report-summary.md >>"$GITHUB_STEP_SUMMARY"
          exit "$status"
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: assay-nightly
          key: assay-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: assay-report
          path: |
            assay-nightly/report*
            assay-nightly/jobs/*/findings
