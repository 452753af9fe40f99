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

env:
  # The tests build several environments, and with PyPI's CUDA build of PyTorch they outgrow a runner's disk.
  PIP_FIND_LINKS: https://download.pytorch.org/whl/cpu/torch/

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

  versions:
    name: ${{ matrix.target }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - {target: test-lowest, python: "3.11"}
          - {target: test-newest, python: "3.14"}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: make ${{ matrix.target }}
