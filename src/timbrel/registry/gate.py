"""Whether a challenger replaces the champion, and why."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from timbrel.corpus.manifest import is_labelled
from timbrel.corpus.slices import slices, with_corpus
from timbrel.metrics.bootstrap import PairedDifference, Statistic, compare
from timbrel.metrics.metric import Metric, overall
from timbrel.registry.corrections import Outdated
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.decisions import GateFigures, Verdict
from timbrel.tasks.measures import judged
from timbrel.tasks.results import AS_RECORDED
from timbrel.tasks.settings import GateSettings
from timbrel.tasks.trials import Answers, score_versions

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
    slices: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The mask of each emotion, and of any other part of the clips that is guarded."""
    fixed_roster: bool = False
    """Whether another test set would have the same speakers, in the same shares."""

    def where(self, mask: np.ndarray) -> Self:
        parts = self.under_conditions[mask], self.groups[mask]
        return type(self)(self.truth[mask], self.answers[..., mask], *parts)

    def against_trivial(self, metric: Metric, confidence: float) -> list[PairedDifference]:
        """Like `gains`, over a model that ignores the audio. On a fixed roster its score is no sample."""
        answers = self.answers.astype(object)
        answers[1] = metric.trivial(self.truth)
        trivial = replace(self, answers=answers)
        return trivial.gains(metric.statistic, metric.discrete, confidence, self.fixed_roster)

    def gains(
        self, statistic: Statistic, discrete: bool, confidence: float, champion_is_exact: bool = False
    ) -> list[PairedDifference]:
        """Overall and, if enough clips were scored under conditions, as recorded, under them and at worst."""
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
            each = statistic(truth[rows], answers[:, 1:, rows]) if len(rows) else np.full((2, 1), np.nan)
            changed = each.mean(1)
            return np.stack([list(map(overall, recorded, changed)), recorded, changed, each.min(1)], 1)

        exact = scores(np.arange(len(truth)))[1]
        sampled = (lambda rows: np.stack([scores(rows)[0], exact])) if champion_is_exact else scores
        # Student's t knows nothing of a score's range, and no gain takes a challenger beyond it.
        lowest, highest = 0 if discrete else -np.inf, float(statistic(truth, truth))
        return [
            replace(
                each,
                low=max(each.low, lowest - each.champion),
                high=min(each.high, max(highest - each.champion, 0)),
            )
            for each in compare(sampled, pd.factorize(self.groups)[0], confidence, discrete)
        ]


def judge(
    challenger: Bundle[Any],
    champion: Bundle[Any] | None,
    test: pd.DataFrame,
    answer: Callable[[Bundle[Any], pd.DataFrame], Answers],
    settings: GateSettings,
    outdated: Outdated | None = None,
) -> Verdict:
    """Score both on the clips of `test` that flatter neither."""
    task, target = challenger.task, challenger.target
    if champion and (obstacle := _obstacle(challenger, champion)):
        return Verdict(False, f"No fair comparison: {obstacle}.")
    labelled = test[is_labelled(test, target.label)]
    models = [bundle for bundle in (challenger, champion) if bundle]
    heard = np.any([bundle.has_heard(labelled, challenger.labels) for bundle in models], axis=0)
    clips = labelled[~heard]
    if len(clips) < MIN_CLIPS:
        return Verdict(False, f"No fair comparison: only {len(clips)} test clips are new to the models.")

    truth, answers = clips[target.label].to_numpy(), [answer(bundle, clips) for bundle in models]
    columns = np.full((2, len(answers[0].versions()), len(clips)), task.metric.trivial(truth), object)
    for own, each in zip(columns, answers, strict=False):  # a first model meets the trivial answer
        for row, predictions in zip(own, each.versions().values(), strict=True):
            row[clips.index.get_indexer(predictions.index)] = judged(task.metric, target, clips, predictions)
    newcomers = set()
    if champion and task.metric.discrete:
        # Answering by someone's former name is no mistake, and must not let a worse model look better.
        renamed = task.renamed(challenger, champion)
        columns[1] = np.vectorize(lambda name: renamed.get(name, name), [object])(columns[1])
        newcomers = task.classes(challenger.model) - task.classes(champion.model) - set(renamed.values())
        if renamed and outdated:
            outdated = replace(outdated, certain=True)
    guarded = with_corpus(clips, ["emotion", *settings.by])
    trials = Trials(
        truth,
        columns,
        clips.index.isin([row for predictions in answers[0].under.values() for row in predictions.index]),
        task.resampling_units(clips).to_numpy(),
        {name.removeprefix("emotion: "): mask.to_numpy() for name, mask in slices(clips, guarded).items()},
        fixed_roster=task.requirements.holds_out != "speakers",
    )
    verdict = weigh(trials, task.metric, settings, champion is None, newcomers, target.name, outdated)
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
    trials: Trials,
    metric: Metric,
    settings: GateSettings,
    first: bool,
    newcomers: set[str],
    noun: str,
    outdated: Outdated | None = None,
) -> Verdict:
    """A `first` model meets a trivial champion. `newcomers` are the challenger's new classes, or `noun`s."""

    def gain(some: Trials, statistic: Statistic = metric.statistic) -> PairedDifference:
        return some.gains(statistic, metric.discrete, settings.confidence)[0]

    whole, *parts = (
        trials.against_trivial(metric, settings.confidence)
        if first
        else trials.gains(metric.statistic, metric.discrete, settings.confidence)
    )
    recorded, changed, worst = parts or (whole, None, None)
    emotions = {
        name: gain(trials.where(mask), metric.in_slice(trials.truth))
        for name, mask in trials.slices.items()
        if not first and mask.sum() >= MIN_CLIPS
    }
    against = "a trivial predictor" if first else "the champion"
    named_parts = dict(
        zip((AS_RECORDED, "under conditions", "under the worst condition"), parts, strict=False)
    )
    figures = GateFigures(metric.name, against, settings.confidence, whole, emotions, named_parts)
    scores = f"{metric.name} {recorded.challenger:.3f} against {recorded.champion:.3f} for {against}"
    if changed:
        scores += f", and {changed.challenger:.3f} against {changed.champion:.3f} under conditions"
    sure = f"with {settings.confidence * 100:g}% confidence"

    if settings.floor is not None and recorded.challenger < settings.floor:
        return Verdict(False, f"Below the floor of {settings.floor}: {scores}.", figures)
    if fallen := [emotion for emotion, change in emotions.items() if change.high < -settings.margin]:
        return Verdict(False, f"Worse on {', '.join(fallen)} by more than the margin: {scores}.", figures)
    # On other labels than it learnt a champion may score nothing, so that beating it shows little.
    if outdated and trials.against_trivial(metric, settings.confidence)[0].low <= 0:
        return Verdict(False, f"Not better than a trivial predictor {sure}: {scores}.", figures)
    # The mean over the conditions hides a collapse under one of them, such as another gain.
    sturdier = bool(worst and worst.low > settings.margin and whole.challenger >= whole.champion)
    if whole.low > 0 or sturdier:
        if changed and worst and (changed.high < 0 or worst.high < -settings.margin):
            return Verdict(False, f"Better as recorded, but worse under conditions: {scores}.", figures)
        if recorded.high < -settings.margin:
            return Verdict(False, f"Worse as recorded by more than the margin: {scores}.", figures)
        if worst and whole.low <= 0:
            scores += f", and {worst.challenger:.3f} against {worst.champion:.3f} under the worst"
        return Verdict(True, f"{'Better' if whole.low > 0 else 'Sturdier'} {sure}: {scores}.", figures)
    if outdated and whole.high >= 0:
        allowance = settings.margin if outdated.certain else 0
        if whole.challenger >= whole.champion - allowance:
            return Verdict(True, f"Not worse, and {outdated.reason}: {scores}.", figures)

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
