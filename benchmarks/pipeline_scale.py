"""Do the time and memory of the whole pipeline grow linearly with a corpus's clips?

Each clip is a file of its own, half a second cut at random from EmoDB. Its speaker and rating are made up,
so the scores mean nothing. The attributes and the speaker task each run one trial, on `acoustic` and for
two epochs, since more trials and epochs repeat the same work in the same memory.
"""

import argparse
import resource
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import soundfile
from ruamel.yaml import YAML

from timbrel.audio import decoding
from timbrel.audio.finding import find_audio
from timbrel.audio.samples import SAMPLE_RATE
from timbrel.report.tables import markdown
from timbrel.support.progress import track

LENGTH = SAMPLE_RATE // 2
CLIPS_PER_SPEAKER = 200


def write_corpus(folder: Path, speech: np.ndarray, count: int) -> None:
    random, rows = np.random.default_rng(0), []
    for index, start in enumerate(
        track(random.choice(len(speech) - LENGTH, count, replace=False), "writing")
    ):
        speaker, take = divmod(index, CLIPS_PER_SPEAKER)
        (folder / str(speaker)).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"{speaker}/{take}.wav", clip := speech[start : start + LENGTH], SAMPLE_RATE)
        rows.append((f"{speaker}/{take}.wav", speaker, round(1 + 4 * float(clip.std()) ** 0.5, 2)))
    pd.DataFrame(rows, columns=["file", "speaker", "arousal"]).to_csv(folder / "manifest.csv", index=False)


def processor_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def run(root: Path, speech: np.ndarray, count: int) -> dict:
    subprocess.run(["timbrel", "init", root], check=True, capture_output=True)
    write_corpus(root / "corpus", speech, count)
    params = YAML().load(root / "params.yaml")
    del params["tasks"]["emotion"]
    for task in params["tasks"].values():
        task["corpus"], task["search"]["trials"] = "corpus", 1
    params["tasks"]["attributes"]["features"] = ["acoustic"]
    params["tasks"]["attributes"]["model"]["epochs"] = 2
    YAML().dump(params, root / "params.yaml")

    started, before, peak, stages = time.perf_counter(), processor_seconds(), 0, Counter()
    process = psutil.Popen(["dvc", "repro"], cwd=root)
    while process.poll() is None:
        sampled, stage = time.perf_counter(), "DVC itself"
        with suppress(psutil.Error):
            children = process.children(recursive=True)
            peak = max(peak, sum(each.memory_info().rss for each in [process, *children]))
            stage = next(
                (
                    words[words.index("stage") + 1]
                    for each in children
                    if "stage" in (words := each.cmdline())
                ),
                stage,
            )
        time.sleep(0.5)
        stages[stage] += time.perf_counter() - sampled
    if process.returncode:
        raise SystemExit(f"dvc repro failed on {count} clips")
    seconds = {"seconds": time.perf_counter() - started, "processor seconds": processor_seconds() - before}
    return {"clips": count} | seconds | {"peak GB, mapped files included": peak / 1e9} | dict(stages)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help="a folder that holds emodb")
    parser.add_argument(
        "--clips", type=int, nargs="+", default=[20_000, 200_000], help="each takes 200 kB of disk"
    )
    parser.add_argument("--keep", type=Path, help="an empty folder in which to leave the projects")
    arguments, rows = parser.parse_args(), []
    speech = np.concatenate([decoding.load(path) for path in find_audio([arguments.corpora / "emodb"])])
    for count in arguments.clips:
        with nullcontext(arguments.keep) if arguments.keep else tempfile.TemporaryDirectory() as scratch:
            rows.append(run(Path(scratch, f"clips-{count}"), speech, count))
        print(markdown(pd.DataFrame(rows)), flush=True)


if __name__ == "__main__":
    main()
