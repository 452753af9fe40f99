"""Do the time and memory of checking and preparing grow linearly with a corpus's rows?

Each row is a file of its own, 0.2 s of noise, so the cost per row is what shows. Each measurement runs in
a fresh process: reading, decoding, splitting and the Great Expectations suites, then again from the cache.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
import wave
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from tabulate import tabulate

from timbrel.corpus.expectations import validate_corpus
from timbrel.corpus.prepare import prepare
from timbrel.corpus.settings import DataSettings
from timbrel.support.progress import track
from timbrel.tasks.catalogue import get_task

CLIPS_PER_SPEAKER = 100


def grow(root: Path, rows: int) -> None:
    """A corpus with no sentence ids, so that the speaker task splits clip by clip; 1% is missing."""
    lines = ["file,speaker,arousal"]
    for row in track(range(rows), "writing"):
        speaker, take = divmod(row, CLIPS_PER_SPEAKER)
        lines.append(f"{speaker}/{take}.wav,{speaker},{1 + row % 61 / 10:.1f}")
        path = root / str(speaker) / f"{take}.wav"
        if take and not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with wave.open(str(path), "wb") as file:
                file.setparams((1, 1, 16_000, 0, "NONE", ""))
                file.writeframes(np.random.default_rng(row).bytes(3200))
    (root / "manifest.csv").write_text("\n".join(lines))


def run(root: Path, task: str, rows: int, work: Path) -> dict:
    def peak_megabytes() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)

    before, wall, cpu = peak_megabytes(), time.perf_counter(), time.process_time()
    prepared = prepare(root, get_task(task).requirements, DataSettings(), work / f"{task}.csv", work, 0)
    validate_corpus(prepared, get_task(task).requirements, DataSettings())
    if len(prepared.clips) != rows - rows // CLIPS_PER_SPEAKER:
        raise SystemExit(f"{len(prepared.clips)} of {rows} rows came through")
    return {
        "wall s": time.perf_counter() - wall,
        "CPU s": time.process_time() - cpu,
        "added MB": peak_megabytes() - before,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs=2, default=[20_000, 200_000], help="multiples of 100")
    small, large = parser.parse_args().rows
    results: dict[str, list[dict]] = {}
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool,
    ):
        for rows in (small, large):
            grow(root := Path(scratch, "corpus"), rows)
            for task, cache in (("attributes", "empty"), ("speaker", "filled")):
                measured = pool.submit(run, root, task, rows, Path(scratch, str(rows))).result()
                results.setdefault(f"{task}, cache {cache}", []).append(measured)
    table = [
        [case, name, first[name], second[name], second[name] / first[name]]
        for case, (first, second) in results.items()
        for name in first
    ]
    headers = ["case", "measure", f"{small} rows", f"{large} rows", f"growth (linear: {large / small:g})"]
    print(tabulate(table, headers, "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
