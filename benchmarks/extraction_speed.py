"""Cold IS13 extraction beside the `opensmile` package, and extraction again after 1% more clips."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import opensmile

from timbrel.corpus.prepare import prepare
from timbrel.corpus.settings import DataSettings
from timbrel.features.extraction import Extractor
from timbrel.features.view import View
from timbrel.support.parallel import core_count
from timbrel.tasks.catalogue import get_task

REPEATS = 3


def measure(corpora: Path) -> list[dict]:
    """On EmoDB, whose 16 kHz files both sides read to the same samples. Each time is the best of three."""
    root = corpora / "emodb"
    with tempfile.TemporaryDirectory() as scratch:
        clips = prepare(
            root,
            get_task("speaker").requirements,
            DataSettings(),
            Path(scratch) / "split.csv",
            Path(scratch),
            0,
        ).clips
    added = max(1, len(clips) // 100)
    peer = opensmile.Smile(opensmile.FeatureSet.IS13, num_workers=core_count())
    cold, warm, theirs = [], [], []
    for _ in range(REPEATS):
        with tempfile.TemporaryDirectory() as cache:
            started = time.perf_counter()
            Extractor(root, Path(cache)).of(View("is13"), clips[:-added])
            cold.append(time.perf_counter() - started)
            started = time.perf_counter()
            ours = Extractor(root, Path(cache)).of(View("is13"), clips).values
            warm.append(time.perf_counter() - started)
        started = time.perf_counter()
        expected = peer.process_files([str(root / file) for file in clips["file"][:-added]]).to_numpy()
        theirs.append(time.perf_counter() - started)

    expected = np.vstack(
        [expected, peer.process_files([str(root / file) for file in clips["file"][-added:]])]
    )
    np.testing.assert_array_equal(ours, expected)
    rows = [
        (
            f"Cold IS13 extraction, {len(clips) - added} clips",
            f"opensmile, {core_count()} workers",
            cold,
            theirs,
        ),
        (f"IS13 features after {added} more clips", "The cold run", warm, cold),
    ]
    return [
        {"work": work, "peer": name, "ours": min(mine), "theirs": min(other), "unit": "s"}
        | {"ratio": min(other) / min(mine), "quality": "every value equals opensmile's"}
        for work, name, mine, other in rows
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help="a folder that holds emodb")
    for row in measure(parser.parse_args().corpora):
        print(row)
