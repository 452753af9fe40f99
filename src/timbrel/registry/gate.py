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
"""A score on fewer clips says nothing about a model, or about one emotion."""
MIN_NEW_CLASS_RECALL = 0.5


@dataclass(frozen=True)
class Trials:
    """The answers of the challenger and the champion for the same test clips."""

    truth: np.ndarray
    answers: np.ndarray
    """`[2, 1 + conditions, clips]`: the challenger comes first, and so does the audio as recorded."""
    under_conditions: np.ndarray
    """A mask of the clips that were scored under the conditions. The other clips have placeholders there."""
    groups: np.ndarray
    """The group of each clip, such as its speaker. The bootstrap resamples whole groups."""
    slices: Mapping[str, np.ndarray] = field(default_factory=dict)
    """A mask for each emotion, and for each other slice on which the challenger must not be worse."""
    fixed_roster: bool = False
    """Whether another test set would have the same speakers, in the same shares."""

    def where(self, mask: np.ndarray) -> Self:
        parts = self.under_conditions[mask], self.groups[mask]
        return type(self)(self.truth[mask], self.answers[..., mask], *parts)

    def against_trivial(self, metric: Metric, confidence: float) -> list[PairedDifference]:
        """Like `gains`, but over a predictor that ignores the audio.

        With a fixed roster, that predictor would score the same on any test set, so it is not resampled.
        """
        answers = self.answers.astype(object)
        answers[1] = metric.trivial(self.truth)
        trivial = replace(self, answers=answers)
        return trivial.gains(metric.statistic, metric.discrete, confidence, self.fixed_roster)

    def gains(
        self, statistic: Statistic, discrete: bool, confidence: float, champion_is_exact: bool = False
    ) -> list[PairedDifference]:
        """The challenger's gains over the champion, with their confidence bounds.

        The first is the overall gain. If enough clips were scored under conditions, three more follow: as
        recorded, averaged over the conditions, and under each model's worst condition.
        """
        truth, answers = self.truth, self.answers
        if discrete:  # whole numbers compare far faster than names
            codes = pd.factorize(np.concatenate([truth, answers.ravel()]))[0]
            truth, answers = codes[: len(truth)], codes[len(truth) :].reshape(answers.shape)
        else:
            truth, answers = truth.astype(float), answers.astype(float)
        has_conditions = self.under_conditions.sum() >= MIN_CLIPS

        def scores(rows: np.ndarray) -> np.ndarray:
            recorded = statistic(truth[rows], answers[:, 0, rows])
            if not has_conditions:
                return recorded[:, None]
            rows = rows[self.under_conditions[rows]]
            each = statistic(truth[rows], answers[:, 1:, rows]) if len(rows) else np.full((2, 1), np.nan)
            degraded = each.mean(1)
            return np.stack([list(map(overall, recorded, degraded)), recorded, degraded, each.min(1)], 1)

        exact = scores(np.arange(len(truth)))[1]
        sampled = (lambda rows: np.stack([scores(rows)[0], exact])) if champion_is_exact else scores
        # Bounds from Student's t can imply a score that is impossible, so they are clipped to its range.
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
    """Score both models on the clips of `test` that neither was trained on, and decide between them."""
    task, target = challenger.task, challenger.target
    if champion and (obstacle := _obstacle(challenger, champion)):
        return Verdict(False, f"No fair comparison: {obstacle}.")
    labelled = test[is_labelled(test, target.label)]
    models = [bundle for bundle in (challenger, champion) if bundle]
    seen = np.any([bundle.has_seen(labelled, challenger.labels) for bundle in models], axis=0)
    clips = labelled[~seen]
    if len(clips) < MIN_CLIPS:
        return Verdict(
            False,
            f"No fair comparison: the gate needs {MIN_CLIPS} test clips that are held out from the training "
            f"of every model that it compares, and found {len(clips)}.",
        )

    truth, answers = clips[target.label].to_numpy(), [answer(bundle, clips) for bundle in models]
    # Where there is no champion, its place keeps the trivial predictor's answer.
    columns = np.full((2, len(answers[0].versions()), len(clips)), task.metric.trivial(truth), object)
    for own, each in zip(columns, answers, strict=False):
        for row, predictions in zip(own, each.versions().values(), strict=True):
            row[clips.index.get_indexer(predictions.index)] = judged(task.metric, target, clips, predictions)
    new_classes = set()
    if champion and task.metric.discrete:
        # The champion is right when it gives a renamed speaker's old name, or a worse model could beat it.
        renamed = task.renamed(challenger, champion)
        columns[1] = np.vectorize(lambda name: renamed.get(name, name), [object])(columns[1])
        new_classes = task.classes(challenger.model) - task.classes(champion.model) - set(renamed.values())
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
    verdict = weigh(trials, task.metric, settings, champion is None, new_classes, target.name, outdated)
    recorded = [score_versions(task, target, clips, each)[AS_RECORDED] for each in answers]
    rates = {rate.name: [scores[rate.name] for scores in recorded] for rate in target.rates}
    figures = verdict.figures and replace(verdict.figures, left_out=int(seen.sum()), rates=rates)
    return Verdict(verdict.passed, verdict.reason + _rates_sentence(rates), figures)


def weigh(
    trials: Trials,
    metric: Metric,
    settings: GateSettings,
    first: bool,
    new_classes: set[str],
    noun: str,
    outdated: Outdated | None = None,
) -> Verdict:
    """Apply the gate's rules, which docs/registry.md lists.

    The `first` model of its name is compared with a trivial predictor. `new_classes` are those that only
    the challenger knows, and `noun` is what the verdict calls a class, such as "speaker".
    """

    def gain(some: Trials, statistic: Statistic = metric.statistic) -> PairedDifference:
        return some.gains(statistic, metric.discrete, settings.confidence)[0]

    whole, *parts = (
        trials.against_trivial(metric, settings.confidence)
        if first
        else trials.gains(metric.statistic, metric.discrete, settings.confidence)
    )
    recorded, degraded, worst = parts or (whole, None, None)
    by_slice = {
        name: gain(trials.where(mask), metric.in_slice(trials.truth))
        for name, mask in trials.slices.items()
        if not first and mask.sum() >= MIN_CLIPS
    }
    other = "a trivial predictor" if first else "the champion"
    named_parts = dict(
        zip((AS_RECORDED, "under conditions", "under the worst condition"), parts, strict=False)
    )
    figures = GateFigures(metric.name, other, settings.confidence, whole, by_slice, named_parts)
    confidently = f"with {settings.confidence * 100:g}% confidence"
    beyond_margin = f"by more than the margin of {settings.margin:g}"

    def verdict(passed: bool, finding: str, with_worst: bool = False) -> Verdict:
        scores = f"Its {metric.name} as recorded is {_against(recorded)} for {other}"
        if degraded:
            scores += f", and under conditions {_against(degraded)}"
        if worst and with_worst:
            scores += f". Under the worst condition it is {_against(worst)}"
        return Verdict(passed, f"{finding}. {scores}.", figures)

    if settings.floor is not None and recorded.challenger < settings.floor:
        return verdict(False, f"It scores below the floor of {settings.floor} that gate.floor sets")
    if worse := [name for name, change in by_slice.items() if change.high < -settings.margin]:
        return verdict(False, f"It is worse on {', '.join(worse)} {beyond_margin}, {confidently}")
    # An outdated champion may score near zero on the new labels, so beating it is not enough.
    if outdated and trials.against_trivial(metric, settings.confidence)[0].low <= 0:
        return verdict(False, f"The test clips do not show {confidently} that it beats a trivial predictor")

    # The mean over the conditions can hide a collapse under one of them, such as a change of level.
    more_robust = bool(worst and worst.low > settings.margin and whole.challenger >= whole.champion)
    if whole.low > 0 or more_robust:
        if degraded and degraded.high < 0:
            return verdict(False, f"It is worse under conditions, {confidently}")
        if worst and worst.high < -settings.margin:
            finding = f"It is worse under the worst condition {beyond_margin}, {confidently}"
            return verdict(False, finding, with_worst=True)
        if recorded.high < -settings.margin:
            return verdict(False, f"It is worse as recorded {beyond_margin}, {confidently}")
        if whole.low > 0:
            return verdict(True, f"It beats {other}, {confidently}")
        finding = f"It beats {other} under the worst condition, {confidently}, and scores no lower overall"
        return verdict(True, finding, with_worst=True)
    if outdated and whole.high >= 0:
        allowance = settings.margin if outdated.certain else 0
        if whole.challenger >= whole.champion - allowance:
            return verdict(True, f"It is not clearly worse, and {outdated.reason}")

    # One new class among many gives no significant gain overall, although the champion can never predict it.
    is_new = pd.Series(trials.truth).isin(new_classes).to_numpy()
    if whole.challenger > whole.champion and is_new.any() and (~is_new).sum() >= MIN_CLIPS:
        recall = np.mean(trials.answers[0, 0, is_new] == trials.truth[is_new])
        if recall >= MIN_NEW_CLASS_RECALL and gain(trials.where(~is_new)).low > -settings.margin:
            finding = (
                f"It knows {noun}s that the champion does not, and gets {recall:.0%} of their clips right. "
                f"On the other clips it is not worse {beyond_margin}, {confidently}"
            )
            return verdict(True, finding)
    return verdict(False, f"The test clips do not show {confidently} that it beats {other}")


def _against(difference: PairedDifference) -> str:
    return f"{difference.challenger:.3f} against {difference.champion:.3f}"


def _rates_sentence(rates: Mapping[str, list[float]]) -> str:
    """Each rate has the challenger's share of the clips and, if there is a champion, then the champion's."""
    clauses = [
        f"{own:.1%} are {name}" + "".join(f" ({share:.1%} by the champion)" for share in champions)
        for name, (own, *champions) in rates.items()
    ]
    return f" Of the clips as recorded, {' and '.join(clauses)}." if clauses else ""


def _obstacle(challenger: Bundle[Any], champion: Bundle[Any]) -> str:
    if challenger.about.synthetic and not champion.about.synthetic:
        return "the challenger was trained on synthetic speech, and the champion on real speech"
    return challenger.task.obstacle(challenger, champion)
