"""A speaker model on other recordings of the people whom it knows, and on strangers."""

import pandas as pd

from timbrel.corpus.columns import UNKNOWN_SPEAKER
from timbrel.corpus.labels import map_distinct
from timbrel.corpus.manifest import CorpusInfo
from timbrel.corpus.names import person
from timbrel.metrics.scores import accuracy
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.measures import Measure, Measured
from timbrel.tasks.speaker.model import SpeakerModel


def measure(
    bundle: Bundle[SpeakerModel], clips: pd.DataFrame, predictions: pd.DataFrame, corpus: CorpusInfo
) -> Measured:
    """Speakers are matched by name, except in a published corpus that the model did not train on.

    The ids of such a corpus, such as `01`, mean nothing outside it, so all its speakers count as strangers.
    """
    if not len(labelled := clips.loc[clips["speaker"] != "", "speaker"]):
        return Measured([], ["The corpus has no speaker labels."])
    roster = {person(name): name for name in bundle.model.roster}
    prefix = bundle.prefix_of(corpus)
    if prefix is None and corpus.citation:
        roster = {}
    truth = map_distinct(labelled, lambda name: roster.get(person((prefix or "") + name)))
    known, strangers = truth.dropna(), truth.index[truth.isna()]

    def share(name: str, counted: pd.Series) -> Measure:
        return Measure(name, accuracy, pd.Series(True, counted.index), counted)

    measures, named = [], predictions["speaker"]
    if len(known):
        nearest = predictions.loc[known.index, "nearest_speaker"].fillna("")
        measures.append(Measure("accuracy", accuracy, known, nearest))
        for rate in bundle.target.rates:
            counted = rate.counts(known.to_numpy(), predictions.loc[known.index, rate.column].to_numpy())
            measures.append(share(rate.name, pd.Series(counted, known.index)))
    if len(strangers):
        measures.append(share("strangers accepted", named[strangers] != UNKNOWN_SPEAKER))
    return Measured(measures, [f"It knows {known.nunique()} of the corpus's {labelled.nunique()} speakers."])
