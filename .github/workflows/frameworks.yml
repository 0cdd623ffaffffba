name: frameworks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  frameworks:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 30
    steps:
      - run: apt-get update && apt-get install --yes ca-certificates git make
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: make test-frameworks WERROR=1
