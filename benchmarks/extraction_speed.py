"""Cold extraction and `timbrel predict`, beside the `opensmile` package's IS13 with as many workers."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import opensmile
import pandas as pd
from ruamel.yaml import YAML

from timbrel.audio.finding import find_audio
from timbrel.features.extraction import Extractor, clips_of
from timbrel.features.view import View
from timbrel.report.tables import markdown
from timbrel.support.cores import core_count

FILES = 1000
REPEATS = 3
"""The two commands take turns, and each gives the median of its times."""
PEER = f"opensmile's IS13, {core_count()} workers"
PEER_COMMAND = (
    "import sys, opensmile; "
    f"opensmile.Smile(opensmile.FeatureSet.IS13, num_workers={core_count()}).process_files(sys.argv[1:])"
)


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def row(work: str, peer: str, ours: float, theirs: float, quality: str) -> dict:
    times = {"ours": ours, "theirs": theirs, "unit": "s", "ratio": theirs / ours}
    return {"work": work, "peer": peer} | times | {"quality": quality}


def extraction(name: str, files: list[Path]) -> dict:
    """Timbrel also finds the speech and fills its cache, and the peer does neither."""
    clips, peer = clips_of(files), opensmile.Smile(opensmile.FeatureSet.IS13, num_workers=core_count())
    with tempfile.TemporaryDirectory() as cache:
        ours = seconds(lambda: Extractor(Path(), Path(cache)).of(View("acoustic", "speech"), clips))
    theirs = seconds(lambda: peer.process_files(list(clips["file"])))
    return row(f"Cold extraction with acoustic: {len(clips)} clips of {name}", PEER, ours, theirs, "")


def prediction(emotale: Path, files: list[Path]) -> dict:
    """Both sides are whole commands. The models have the default shape, and are trained without a search."""
    with tempfile.TemporaryDirectory() as scratch:

        def run(*command: object) -> str:
            words = list(map(str, command))
            return subprocess.run(words, cwd=scratch, check=True, capture_output=True, text=True).stdout

        run("timbrel", "init", scratch)
        params = YAML().load(Path(scratch, "params.yaml"))
        task = {"corpus": str(emotale), "features": ["acoustic"], "data": {}, "model": {"epochs": 5}}
        params["tasks"] = {"attributes": task | {"search": {"trials": 0}, "scoring": {"conditions": []}}}
        YAML().dump(params, Path(scratch, "params.yaml"))
        run("dvc", "repro")
        run("timbrel", "predict", files[0])  # the first use takes the champions out of the registry
        commands = ("timbrel", "predict", "--output", "rated.csv"), (sys.executable, "-c", PEER_COMMAND)
        times = [[seconds(partial(run, *command, *files)) for command in commands] for _ in range(REPEATS)]
        ours, theirs = map(median, zip(*times, strict=True))
        rated = pd.read_csv(Path(scratch, "rated.csv"))["arousal"].count()
    return row(f"timbrel predict: {len(files)} clips of CREMA-D", PEER, ours, theirs, f"{rated} rated")


def measure(corpora: Path) -> list[dict]:
    corpora = corpora.resolve()
    cremad = find_audio([corpora / "cremad"])[1::7][:FILES]
    return [
        extraction("CREMA-D", cremad),
        extraction("EmoDB", find_audio([corpora / "emodb"])),
        prediction(corpora / "emotale", cremad),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help="a folder that holds emodb, emotale and cremad")
    print(markdown(pd.DataFrame(measure(parser.parse_args().corpora))))
