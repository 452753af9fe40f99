"""Whether two models were trained on different rating scales, or only on corrected ratings."""

import numpy as np
import pandas as pd

from timbrel.corpus.columns import RATINGS
from timbrel.tasks.attributes.model import AttributeModel
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.labels import same_audio

FEWEST_SHARED_CLIPS = 5
SAME_RATINGS = 0.99
"""Two sets of ratings that correlate more than this are the same judgements, whatever their scales."""
RESCALED_BY = 0.25
"""If the mean or spread of the same judgements moves by more standard deviations, the scale has changed."""
ENDS_MOVED_BY = 0.22
"""If the lowest or highest rating moves by more than this share of the range, the scale has changed."""


def scale_changed(challenger: Bundle[AttributeModel], champion: Bundle[AttributeModel]) -> bool:
    if challenger.about.scale and champion.about.scale:
        return challenger.about.scale != champion.about.scale
    new, old, attribute = challenger.training_labels, champion.training_labels, challenger.about.target
    if new is None or old is None:
        scales = (bundle.model.scale for bundle in (challenger, champion))
        return _ends_moved(*(np.array([scale.lowest, scale.highest]) for scale in scales))
    now = same_audio(old, new).filter(RATINGS).dropna(axis=1, how="all")
    before = old.loc[now.index, attribute]
    if attribute in now and (now[attribute] + before).count() >= FEWEST_SHARED_CLIPS:
        if now.apply(lambda ratings: _unchanged(ratings, before)).any():
            return False  # they may have moved to another column, as when two headers were swapped
        if _same_judgements(now[attribute], before):
            return True
    # A corpus's attributes share one scale, so pooling them gives a better estimate of its ends.
    shared = [name for name in RATINGS if all(name in each and each[name].count() for each in (new, old))]
    return _ends_moved(*(np.nanquantile(each[shared].to_numpy(float), (0.01, 0.99)) for each in (new, old)))


def _same_judgements(now: pd.Series, before: pd.Series) -> bool:
    with np.errstate(invalid="ignore", divide="ignore"):
        return bool(now.corr(before) > SAME_RATINGS)


def _unchanged(now: pd.Series, before: pd.Series) -> bool:
    rated = (now + before).notna()
    now, before = now[rated], before[rated]
    if len(now) < FEWEST_SHARED_CLIPS or not _same_judgements(now, before):
        return False
    moved = max(abs(now.mean() - before.mean()), abs(now.std() - before.std()))
    return bool(moved <= RESCALED_BY * max(now.std(), before.std()))


def _ends_moved(now: np.ndarray, before: np.ndarray) -> bool:
    return bool(np.abs(now - before).max() > ENDS_MOVED_BY * max(np.ptp(now), np.ptp(before)))
