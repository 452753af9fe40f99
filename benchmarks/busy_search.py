"""A search while other processes fill the cores, beside the same search on one thread."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from timbrel.report.tables import markdown
from timbrel.support.cores import core_count

TASKS = ("emotion", "speaker")
"""The dense trainer, and the GMMs."""


def stage(root: Path, *words: str, **variables: str) -> float:
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"} | variables
    (root / ".timbrel" / "optuna.db").unlink(missing_ok=True)
    started = time.perf_counter()
    subprocess.run(["timbrel", "stage", *words], cwd=root, env=environment, check=True, capture_output=True)
    return time.perf_counter() - started


def measure(_: Path | None = None) -> list[dict]:
    """On the demo, whose small steps suffer most from waiting for a thread."""
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["timbrel", "init", scratch], check=True, capture_output=True)
        searches = [f"search@{task}" for task in TASKS]
        subprocess.run(["dvc", "repro", *searches], cwd=scratch, check=True, capture_output=True)
        others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(core_count())]
        try:
            times = {
                task: [
                    stage(Path(scratch), "search", task, **each) for each in ({}, {"OMP_NUM_THREADS": "1"})
                ]
                for task in TASKS
            }
        finally:
            for process in others:
                process.kill()
    return [
        {"work": f"The {task} search on busy cores", "peer": "the same on one thread", "ours": ours}
        | {"theirs": theirs, "unit": "s", "ratio": theirs / ours, "quality": ""}
        for task, (ours, theirs) in times.items()
    ]


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(markdown(pd.DataFrame(measure())))
