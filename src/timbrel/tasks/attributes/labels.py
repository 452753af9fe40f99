"""The training targets of the attribute networks. NaN stands for an unknown value."""

import numpy as np
import pandas as pd

from timbrel.corpus.columns import RATINGS
from timbrel.tasks.dense.examples import standardised

MOST_EMOTIONS = 10
FEWEST_RATED_OF_AN_EMOTION = 5


def rated_attributes(clips: pd.DataFrame) -> list[str]:
    """The attributes with enough ratings for a CCC."""
    return [attribute for attribute in RATINGS if clips[attribute].count() >= 2]


def ratings_of(clips: pd.DataFrame) -> pd.DataFrame:
    return clips[rated_attributes(clips)]


def implied_ratings(clips: pd.DataFrame, attributes: list[str]) -> np.ndarray:
    """`[clips, attributes]`: for a clip without ratings, the mean standardised rating of its emotion."""
    ratings = pd.DataFrame(standardised(clips[attributes]), clips.index)
    by_emotion = ratings.groupby(clips["emotion"])
    known = by_emotion.transform("count") >= FEWEST_RATED_OF_AN_EMOTION
    unrated = clips[list(RATINGS)].isna().all(axis=1) & (clips["emotion"] != "")
    return by_emotion.transform("mean").where(known).where(unrated, axis=0).to_numpy(np.float32)


def emotion_indicators(clips: pd.DataFrame) -> np.ndarray:
    """`[clips, emotions]`: standardised indicators of the commonest labels."""
    labels = clips["emotion"]
    common = labels[labels != ""].value_counts().sort_index().nlargest(MOST_EMOTIONS).index
    indicators = pd.DataFrame({name: labels == name for name in common}, labels.index, dtype=float)
    varied = indicators[labels != ""].loc[:, lambda frame: frame.std() > 0]
    return standardised(varied.reindex(labels.index))
