PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)
export MLFLOW_DISABLE_TELEMETRY := true
export DVC_NO_ANALYTICS := 1
PIP := .venv/bin/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: repro ui lint test test-slow test-faults benchmark template venv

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
	OMP_NUM_THREADS=1 .venv/bin/pytest -n auto --maxprocesses 4 --dist loadfile -m "not slow"

test-slow: .venv/installed-dev ## Services, a cluster, faults, a browser and the installed wheel
	OMP_NUM_THREADS=1 .venv/bin/pytest -n 2 --dist loadfile -m slow

test-faults: .venv/installed-dev ## Kill the pipeline at every seeded point
	TIMBREL_FAULT_POINTS=all .venv/bin/pytest tests/system/test_faults.py

benchmark: .venv/installed-dev ## CORPORA is a folder that holds emodb, emotale and cremad
	.venv/bin/python benchmarks/speed.py "$(CORPORA)"

template: .venv/installed ## Write this checkout's dvc.yaml, params.yaml and workflow from the package's template
	.venv/bin/python -c 'import pathlib, timbrel.project.template as t; t.write_template(pathlib.Path())'

# A virtual environment holds its own path, so a moved project gets a new one.
venv:
	@test "$$(cat .venv/home 2>/dev/null)" = "$$(pwd)" || { \
	  $(PYTHON) -c 'import sys; sys.exit("Timbrel needs Python 3.11 or newer, not %d.%d. Run: make PYTHON=python3.11" % sys.version_info[:2] if sys.version_info < (3, 11) else 0)' && \
	  $(PYTHON) -m venv --clear .venv && pwd > .venv/home; }

.venv/home: venv ;

.venv/installed: .venv/home pyproject.toml constraints.txt
	@echo "Installing Timbrel into .venv. The first time takes a few minutes."
	@$(PIP) --editable . && touch $@

.venv/installed-dev: .venv/home pyproject.toml constraints.txt
	@echo "Installing Timbrel and its test tools into .venv. The first time takes a few minutes."
	@$(PIP) --editable '.[dev,encoders,onnx,cluster,postgres,s3]' && touch $@ .venv/installed
