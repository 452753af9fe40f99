"""A speaker model's test figures: closed set, by emotion, among strangers, and beside a baseline."""

import re

import numpy as np
import pandas as pd

from timbrel.corpus.columns import UNKNOWN_SPEAKER
from timbrel.metrics.identification import equal_error_rate, named_at, top_k_accuracy
from timbrel.support.errors import TrainingError
from timbrel.support.progress import note
from timbrel.tasks.dataset import Dataset
from timbrel.tasks.results import AS_RECORDED, Evaluation, TargetScores
from timbrel.tasks.speaker.adapted_cascade import AdaptedCascade
from timbrel.tasks.speaker.folds import stand_ins
from timbrel.tasks.speaker.model import SpeakerModel
from timbrel.tasks.speaker.settings import BASELINE_SYSTEM, TARGET, SpeakerSettings
from timbrel.tasks.speaker.systems import fit_identifier
from timbrel.tasks.speaker.training_set import Identifier, TrainingSet, utterances


def columns_of(roster: list[str], clips: pd.DataFrame) -> np.ndarray:
    """Each clip's speaker's column in the scores; -1 for a speaker who is not on the roster."""
    return pd.Index(roster).get_indexer(clips["speaker"])


def ranking_metrics(speakers: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    return {
        "accuracy": top_k_accuracy(speakers, scores, 1),
        "top5_accuracy": top_k_accuracy(speakers, scores, 5),
        "equal_error_rate": equal_error_rate(speakers, scores),
    }


def accuracy_by_emotion(clips: pd.DataFrame, correct: np.ndarray) -> pd.DataFrame:
    labelled = clips.assign(correct=correct)[clips["emotion"] != ""]
    return labelled.groupby("emotion")["correct"].agg(clips="size", accuracy="mean").reset_index()


def emotion_metrics(clips: pd.DataFrame, correct: np.ndarray) -> dict[str, float]:
    table = accuracy_by_emotion(clips, correct)
    keys = (re.sub(r"\W+", "_", emotion.lower()) for emotion in table["emotion"])
    return {f"accuracy_{key}": float(share) for key, share in zip(keys, table["accuracy"], strict=True)}


def variants(system: str, identifier: Identifier) -> dict[str, Identifier]:
    """The system under its name and, if it has a network, the same system without it."""
    if isinstance(identifier, AdaptedCascade) and identifier.fusion.networks:
        return {system: identifier, f"{system} without its network": identifier.without_network()}
    return {system: identifier}


def stranger_metrics(model: SpeakerModel, test: Dataset, strangers: np.ndarray) -> dict[str, float]:
    """The open-set metrics of a model that was trained without the speakers in `strangers`."""
    scores = model.identifier.scores(utterances(test, model.views))
    named, is_stranger = model.decide(scores)["speaker"], test.clips["speaker"].isin(strangers).to_numpy()
    speakers, best = columns_of(model.roster, test.clips)[~is_stranger], scores[is_stranger].max(1)
    return {
        "false_accept_rate": float((named[is_stranger] != UNKNOWN_SPEAKER).mean()),
        "named_among_strangers": float((named == test.clips["speaker"].to_numpy())[~is_stranger].mean()),
        "named_at_exact_rate": named_at(speakers, scores[~is_stranger], best, model.false_accept_rate),
    }


def evaluate_model(
    model: SpeakerModel,
    predictions: pd.DataFrame,
    development: Dataset,
    test: Dataset,
    settings: SpeakerSettings,
    seed: int,
) -> Evaluation:
    clips, frames = test.clips, utterances(test, model.views)
    truth, nearest = clips["speaker"].to_numpy(), predictions["nearest_speaker"].to_numpy()
    speakers, correct = columns_of(model.roster, clips), truth == nearest
    own = ranking_metrics(speakers, model.identifier.scores(frames)) | {"accuracy": float(correct.mean())}

    others = variants(model.system, model.identifier).items()
    systems = {
        name: own if each is model.identifier else ranking_metrics(speakers, each.scores(frames))
        for name, each in others
    }
    if model.system != BASELINE_SYSTEM:
        baseline = SpeakerSettings(system=BASELINE_SYSTEM)
        training_set = TrainingSet.of(development, baseline, seed)
        scores = fit_identifier(training_set, baseline).scores(utterances(test, baseline.views()))
        systems[BASELINE_SYSTEM] = ranking_metrics(columns_of(training_set.roster, clips), scores)

    among_strangers = _among_strangers(development, test, settings, seed)
    metrics = own | emotion_metrics(clips, correct) | among_strangers.get(AS_RECORDED, {})
    accepted = {version: each["false_accept_rate"] for version, each in among_strangers.items()}
    metrics |= {
        f"false_accept_rate_under_{name}": rate for name, rate in accepted.items() if name != AS_RECORDED
    }
    pairs = pd.DataFrame({"speaker": truth, "predicted": nearest})
    tables = {
        "accuracy_by_emotion": accuracy_by_emotion(clips, correct),
        "confusion": pairs.groupby(["speaker", "predicted"]).size().rename("clips").reset_index(),
        "baselines": pd.DataFrame(systems).T.rename_axis("system").reset_index(),
        "strangers": pd.DataFrame(accepted.items(), columns=["condition", "strangers_accepted"]),
    }
    named = {f"test_{name}": value for name, value in metrics.items()}
    baselines = {name: each["accuracy"] for name, each in systems.items() if name != model.system}
    return Evaluation(
        {TARGET: TargetScores(metrics["accuracy"], named, baselines=baselines)},
        tables=tables,
        caveats=_false_accept_caveats(accepted, settings),
    )


def _among_strangers(
    development: Dataset, test: Dataset, settings: SpeakerSettings, seed: int
) -> dict[str, dict[str, float]]:
    """The open-set metrics as recorded and under each condition.

    The real model was trained on every speaker, so they come from a model trained without every third one.
    """
    strangers = stand_ins(development.clips["speaker"])
    if test.clips["speaker"].isin(strangers).nunique() < 2:
        note(
            "False accepts are not measured: the test set has too few speakers to hold some out as strangers."
        )
        return {}
    try:
        refitted = SpeakerModel.fit(
            development.where(~development.clips["speaker"].isin(strangers)), settings, seed
        )
    except TrainingError as error:
        note(
            f"False accepts are not measured: no model can be fitted without a third of the speakers. {error}"
        )
        return {}
    versions = {AS_RECORDED: test} | {
        condition.name: test.under(condition) for condition in test.conditions("test")
    }
    return {
        name: stranger_metrics(refitted, version, strangers)
        for name, version in versions.items()
        if version.clips["speaker"].isin(strangers).nunique() == 2
    }


def _false_accept_caveats(accepted: dict[str, float], settings: SpeakerSettings) -> list[str]:
    if not accepted:
        return ["There are too few speakers to measure how many strangers are accepted."]
    worst = max(accepted, key=accepted.__getitem__)
    if accepted[worst] <= settings.false_accept_rate:
        return []
    where = AS_RECORDED if worst == AS_RECORDED else f"under the condition {worst}"
    return [
        f"{accepted[worst]:.1%} of strangers' clips were given a name {where}, against "
        f"the {settings.false_accept_rate:.1%} asked for. Training on more speakers makes the threshold more "
        "reliable, and a lower false_accept_rate makes it stricter."
    ]
