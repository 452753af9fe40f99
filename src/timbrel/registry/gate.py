"""Whether a challenger replaces the champion, and why."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from timbrel.corpus.manifest import is_labelled
from timbrel.metrics.bootstrap import PairedDifference, Statistic, compare
from timbrel.metrics.metric import Metric, overall
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.decisions import GateFigures, Verdict
from timbrel.tasks.results import AS_RECORDED
from timbrel.tasks.settings import GateSettings
from timbrel.tasks.trials import Answers, judged, score_versions

MIN_CLIPS = 5
"""Fewer say nothing about a model, or about one emotion."""


@dataclass(frozen=True)
class Trials:
    """Two models' answers for the same clips."""

    truth: np.ndarray
    answers: np.ndarray
    """`[2, 1 + conditions, clips]`: the challenger's and the champion's, first as recorded."""
    under_conditions: np.ndarray
    """Which clips were scored under the conditions. The others' answers there mean nothing."""
    groups: np.ndarray
    """What the bootstrap resamples."""
    emotions: np.ndarray

    def where(self, mask: np.ndarray) -> Self:
        parts = self.under_conditions[mask], self.groups[mask], self.emotions[mask]
        return type(self)(self.truth[mask], self.answers[..., mask], *parts)

    def gains(self, statistic: Statistic, discrete: bool, confidence: float) -> list[PairedDifference]:
        """Overall and, if enough clips were scored under conditions, as recorded and under them."""
        truth, answers = self.truth, self.answers
        if discrete:  # whole numbers compare far faster than names
            codes = pd.factorize(np.concatenate([truth, answers.ravel()]))[0]
            truth, answers = codes[: len(truth)], codes[len(truth) :].reshape(answers.shape)
        else:
            truth, answers = truth.astype(float), answers.astype(float)
        in_two_parts = self.under_conditions.sum() >= MIN_CLIPS

        def scores(rows: np.ndarray) -> np.ndarray:
            recorded = statistic(truth[rows], answers[:, 0, rows])
            if not in_two_parts:
                return recorded[:, None]
            rows = rows[self.under_conditions[rows]]
            changed = (
                statistic(truth[rows], answers[:, 1:, rows]).mean(1) if len(rows) else np.full(2, np.nan)
            )
            return np.stack([list(map(overall, recorded, changed)), recorded, changed], 1)

        return compare(scores, pd.factorize(self.groups)[0], confidence, discrete)


def judge(
    challenger: Bundle[Any],
    champion: Bundle[Any] | None,
    test: pd.DataFrame,
    answer: Callable[[Bundle[Any], pd.DataFrame], Answers],
    settings: GateSettings,
) -> Verdict:
    """Score both on the clips of `test` that flatter neither."""
    task, target = challenger.task, challenger.target
    if champion and (obstacle := _obstacle(challenger, champion)):
        return Verdict(False, f"No fair comparison: {obstacle}.")
    labelled = test[is_labelled(test, target.label)]
    models = [bundle for bundle in (challenger, champion) if bundle]
    heard = np.any([bundle.has_heard(labelled) for bundle in models], axis=0)
    clips = labelled[~heard]
    if len(clips) < MIN_CLIPS:
        return Verdict(False, f"No fair comparison: only {len(clips)} test clips are new to the models.")

    truth, answers = clips[target.label].to_numpy(), [answer(bundle, clips) for bundle in models]
    columns = np.full((2, len(answers[0].versions()), len(clips)), task.metric.trivial(truth), object)
    for own, each in zip(columns, answers, strict=False):  # a first model meets the trivial answer
        for row, predictions in zip(own, each.versions().values(), strict=True):
            row[clips.index.get_indexer(predictions.index)] = judged(task.metric, target, clips, predictions)
    trials = Trials(
        truth,
        columns,
        clips.index.isin([row for predictions in answers[0].under.values() for row in predictions.index]),
        clips[task.resampled].where(clips[task.resampled] != "", clips["id"]).to_numpy(),
        clips["emotion"].to_numpy(),
    )
    newcomers = task.classes(challenger.model) - task.classes(champion.model) if champion else set()
    verdict = weigh(trials, task.metric, settings, champion is None, newcomers, target.name)
    recorded = [score_versions(task, target, clips, each)[AS_RECORDED] for each in answers]
    rates = {rate.name: [scores[rate.name] for scores in recorded] for rate in target.rates}
    figures = verdict.figures and replace(verdict.figures, left_out=int(heard.sum()), rates=rates)
    shown = [
        f"{name} {' against '.join(f'{share:.3f}' for share in shares)}" for name, shares in rates.items()
    ]
    return Verdict(
        verdict.passed, verdict.reason + f" As recorded, {'; '.join(shown)}." * bool(shown), figures
    )


def weigh(
    trials: Trials, metric: Metric, settings: GateSettings, first: bool, newcomers: set[str], noun: str
) -> Verdict:
    """A `first` model meets a trivial champion. `newcomers` are the challenger's new classes, or `noun`s."""

    def gain(some: Trials, statistic: Statistic = metric.statistic) -> PairedDifference:
        return some.gains(statistic, metric.discrete, settings.confidence)[0]

    whole, *parts = trials.gains(metric.statistic, metric.discrete, settings.confidence)
    recorded, changed = parts or (whole, None)
    emotions = {
        str(emotion): gain(trials.where(trials.emotions == emotion), metric.in_slice(trials.truth))
        for emotion, count in zip(*np.unique(trials.emotions, return_counts=True), strict=True)
        if not first and emotion and count >= MIN_CLIPS
    }
    against = "a trivial predictor" if first else "the champion"
    named_parts = {AS_RECORDED: recorded, "under conditions": changed} if changed else {}
    figures = GateFigures(metric.name, against, settings.confidence, whole, emotions, named_parts)
    scores = f"{metric.name} {recorded.challenger:.3f} against {recorded.champion:.3f} for {against}"
    if changed:
        scores += f", and {changed.challenger:.3f} against {changed.champion:.3f} under conditions"
    sure = f"with {settings.confidence * 100:g}% confidence"

    if settings.floor is not None and recorded.challenger < settings.floor:
        return Verdict(False, f"Below the floor of {settings.floor}: {scores}.", figures)
    if fallen := [emotion for emotion, change in emotions.items() if change.high < -settings.margin]:
        return Verdict(False, f"Worse on {', '.join(fallen)} by more than the margin: {scores}.", figures)
    if whole.low > 0:
        if changed and changed.high < 0:
            return Verdict(False, f"Better as recorded, but worse under conditions: {scores}.", figures)
        if recorded.high < -settings.margin:
            return Verdict(False, f"Worse as recorded by more than the margin: {scores}.", figures)
        return Verdict(True, f"Better {sure}: {scores}.", figures)

    # One new class among many is no sure gain overall, yet the champion can never name it.
    is_new = pd.Series(trials.truth).isin(newcomers).to_numpy()
    if whole.challenger > whole.champion and is_new.any() and (~is_new).sum() >= MIN_CLIPS:
        names_them = np.mean(trials.answers[0, 0, is_new] == trials.truth[is_new]) >= 0.5
        if names_them and gain(trials.where(~is_new)).low > -settings.margin:
            return Verdict(True, f"Names new {noun}s, and holds the margin on the others: {scores}.", figures)
    return Verdict(False, f"Not better {sure}: {scores}.", figures)


def _obstacle(challenger: Bundle[Any], champion: Bundle[Any]) -> str:
    if challenger.about.synthetic and not champion.about.synthetic:
        return "the challenger was trained on synthetic speech, and the champion on real speech"
    return challenger.task.obstacle(challenger, champion)
