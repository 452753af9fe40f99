"""The whole product on real speech: commands, tracking, trials, serving and the timeline."""

import argparse
import contextlib
import gc
import io
import multiprocessing
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import opensmile
import pandas as pd
import psutil
import soundfile
from ruamel.yaml import YAML

from timbrel.audio import decoding
from timbrel.audio.finding import find_audio
from timbrel.audio.samples import SAMPLE_RATE
from timbrel.cli.main import COLLECTION_THRESHOLDS
from timbrel.pipeline import search
from timbrel.project.layout import Project
from timbrel.report.tables import markdown
from timbrel.tracking.store import Store


def run(folder: Path, *command: object) -> tuple[float, float, str]:
    """Seconds, the peak memory of the largest process in MB, and standard output."""
    with tempfile.TemporaryFile("w+") as out:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), cwd=folder, stdout=out, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, *(each.memory_info().rss for each in [process, *process.children(True)]))
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(0.2)
        seconds = time.perf_counter() - started
        if process.returncode:
            raise SystemExit(f"{command} failed in {folder}")
        out.seek(0)
        return seconds, peak / 2**20, out.read()


def new_project(folder: Path, *corpora: Path) -> Project:
    """`corpora` are those of the attributes and the speaker task, which are then the only two."""
    run(folder.parent, "timbrel", "init", folder)
    if corpora:
        params = YAML().load(folder / "params.yaml")
        del params["tasks"]["emotion"]
        for task, corpus in zip(params["tasks"].values(), corpora, strict=True):
            task["corpus"] = str(corpus.resolve())
        YAML().dump(params, folder / "params.yaml")
    return Project(folder)


def row(work: str, peer: str, ours: float, theirs: float, unit: str, quality: str) -> dict:
    keys = ("work", "peer", "ours", "theirs", "unit", "ratio", "quality")
    return dict(zip(keys, (work, peer, ours, theirs, unit, theirs / ours, quality), strict=True))


def timed_search(project: Project, task: str) -> tuple[list[float], float]:
    """The search stage, as the command runs it, with a clock around every call into tracking."""
    gc.set_threshold(*COLLECTION_THRESHOLDS)
    spent, send, started = [], Store.send, time.perf_counter()

    def timed_send(store: Store, records: list) -> None:
        before = time.perf_counter()
        send(store, records)
        spent.append(time.perf_counter() - before)

    Store.send = timed_send
    search.run(project, task)
    return spent, time.perf_counter() - started


def tracking_row(project: Project, task: str) -> dict:
    """Into empty stores, in a new process that has yet to import MLflow."""
    for store in ("mlflow.db", ".timbrel/optuna.db"):
        (project.root / store).unlink()
    run(project.root, "timbrel", "models")  # creates the store, which happens once in a project
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        spent, total = process.submit(timed_search, Project(project.root), task).result()
    quality = f"{sum(spent) / total:.1%} of it; {sum(spent[1:]) / total:.1%} without starting MLflow"
    return row(f"Tracking in the {task} search", "the whole search", sum(spent), total, "s", quality)


def reuse_row(project: Project, task: str) -> dict:
    from timbrel.project.datasets import read_dataset
    from timbrel.tasks.catalogue import get_task

    settings, seconds, scores = project.task(task).start(), [], []
    objective = get_task(task).objective(read_dataset(project, task, "development"), 0)
    for trial in (settings, settings.changed({"depth": settings.depth + 1})):
        started = time.perf_counter()
        scores.append(statistics.fmean(objective(trial, lambda *_: None).scores.values()))
        seconds.append(time.perf_counter() - started)
    quality = f"dev scores {scores[0]:.3f} and {scores[1]:.3f}"
    return row(f"A trial that adds a layer: {task}", "the first trial", seconds[1], seconds[0], "s", quality)


def serving_row(project: Project, corpus: Path) -> dict:
    clips = [decoding.load(path) for path in find_audio([corpus])]
    clips = [clip[: 3 * SAMPLE_RATE] for clip in clips if len(clip) >= 3 * SAMPLE_RATE][:60]
    smile, ours, theirs = opensmile.Smile(opensmile.FeatureSet.IS13), [], []
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    server = subprocess.Popen(
        ["timbrel", "serve", "--port", str(port)], cwd=project.root, stderr=subprocess.DEVNULL
    )
    try:
        web = httpx.Client(base_url=f"http://127.0.0.1:{port}", transport=httpx.HTTPTransport(retries=8))
        for clip in clips:
            soundfile.write(upload := io.BytesIO(), clip, SAMPLE_RATE, format="WAV")
            started = time.perf_counter()
            answer = web.post("/predict", files={"audio": upload.getvalue()}).raise_for_status().json()
            served = time.perf_counter()
            smile.process_signal(clip, SAMPLE_RATE)
            ours.append(1000 * (served - started))
            theirs.append(1000 * (time.perf_counter() - served))
    finally:
        server.terminate()
    quality = f"median of {len(clips)} clips over HTTP; {len(answer['models'])} models answered"
    return row(
        "One served 3 s clip", "one openSMILE call", *map(statistics.median, (ours, theirs)), "ms", quality
    )


def timeline_check(project: Project, scratch: Path) -> tuple[str, float, float, str]:
    """An hour of test clips in random order, with pauses of 0 to 0.6 s."""
    clips = pd.read_parquet(project.outputs("speaker").test)
    random, turns = np.random.default_rng(0), []
    with soundfile.SoundFile(scratch / "hour.wav", "w", SAMPLE_RATE, 1) as file:
        while file.frames < 3600 * SAMPLE_RATE:
            clip, start = clips.iloc[random.integers(len(clips))], file.frames
            file.write(decoding.load(project.corpus("speaker") / clip["file"]))
            turns.append((start / SAMPLE_RATE, file.frames / SAMPLE_RATE, clip["speaker"]))
            file.write(np.zeros(int(random.uniform(0, 0.6) * SAMPLE_RATE)))
    seconds, memory, out = run(project.root, "timbrel", "predict", "--timeline", scratch / "hour.wav")
    found = pd.read_csv(io.StringIO(out), dtype={"speaker": str})[["start", "end", "speaker"]].to_numpy()
    truth, named = np.full((2, 370_000), "", object)
    for grid, spans in ((truth, turns), (named, found)):
        for start, end, speaker in spans:
            grid[round(start * 100) : round(end * 100)] = speaker
    right = np.mean((truth == named)[truth != ""])
    return (
        "predict --timeline, one hour",
        seconds,
        memory,
        f"right speaker for {right:.1%} of the clips' time",
    )


def command_rows(project: Project, corpora: Path, scratch: Path) -> list[tuple]:
    many = find_audio([corpora / "cremad"])[:1000]
    demo = new_project(scratch / "demo")
    commands = {
        "--help": (scratch, "timbrel", "--help"),
        "dvc repro, the demo": (demo.root, "dvc", "repro"),
        "dvc repro, nothing to do": (project.root, "dvc", "repro"),
        "check, EmoDB": (scratch, "timbrel", "check", (corpora / "emodb").resolve()),
        "check, CREMA-D": (scratch, "timbrel", "check", (corpora / "cremad").resolve()),
        "predict, one file": (project.root, "timbrel", "predict", many[0].resolve()),
        "predict, 1,000 files": (project.root, "timbrel", "predict", *(path.resolve() for path in many)),
    }
    run(project.root, "dvc", "repro")
    run(*commands["predict, one file"])
    rows = [(name, *run(*command)[:2], "") for name, command in commands.items()]
    rows.append(timeline_check(project, scratch))
    enroll = ("timbrel", "enroll", "newcomer", *(path.resolve() for path in many[:5]))
    return [*rows, ("enroll, five clips", *run(project.root, *enroll)[:2], "")]


def measure(corpora: Path) -> list[dict]:
    """Returns the rows that have a peer, and prints the commands' times."""
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        project = new_project(scratch / "real", corpora / "emotale", corpora / "emodb")
        *cost, summary = run(project.root, "dvc", "repro")
        print(summary[summary.index("\nModel ") : summary.index("Report:")], file=sys.stderr)
        rows = [serving_row(project, corpora / "emodb")]
        timed = [("dvc repro, EmoTale and EmoDB", *cost, ""), *command_rows(project, corpora, scratch)]
        print(markdown(pd.DataFrame(timed, columns=["command", "seconds", "peak MB", "check"])))
        for task in project.tasks:
            rows += [tracking_row(project, task), reuse_row(project, task)]
        return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help="a folder that holds emodb, emotale and cremad")
    print(markdown(pd.DataFrame(measure(parser.parse_args().corpora))))
