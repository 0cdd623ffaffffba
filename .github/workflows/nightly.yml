name: nightly

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly

jobs:
  nightly:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 350 # a hosted job is ended after six hours
    steps:
      - run: apt-get update && apt-get install --yes ca-certificates git make
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # bisection needs the history
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"

      # The corpus, the last report and the last clean commit carry over from night to night.
      - uses: actions/cache/restore@v4
        with:
          path: assay-nightly
          key: nightly-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: nightly-
      - name: Fuzz
        run: |
          good=$(cat assay-nightly/last-good 2>/dev/null || true)
          git merge-base --is-ancestor "$good" HEAD 2>/dev/null || good=
          make nightly FLAGS="--time 4h ${good:+--good $good}"
          git rev-parse HEAD >assay-nightly/last-good
      - run: cat assay-nightly/report-summary.md >>"$GITHUB_STEP_SUMMARY"
        if: always()
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: assay-nightly
          key: nightly-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report
          path: |
            assay-nightly/report.*
            assay-nightly/jobs/*/findings
