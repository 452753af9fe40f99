"""The batched GMM and the speaker systems beside scikit-learn's mixtures, on CREMA-D's MFCCs.

python benchmarks/gmm_speed.py corpora
"""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.mixture import GaussianMixture
from speaker_accuracy import dataset, split_clips

from timbrel.features.view import View
from timbrel.models import gmm
from timbrel.report.tables import markdown
from timbrel.tasks.dataset import Dataset
from timbrel.tasks.speaker.evaluation import columns_of
from timbrel.tasks.speaker.paper_cascades import EM_ITERATIONS
from timbrel.tasks.speaker.settings import SpeakerSettings
from timbrel.tasks.speaker.systems import fit_identifier
from timbrel.tasks.speaker.task import SPEAKER
from timbrel.tasks.speaker.training_set import TrainingSet, utterances

MODELS, FRAMES, MIXTURES = 24, 12_600, 32
PEER_SPEAKERS = 6
"""scikit-learn fits and scores this many speakers' tags, and its time is scaled up to all of them."""

MFCC = View("mfcc")

clock = time.perf_counter


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = clock()
    return work(), clock() - start


def row(work: str, peer: str, ours: float, theirs: float, quality: str) -> dict:
    times = {"ours": ours, "theirs": theirs, "unit": "s", "ratio": theirs / ours}
    return {"work": work, "peer": peer, **times, "quality": quality}


def fit_peer(frames: np.ndarray, start: gmm.Mixtures, model: int) -> GaussianMixture:
    """The same EM iterations from the same start, with no time spent on k-means."""
    weights = start.weights[model].double().numpy()
    peer = GaussianMixture(
        len(weights),
        covariance_type="diag",
        tol=0,
        reg_covar=gmm.ADDED_VARIANCE,
        max_iter=EM_ITERATIONS,
        init_params="random_from_data",
        weights_init=weights / weights.sum(),
        means_init=start.means[model].numpy(),
        precisions_init=1 / start.variances[model].numpy(),
    )
    with warnings.catch_warnings(action="ignore"):  # it is not meant to converge early
        return peer.fit(frames)


def fitting(frames: np.ndarray) -> dict:
    groups = torch.from_numpy(frames[: MODELS * FRAMES]).split(FRAMES)
    start = gmm.seeded(groups, MIXTURES, 0, gmm.ADDED_VARIANCE)
    fitted, ours = timed(lambda: gmm.fit(groups, start, EM_ITERATIONS, gmm.ADDED_VARIANCE))
    peers, theirs = timed(lambda: [fit_peer(group.numpy(), start, at) for at, group in enumerate(groups)])
    gap = max(
        abs(
            gmm.segment_log_likelihoods(fitted, group, torch.tensor([0]), FRAMES)[0, at]
            - peer.score(group.numpy())
        )
        for at, (group, peer) in enumerate(zip(groups, peers, strict=True))
    )
    work = f"GMM fitting: {MODELS} models, {FRAMES:,} frames x {frames.shape[1]}, {MIXTURES} mixtures"
    return row(work, "scikit-learn", ours, theirs, f"log-likelihoods a frame differ by {gap:.0e} at most")


def peer_tags(development: Dataset, test: Dataset, centre: np.ndarray, scale: np.ndarray) -> float:
    """Seconds to fit a GMM for each speaker and emotion, and score all test frames in one call to each."""
    cells = [rows for _, rows in development.clips.groupby(["speaker", "emotion"])]
    some = cells[: PEER_SPEAKERS * development.clips["emotion"].nunique()]
    features = test.features(MFCC)
    frames = (features.values - centre) / scale

    def work() -> None:
        for rows in some:
            own = (development.feature_sets[MFCC].take(rows["id"]).values - centre) / scale
            start = gmm.seeded(
                [torch.from_numpy(own)], SpeakerSettings().paper.mixtures, 0, gmm.ADDED_VARIANCE
            )
            np.add.reduceat(fit_peer(own, start, 0).score_samples(frames), features.offsets[:-1])

    return timed(work)[1] * len(cells) / len(some)


def end_to_end(development: Dataset, test: Dataset, system: str, theirs: float) -> dict:
    settings = SpeakerSettings(system=system)
    training_set = TrainingSet.of(development, settings, 0)
    frames = utterances(test, settings.views())
    scores, ours = timed(lambda: fit_identifier(training_set, settings).scores(frames))
    accuracy = np.mean(scores.argmax(1) == columns_of(training_set.roster, test.clips))
    peer = f"scikit-learn GMMs per speaker and emotion (scaled from {PEER_SPEAKERS} speakers)"
    return row(
        f"CREMA-D features to scores, with training: {system}", peer, ours, theirs, f"{accuracy:.1%} right"
    )


def second_trial(development: Dataset) -> dict:
    trial, settings = SPEAKER.objective(development, 0), SpeakerSettings()
    first, theirs = timed(lambda: trial(settings, lambda *_: None))
    second, ours = timed(lambda: trial(settings.changed({"depth": 3}), lambda *_: None))
    quality = f"dev accuracy {second.metrics['dev_accuracy']:.1%} and {first.metrics['dev_accuracy']:.1%}"
    return row("A speaker trial that changes only the network", "the first trial", ours, theirs, quality)


def splits(corpus: Path, system: str) -> tuple[Dataset, Dataset]:
    (development, test), settings = split_clips(corpus), SpeakerSettings(system=system)
    return dataset(corpus, development, settings.training_views()), dataset(corpus, test, settings.views())


def measure(corpora: Path) -> list[dict]:
    development, test = splits(corpora / "cremad", "gmm")
    frames = development.features(MFCC).values
    centre, scale = frames.mean(0), frames.std(0)
    theirs = peer_tags(development, test, centre, scale)
    rows = [fitting((frames - centre) / scale), end_to_end(development, test, "gmm", theirs)]
    rows.append(end_to_end(*splits(corpora / "cremad", "gmm-ubm"), "gmm-ubm", theirs))
    development, test = splits(corpora / "cremad", "adapted-cascade")
    return [*rows, end_to_end(development, test, "adapted-cascade", theirs), second_trial(development)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpora", type=Path, help="a folder that holds cremad")
    print(markdown(pd.DataFrame(measure(parser.parse_args().corpora))))
