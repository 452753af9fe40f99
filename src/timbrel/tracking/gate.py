"""Whether a challenger replaces the champion, and why."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from timbrel.metrics import accuracy, ccc, rmse
from timbrel.params import GateSettings
from timbrel.tasks.bundle import Bundle
from timbrel.tracking.comparison import Comparison, Statistic, compare

MIN_CLIPS = 5
"""Fewer say nothing about a model, or about one emotion."""

SCALE_TOLERANCE = 0.25
"""How far the mean or deviation of the same clips' ratings may move, in deviations, on one scale."""


@dataclass(frozen=True)
class Verdict:
    passed: bool
    reason: str
    figures: dict[str, Any] = field(default_factory=dict)
    """`metric`, `against`, `confidence`, `left_out`, a `Comparison`'s fields, and those by `emotions`."""


def judge(
    challenger: Bundle,
    champion: Bundle | None,
    test: pd.DataFrame,
    predict: Callable[[Bundle, pd.DataFrame], pd.DataFrame],
    settings: GateSettings,
) -> Verdict:
    """Score both on the clips of `test` that flatter neither. `predict` gives prediction columns."""
    target = challenger.about.target
    if champion and (obstacle := _obstacle(challenger, champion)):
        return Verdict(False, f"No fair comparison: {obstacle}.")
    labelled = test[test[target].notna()]
    heard = np.any([bundle.has_heard(labelled) for bundle in (challenger, champion) if bundle], axis=0)
    clips = labelled[~heard]
    if len(clips) < MIN_CLIPS:
        return Verdict(False, f"No fair comparison: only {len(clips)} test clips are new to the models.")
    column = "nearest_speaker" if target == "speaker" else target
    trials = pd.DataFrame(
        {
            "truth": clips[target].to_numpy(),
            "challenger": predict(challenger, clips)[column].to_numpy(),
            "champion": predict(champion, clips)[column].to_numpy() if champion else _trivial(clips[target]),
            "speaker": clips["speaker"].where(clips["speaker"] != "", clips["id"]).to_numpy(),
            "emotion": clips["emotion"].to_numpy(),
        }
    )
    newcomers = challenger.roster - champion.roster if champion else set()
    verdict = weigh(trials, settings, first=champion is None, newcomers=newcomers)
    return Verdict(verdict.passed, verdict.reason, verdict.figures | {"left_out": int(heard.sum())})


def weigh(trials: pd.DataFrame, settings: GateSettings, first: bool, newcomers: set[str]) -> Verdict:
    """Decide from columns `truth`, `challenger`, `champion`, `speaker` and `emotion`.

    `newcomers` are speakers that only the challenger knows. A `first` model meets a trivial champion.
    """
    is_rating = pd.api.types.is_float_dtype(trials["truth"])
    metric, statistic = ("CCC", ccc) if is_rating else ("accuracy", accuracy)
    against = "a trivial predictor" if first else "the champion"
    overall = _compare(statistic, trials, settings)
    emotions = {} if first else _by_emotion(trials, is_rating, settings)
    figures = {"metric": metric, "against": against, "confidence": settings.confidence} | asdict(overall)
    figures["emotions"] = {emotion: asdict(comparison) for emotion, comparison in emotions.items()}
    scores = f"{metric} {overall.challenger:.3f} against {overall.champion:.3f} for {against}"
    sure = f"with {settings.confidence * 100:g}% confidence"

    if settings.floor is not None and overall.challenger < settings.floor:
        return Verdict(False, f"Below the floor of {settings.floor}: {scores}.", figures)
    if fallen := [emotion for emotion, gain in emotions.items() if gain.high < -settings.margin]:
        return Verdict(False, f"Worse on {', '.join(fallen)} by more than the margin: {scores}.", figures)
    if overall.low > 0:
        return Verdict(True, f"Better {sure}: {scores}.", figures)
    if overall.challenger > overall.champion and _adds_speakers(trials, newcomers, settings):
        return Verdict(True, f"Names new speakers, and holds the margin on the others: {scores}.", figures)
    return Verdict(False, f"Not better {sure}: {scores}.", figures)


def _compare(statistic: Statistic, trials: pd.DataFrame, settings: GateSettings) -> Comparison:
    values = trials[["truth", "challenger", "champion"]].to_numpy().T
    if not pd.api.types.is_float_dtype(trials["truth"]):
        values = pd.factorize(values.ravel())[0].reshape(values.shape)
    truth, challenger, champion = values
    speakers = pd.factorize(trials["speaker"])[0]
    return compare(statistic, truth, challenger, champion, speakers, settings.confidence)


def _by_emotion(trials: pd.DataFrame, is_rating: bool, settings: GateSettings) -> dict[str, Comparison]:
    def closeness(truth: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        # Ratings hardly vary within one emotion, which makes CCC there mostly noise.
        return -rmse(truth, prediction) / spread

    spread = (trials["truth"].std(ddof=0) or 1) if is_rating else 1
    return {
        str(emotion): _compare(closeness if is_rating else accuracy, rows, settings)
        for emotion, rows in trials.groupby("emotion")
        if emotion and len(rows) >= MIN_CLIPS
    }


def _adds_speakers(trials: pd.DataFrame, newcomers: set[str], settings: GateSettings) -> bool:
    """One new speaker among many is no sure gain overall, yet the champion can never name them."""
    is_new = trials["speaker"].isin(newcomers)
    new, shared = trials[is_new], trials[~is_new]
    if new.empty or len(shared) < MIN_CLIPS or accuracy(new["truth"], new["challenger"]) < 0.5:
        return False
    return _compare(accuracy, shared, settings).low > -settings.margin


def _trivial(truth: pd.Series) -> Any:
    return truth.mean() if pd.api.types.is_float_dtype(truth) else truth.mode()[0]


def _obstacle(challenger: Bundle, champion: Bundle) -> str | None:
    if challenger.about.synthetic and not champion.about.synthetic:
        return "the challenger was trained on synthetic speech, and the champion on real speech"
    if lost := sorted(champion.roster - challenger.roster):
        return (
            f"the challenger does not know {len(lost)} of the champion's speakers, such as {lost[0]!r} "
            "(`timbrel forget` removes a speaker on purpose)"
        )
    if "rating" in challenger.trained_on and _scale_changed(challenger, champion):
        return "the two were trained on different rating scales"
    return None


def _scale_changed(challenger: Bundle, champion: Bundle) -> bool:
    if challenger.about.scale and champion.about.scale:
        return challenger.about.scale != champion.about.scale
    new, old = challenger.trained_on, champion.trained_on
    _, in_new, in_old = np.intersect1d(new["clip"], old["clip"], return_indices=True)
    now, before = new["rating"], old["rating"]
    if len(in_new) >= MIN_CLIPS:
        now, before = now[in_new], before[in_old]
    moved = max(abs(now.mean() - before.mean()), abs(now.std() - before.std()))
    return bool(moved > SCALE_TOLERANCE * max(now.std(), before.std()))
