# Set a DVC remote in .dvc/config, and the secrets below in the repository. Without them this runs the demo.
name: Retrain

on:
  push:
    branches: [main, master]
    paths: &inputs
      - "**.dvc"
      - dvc.yaml
      - params.yaml
      - enrolments/**
      - splits/**
      - src/**
      - wheels/**
      - "*.txt"
  pull_request:
    paths: *inputs
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions: {}

concurrency:
  group: retrain-${{ github.event.pull_request.number || 'shared' }}
  cancel-in-progress: false

jobs:
  # Pull requests and other branches get a verdict. They move no alias and push nothing.
  report:
    if: github.ref_name != (github.event.repository.default_branch || github.ref_name)
    # A fork gets no secrets. It can edit this line, so only the repository's settings keep it off your own
    # runners: see Timbrel's docs/ci.md.
    runs-on: ${{ github.event.pull_request.head.repo.fork && 'ubuntu-latest' || vars.TIMBREL_RUNNER || 'ubuntu-latest' }}
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - &python
        uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - &install
        name: Install
        # PyPI's PyTorch brings gigabytes of CUDA, for which a hosted runner has little room and no use.
        run: |
          if [ "$RUNNER_ENVIRONMENT" = github-hosted ] && ! command -v nvidia-smi; then
            export PIP_FIND_LINKS=https://download.pytorch.org/whl/cpu/torch/
          fi
          pip install --requirement requirements.txt
      - name: Retrain
        run: TIMBREL_PROMOTE=false timbrel retrain --summary "$GITHUB_STEP_SUMMARY"
        env: &services
          MLFLOW_TRACKING_URI: ${{ secrets.MLFLOW_TRACKING_URI }}
          MLFLOW_TRACKING_USERNAME: ${{ secrets.MLFLOW_TRACKING_USERNAME }}
          MLFLOW_TRACKING_PASSWORD: ${{ secrets.MLFLOW_TRACKING_PASSWORD }}
          OPTUNA_STORAGE: ${{ secrets.OPTUNA_STORAGE }}
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
      - &report
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: reports/*.html

  retrain:
    if: github.ref_name == (github.event.repository.default_branch || github.ref_name)
    runs-on: ${{ vars.TIMBREL_RUNNER || 'ubuntu-latest' }}
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          # The branch as it is now, with whatever the run before this one recorded.
          ref: ${{ github.ref }}
      - *python
      - *install
      - name: Retrain
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          timbrel retrain --commit --summary "$GITHUB_STEP_SUMMARY"
        env: *services
      - *report
