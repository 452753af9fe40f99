PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)
export MLFLOW_DISABLE_TELEMETRY := true
export DVC_NO_ANALYTICS := 1
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
TESTS ?= -n auto --maxprocesses 4 --dist loadfile -m "not slow"
VENV := .venv
CONSTRAINTS := constraints.txt
EVERYTHING := .[dev,encoders,onnx,cluster,postgres,s3]
PIP = $(VENV)/bin/python -m pip
INSTALL = $(PIP) install --quiet --disable-pip-version-check --constraint $(CONSTRAINTS)

.PHONY: repro ui lint test test-slow test-faults test-gpu test-lowest test-newest test-apart
.PHONY: benchmark template venv cpu-torch

repro: .venv/installed ## Run the pipeline
	@test -e .git || git init --quiet
	.venv/bin/dvc repro

ui: .venv/installed ## Compare runs in the MLflow UI
	.venv/bin/timbrel ui

lint: .venv/installed-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

test: lint ## Everything that needs no service
	OMP_NUM_THREADS=1 .venv/bin/pytest $(TESTS)

test-slow: .venv/installed-dev ## Services, a cluster, faults, a browser and the installed wheel
	OMP_NUM_THREADS=1 .venv/bin/pytest -n 2 --dist loadfile -m slow

test-faults: .venv/installed-dev ## Kill the pipeline at every seeded point
	TIMBREL_FAULT_POINTS=all .venv/bin/pytest tests/system/test_faults.py

test-gpu: .venv/installed-dev ## Every trainer and front end on CUDA against the CPU, then the GPU's speed
	TIMBREL_DEVICE=cuda .venv/bin/pytest tests/gpu
	.venv/bin/python benchmarks/dense_speed.py --gpu
	TIMBREL_DEVICE=cuda .venv/bin/python benchmarks/encoder_speed.py --generated

test-lowest: ## The tests on the lowest version of each library that pyproject.toml admits
	@mkdir -p .venv
	grep -o '"[a-z][^"]*>=[^",]*' pyproject.toml | sed 's/"//; s/\[.*\]//; s/>=/==/' > .venv/lowest.txt
	@$(MAKE) --no-print-directory test-apart VENV=.venv/lowest CONSTRAINTS=.venv/lowest.txt

test-newest: PYTHON = python3.14
test-newest: ## The tests on the newest Python that every library admits
	@$(MAKE) --no-print-directory test-apart VENV=.venv/newest PYTHON="$(PYTHON)"

test-apart:
	$(PYTHON) -m venv $(VENV)
	@$(MAKE) --no-print-directory cpu-torch
	$(INSTALL) --editable '$(EVERYTHING)'
	MAKEFLAGS= OMP_NUM_THREADS=1 $(VENV)/bin/python -m pytest $(TESTS)

benchmark: .venv/installed-dev ## CORPORA is a folder that holds emodb, emotale and cremad
	.venv/bin/python benchmarks/speed.py "$(CORPORA)"

template: .venv/installed ## Write this checkout's dvc.yaml, params.yaml and workflow from the package's template
	.venv/bin/python -c 'import pathlib, timbrel.project.template as t; t.write_template(pathlib.Path())'

# A virtual environment holds its own path, so a moved project gets a new one.
venv:
	@test "$$(cat .venv/home 2>/dev/null)" = "$$(pwd)" || { \
	  $(PYTHON) -c 'import sys; v = sys.version_info[:2]; sys.exit(0 if (3, 11) <= v <= (3, 14) else "Timbrel needs Python 3.11 to 3.14, not %d.%d. Run: make PYTHON=python3.11" % v)' && \
	  $(PYTHON) -m venv --clear .venv && pwd > .venv/home; }

.venv/home: venv ;

# PyPI's PyTorch for Linux brings gigabytes of CUDA. A pip that is told where to find wheels is left to them.
cpu-torch:
	@test -z "$(TORCH_INDEX)" || test "$$(uname)" != Linux || command -v nvidia-smi > /dev/null || \
	  $(PIP) config list | grep -E 'find-links|no-index' > /dev/null || \
	  $(INSTALL) --no-deps --retries 0 --timeout 15 --index-url "$(TORCH_INDEX)" torch 2> /dev/null || \
	  echo "PyTorch's small CPU build is not to be had from $(TORCH_INDEX), so pip takes the usual one."

.venv/installed: .venv/home pyproject.toml constraints.txt
	@echo "Installing Timbrel into .venv. The first time takes a few minutes."
	@$(MAKE) --no-print-directory cpu-torch
	@$(INSTALL) --editable . && touch $@

.venv/installed-dev: .venv/home pyproject.toml constraints.txt
	@echo "Installing Timbrel and its test tools into .venv. The first time takes a few minutes."
	@$(MAKE) --no-print-directory cpu-torch
	@$(INSTALL) --editable '$(EVERYTHING)' && touch $@ .venv/installed
