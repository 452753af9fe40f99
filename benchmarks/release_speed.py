"""A first `dvc repro` with today's defaults, beside the last release's with its own.

Each side gets a new project and an empty cache. On real corpora both run the same tasks; on the demo each
runs all that it ships with, so today's has the emotion task as well.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import pandas as pd
from ruamel.yaml import YAML

from timbrel.report.tables import markdown

RELEASE = "06c6afb"
PROJECTS = {
    "demo": {},
    "emotale": {"attributes": "emotale", "speaker": "emodb"},
    "cremad": {"speaker": "cremad"},
}
"""The corpus of each task."""


def installed_release(folder: Path) -> dict[str, str]:
    """The variables under which `timbrel` is the release, with the libraries that are installed here."""
    archive, site = folder / "release.tar.gz", folder / "site"
    exporting = ["git", "archive", "--prefix", "timbrel/", "--output", archive, RELEASE]
    subprocess.run(exporting, cwd=Path(__file__).parents[1], check=True)
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
    ]
    subprocess.run([*pip, "--target", site, archive], check=True)
    return {"PYTHONPATH": str(site), "PATH": f"{site / 'bin'}{os.pathsep}{os.environ['PATH']}"}


def first_run(root: Path, corpora: dict[str, Path], variables: dict[str, str]) -> tuple[float, str]:
    """Its seconds, and the summary that it prints."""
    environment = {name: value for name, value in os.environ.items() if name != "TIMBREL_CACHE"} | variables
    subprocess.run(["timbrel", "init", root], env=environment, check=True, capture_output=True)
    if corpora:
        params = YAML().load(root / "params.yaml")
        params["tasks"] = {task: dict(params["tasks"][task], corpus=str(corpora[task])) for task in corpora}
        YAML().dump(params, root / "params.yaml")
    started = time.perf_counter()
    done = subprocess.run(["dvc", "repro"], cwd=root, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stdout + done.stderr)
    return time.perf_counter() - started, done.stdout[done.stdout.rindex("stage publish") :]


def measure(corpora: Path, names: tuple[str, ...] = tuple(PROJECTS), keep: Path | None = None) -> list[dict]:
    rows = []
    with nullcontext(keep) if keep else tempfile.TemporaryDirectory() as scratch:
        release = installed_release(Path(scratch))
        for name in names:
            folders = {task: (corpora / corpus).resolve() for task, corpus in PROJECTS[name].items()}
            theirs, _ = first_run(Path(scratch, f"{name}-released"), folders, release)
            ours, summary = first_run(Path(scratch, name), folders, {})
            print(f"{name}: {ours:.0f} s against {theirs:.0f} s\n{summary}", file=sys.stderr, flush=True)
            work = f"dvc repro: {' and '.join(PROJECTS[name].values()) or name}"
            rows.append(
                {"work": work, "peer": "the release", "ours": ours, "theirs": theirs, "unit": "s"}
                | {"ratio": theirs / ours, "quality": "see the summary above"}
            )
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help="a folder that holds emodb, emotale and cremad")
    parser.add_argument("--only", nargs="+", choices=PROJECTS, default=PROJECTS)
    parser.add_argument("--keep", type=Path, help="an empty folder in which to leave the projects")
    arguments = parser.parse_args()
    print(markdown(pd.DataFrame(measure(arguments.corpora, tuple(arguments.only), arguments.keep))))
