"""Whether a challenger replaces the champion, and why."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from timbrel.corpus.manifest import is_labelled
from timbrel.metrics.bootstrap import PairedDifference, Statistic, compare
from timbrel.metrics.metric import Metric
from timbrel.metrics.scores import accuracy
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.decisions import GateFigures, Verdict
from timbrel.tasks.settings import GateSettings

MIN_CLIPS = 5
"""Fewer say nothing about a model, or about one emotion."""


def judge(
    challenger: Bundle[Any],
    champion: Bundle[Any] | None,
    test: pd.DataFrame,
    predict: Callable[[Bundle[Any], pd.DataFrame], pd.DataFrame],
    settings: GateSettings,
) -> Verdict:
    """Score both on the clips of `test` that flatter neither. `predict` gives prediction columns."""
    task, target = challenger.task, challenger.target
    if champion and (obstacle := _obstacle(challenger, champion)):
        return Verdict(False, f"No fair comparison: {obstacle}.")
    labelled = test[is_labelled(test, target.label)]
    heard = np.any([bundle.has_heard(labelled) for bundle in (challenger, champion) if bundle], axis=0)
    clips = labelled[~heard]
    if len(clips) < MIN_CLIPS:
        return Verdict(False, f"No fair comparison: only {len(clips)} test clips are new to the models.")
    truth = clips[target.label].to_numpy()
    trials = pd.DataFrame(
        {
            "truth": truth,
            "challenger": predict(challenger, clips)[target.judged].to_numpy(),
            "champion": predict(champion, clips)[target.judged].to_numpy()
            if champion
            else task.metric.trivial(truth),
            "group": clips[task.resampled].where(clips[task.resampled] != "", clips["id"]).to_numpy(),
            "emotion": clips["emotion"].to_numpy(),
        }
    )
    newcomers = task.classes(challenger.model) - task.classes(champion.model) if champion else set()
    verdict = weigh(trials, task.metric, settings, champion is None, newcomers, target.name)
    return replace(verdict, figures=verdict.figures and replace(verdict.figures, left_out=int(heard.sum())))


def weigh(
    trials: pd.DataFrame, metric: Metric, settings: GateSettings, first: bool, newcomers: set[str], noun: str
) -> Verdict:
    """Decide from columns `truth`, `challenger`, `champion`, `emotion`, and the `group` that is resampled.

    A `first` model meets a trivial champion. `newcomers` are the classes, each a `noun` such as speaker, that
    only the challenger knows.
    """

    def gain(rows: pd.DataFrame, statistic: Statistic = metric.statistic) -> PairedDifference:
        values = rows[["truth", "challenger", "champion"]].to_numpy().T
        if metric.discrete:
            values = pd.factorize(values.ravel())[0].reshape(values.shape)
        truth, challenger, champion = values
        groups = pd.factorize(rows["group"])[0]
        return compare(statistic, truth, challenger, champion, groups, settings.confidence, metric.discrete)

    against = "a trivial predictor" if first else "the champion"
    overall, in_slice = gain(trials), metric.in_slice(trials["truth"].to_numpy())
    emotions = {
        str(emotion): gain(rows, in_slice)
        for emotion, rows in trials.groupby("emotion")
        if not first and emotion and len(rows) >= MIN_CLIPS
    }
    figures = GateFigures(metric.name, against, settings.confidence, overall, emotions)
    scores = f"{metric.name} {overall.challenger:.3f} against {overall.champion:.3f} for {against}"
    sure = f"with {settings.confidence * 100:g}% confidence"

    if settings.floor is not None and overall.challenger < settings.floor:
        return Verdict(False, f"Below the floor of {settings.floor}: {scores}.", figures)
    if fallen := [emotion for emotion, change in emotions.items() if change.high < -settings.margin]:
        return Verdict(False, f"Worse on {', '.join(fallen)} by more than the margin: {scores}.", figures)
    if overall.low > 0:
        return Verdict(True, f"Better {sure}: {scores}.", figures)

    # One new class among many is no sure gain overall, yet the champion can never name it.
    is_new = trials["truth"].isin(newcomers)
    new, shared = trials[is_new], trials[~is_new]
    if overall.challenger > overall.champion and len(new) and len(shared) >= MIN_CLIPS:
        names_them = accuracy(new["truth"], new["challenger"]) >= 0.5
        if names_them and gain(shared).low > -settings.margin:
            return Verdict(True, f"Names new {noun}s, and holds the margin on the others: {scores}.", figures)
    return Verdict(False, f"Not better {sure}: {scores}.", figures)


def _obstacle(challenger: Bundle[Any], champion: Bundle[Any]) -> str:
    if challenger.about.synthetic and not champion.about.synthetic:
        return "the challenger was trained on synthetic speech, and the champion on real speech"
    return challenger.task.obstacle(challenger, champion)
