"""Speaker identification, as the task contract asks for it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from timbrel.corpus.columns import UNKNOWN_SPEAKER
from timbrel.corpus.requirements import Requirements
from timbrel.metrics.metric import ACCURACY
from timbrel.support.errors import Wording
from timbrel.tasks.amendments import Places
from timbrel.tasks.contract import Column, Rate, Target, Task
from timbrel.tasks.exhibits import Bars, Confusions, Exhibits, Figure
from timbrel.tasks.results import Callback, Evaluation, TrialResult
from timbrel.tasks.speaker.settings import TARGET, SpeakerParams, SpeakerSettings

if TYPE_CHECKING:
    import pandas as pd

    from timbrel.corpus.manifest import CorpusInfo
    from timbrel.tasks.bundle import Bundle
    from timbrel.tasks.dataset import Dataset
    from timbrel.tasks.measures import Measured
    from timbrel.tasks.speaker.enrolment import Enrolments
    from timbrel.tasks.speaker.model import SpeakerModel

LIMITS: Wording = (
    "It holds voiceprints, which are personal data. Identification is not authentication: it has no defence "
    "against recordings or cloned voices. Expect lower accuracy with other microphones and rooms."
)
COLUMNS = (
    Column("speaker", str, without_speech=UNKNOWN_SPEAKER),
    Column("nearest_speaker", str),
    Column("speaker_score", float),
)
RATES = (
    Rate("named correctly", "speaker", lambda truth, named: named == truth),
    Rate("named wrongly", "speaker", lambda truth, named: (named != truth) & (named != UNKNOWN_SPEAKER)),
)
CONFUSIONS_LISTED = 10
LARGEST_UNIT = 0.2
"""The largest share of the test clips in one bootstrap group.

Resampling a larger group would mostly vary its speaker's share of the test set.
"""


class SpeakerTask(Task[SpeakerSettings, "SpeakerModel"]):
    def objective(
        self, development: Dataset, seed: int
    ) -> Callable[[SpeakerSettings, Callback], TrialResult]:
        from timbrel.tasks.speaker.objective import Objective

        return Objective(development, seed)

    def train(
        self, development: Dataset, settings: Mapping[str, SpeakerSettings], seed: int, callback: Callback
    ) -> Mapping[str, SpeakerModel]:
        from timbrel.tasks.speaker.model import SpeakerModel

        def report(epoch: int, loss: float, scores: np.ndarray | None) -> None:
            callback(epoch, {"train_loss": loss})

        return {TARGET: SpeakerModel.fit(development, settings[TARGET], seed, report)}

    def evaluate(
        self,
        models: Mapping[str, SpeakerModel],
        predictions: pd.DataFrame,
        development: Dataset,
        test: Dataset,
        settings: Mapping[str, SpeakerSettings],
        seed: int,
    ) -> Evaluation:
        from timbrel.tasks.speaker.evaluation import evaluate_model

        return evaluate_model(models[TARGET], predictions, development, test, settings[TARGET], seed)

    def restore(self, config: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> SpeakerModel:
        from timbrel.tasks.speaker.model import SpeakerModel

        return SpeakerModel.restore(config, arrays)

    def exhibits(self, evaluation: Evaluation, test: pd.DataFrame, predictions: pd.DataFrame) -> Exhibits:
        tables = dict(evaluation.tables)
        figures: list[Figure] = [Confusions("speaker", test["speaker"], predictions["nearest_speaker"])]
        if len(by_emotion := tables["accuracy_by_emotion"]):
            figures.append(Bars("Accuracy by emotion", by_emotion.set_index("emotion")["accuracy"]))
        counts = tables.pop("confusion")
        mistakes = counts[counts["speaker"] != counts["predicted"]]
        return Exhibits(
            figures, tables | {"most_frequent_confusions": mistakes.nlargest(CONFUSIONS_LISTED, "clips")}
        )

    def measure(
        self, bundle: Bundle[SpeakerModel], clips: pd.DataFrame, predictions: pd.DataFrame, corpus: CorpusInfo
    ) -> Measured:
        from timbrel.tasks.speaker.elsewhere import measure

        return measure(bundle, clips, predictions, corpus)

    def card_facts(self, bundle: Bundle[SpeakerModel]) -> list[str]:
        return [f"Speakers: {len(bundle.model.roster)}"]

    def classes(self, model: SpeakerModel) -> set[str]:
        return set(model.roster)

    def resampling_units(self, clips: pd.DataFrame) -> pd.Series:
        """Group each speaker's clips by session, or else by sentence, or else leave each clip on its own.

        The roster is fixed, so the bootstrap resamples each speaker's recordings and not the speakers.
        """
        units, undecided = clips["id"], clips["id"].notna()
        for column in (self.resampled, "sentence"):
            groups = f"{column} " + clips["speaker"] + "/" + clips[column]
            is_small = groups.groupby(groups).transform("size") <= LARGEST_UNIT * len(clips)
            chosen = undecided & is_small & clips[column].ne("")
            units, undecided = units.mask(chosen, groups), undecided & ~chosen
        return units

    def renamed(self, challenger: Bundle[SpeakerModel], champion: Bundle[SpeakerModel]) -> dict[str, str]:
        from timbrel.tasks.speaker.roster import renamed_speakers

        return renamed_speakers(challenger, champion)

    def obstacle(self, challenger: Bundle[SpeakerModel], champion: Bundle[SpeakerModel]) -> str:
        from timbrel.tasks.speaker.roster import lost_speakers

        if lost := lost_speakers(challenger, champion):
            return (
                f"the challenger does not know {len(lost)} of the champion's speakers, such as {lost[0]!r} "
                "(`timbrel forget` removes a speaker on purpose)"
            )
        return ""

    def outdated(self, challenger: Bundle[SpeakerModel], champion: Bundle[SpeakerModel]) -> str:
        # The gate compares the nearest speakers, which a threshold does not change.
        if (wanted := challenger.model.false_accept_rate) != (old := champion.model.false_accept_rate):
            return f"the champion has a false_accept_rate of {old:g}, not the {wanted:g} now asked for"
        return ""

    def amendments(self, places: Places) -> Enrolments:
        from timbrel.tasks.speaker.enrolment import Enrolments

        return Enrolments.read(places)


SPEAKER = SpeakerTask(
    params=SpeakerParams,
    requirements=Requirements("speaker", labels=("speaker",), holds_out="sentences"),
    targets=(
        Target(
            TARGET, label="speaker", columns=COLUMNS, judged="nearest_speaker", marks_turns=True, rates=RATES
        ),
    ),
    metric=ACCURACY,
    resampled="session",
    limits=LIMITS,
)
