"""The default speaker system, with its default settings, under each hard condition.

    python benchmarks/speaker_accuracy.py corpora --noise corpora/noise

`corpora` holds `cremad` and `emodb`; `--noise` holds `train` (for training) and `test` (for scoring only).
The corpora's own splits apply. The last third of CREMA-D's speakers are actors 1062 to 1091.
"""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from timbrel.audio.finding import find_audio
from timbrel.corpus.columns import UNKNOWN_SPEAKER
from timbrel.corpus.prepare import prepare
from timbrel.corpus.settings import DataSettings
from timbrel.features.computing import compute
from timbrel.features.extraction import extract, extract_folders
from timbrel.features.feature_set import FeatureSet
from timbrel.project.layout import Project
from timbrel.studies.speaker_interference import interfered, recorded
from timbrel.tasks.catalogue import get_task
from timbrel.tasks.dataset import Dataset
from timbrel.tasks.speaker.evaluation import columns_of, emotion_metrics, ranking_metrics, stranger_metrics
from timbrel.tasks.speaker.folds import stand_ins
from timbrel.tasks.speaker.model import SpeakerModel
from timbrel.tasks.speaker.settings import SpeakerSettings, view_of
from timbrel.tasks.speaker.training_set import frames_of

CACHE = Project(Path(__file__).resolve().parent.parent).cache
DEFAULTS = SpeakerSettings()
VIEW = view_of(DEFAULTS.system)
NOISE_PIECE_SAMPLES = 40_000

Rows = Iterator[tuple[str, float]]


def splits(corpus: Path, view: str = VIEW) -> tuple[Dataset, Dataset]:
    """The development and test clips."""
    with tempfile.TemporaryDirectory() as scratch:
        clips = prepare(
            corpus, get_task("speaker").requirements, DataSettings(), Path(scratch) / "split.csv", CACHE, 0
        ).clips
    everything = Dataset(clips, {view: extract(view, clips, corpus, CACHE)})
    return everything.where(clips["split"] != "test"), everything.where(clips["split"] == "test")


def correct(model: SpeakerModel, test: Dataset) -> np.ndarray:
    return model.identifier.scores(frames_of(test, VIEW)).argmax(1) == columns_of(model.roster, test.clips)


def closed_set(model: SpeakerModel, test: Dataset) -> Rows:
    scores, speakers = model.identifier.scores(frames_of(test, VIEW)), columns_of(model.roster, test.clips)
    yield from ranking_metrics(speakers, scores).items()
    yield from emotion_metrics(test.clips, scores.argmax(1) == speakers).items()
    yield "named, not unknown", np.mean(model.decide(scores)["speaker"] == test.clips["speaker"].to_numpy())


def open_set(development: Dataset, test: Dataset, strangers: np.ndarray, seed: int) -> Rows:
    model = SpeakerModel.fit(development.where(~development.clips["speaker"].isin(strangers)), DEFAULTS, seed)
    yield from stranger_metrics(model, test, strangers).items()
    for name in strangers:
        model = model.enroll(
            name, {VIEW: development.where(development.clips["speaker"] == name).features(VIEW)}
        )
    right, enrolled = correct(model, test), test.clips["speaker"].isin(strangers)
    yield "after enrolling them: their accuracy", right[enrolled].mean()
    yield "after enrolling them: the others' accuracy", right[~enrolled].mean()


def in_noise(model: SpeakerModel, noisy: Dataset, noise: np.ndarray) -> Rows:
    yield "accuracy", correct(model, noisy).mean()
    starts = np.linspace(0, len(noise) - NOISE_PIECE_SAMPLES, 100).astype(int)
    pieces = [compute(VIEW, noise[start : start + NOISE_PIECE_SAMPLES]) for start in starts]
    named = model.decide(model.scores({VIEW: FeatureSet.of(map(str, starts), pieces)}))["speaker"]
    yield "the noise alone is unknown", np.mean(named == UNKNOWN_SPEAKER)


def conditions(corpus: Path, noise_folder: Path, seed: int) -> Iterator[tuple[str, Rows]]:
    development, test = splits(corpus)
    model = SpeakerModel.fit(development, DEFAULTS, seed)
    yield "all emotions", closed_set(model, test)

    neutral = development.where(development.clips["emotion"] == "neutral")
    yield "trained on neutral clips only", closed_set(SpeakerModel.fit(neutral, DEFAULTS, seed), test)

    noise = recorded(find_audio([noise_folder / "test"]))
    noisy = interfered(test.clips, corpus, noise, [VIEW], seed)
    yield "noise at 6 dB, default training", in_noise(model, noisy, noise)
    with_noise = replace(development, noise={VIEW: extract_folders(VIEW, [noise_folder / "train"], CACHE)})
    model = SpeakerModel.fit(
        with_noise, DEFAULTS.changed({"noise.folder": str(noise_folder / "train")}), seed
    )
    yield "noise at 6 dB, training noise named", in_noise(model, noisy, noise)

    names = np.unique(development.clips["speaker"])
    every_third = stand_ins(development.clips["speaker"])
    for choice, strangers in {
        "last third": names[-len(every_third) :],
        "every third": every_third,
        "a random third": np.random.default_rng(seed).choice(names, len(every_third), replace=False),
    }.items():
        yield f"{choice} as strangers", open_set(development, test, strangers, seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--noise", type=Path, required=True)
    parser.add_argument("--only", nargs="+", default=["cremad", "emodb"], help="folders of corpora")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rows = [
        {"corpus": corpus, "condition": condition, "measure": measure, "percent": 100 * share}
        for corpus in arguments.only
        for condition, figures in conditions(arguments.corpora / corpus, arguments.noise, arguments.seed)
        for measure, share in figures
    ]
    print(pd.DataFrame(rows).to_markdown(index=False, floatfmt=".2f"))


if __name__ == "__main__":
    main()
