name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # the release test installs an earlier commit
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - name: Fetch EmoDB for the tests on real speech
        run: |
          make .venv/installed-dev
          .venv/bin/timbrel init "$RUNNER_TEMP/corpora"
          cd "$RUNNER_TEMP/corpora"
          PATH="$GITHUB_WORKSPACE/.venv/bin:$PATH" timbrel fetch emodb
          mv data emodb
      - run: TIMBREL_TEST_CORPORA="$RUNNER_TEMP/corpora" bash .ci/run
