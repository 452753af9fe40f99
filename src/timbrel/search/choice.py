"""Choosing the best trial for each target, ignoring differences within the development set's noise."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from optuna.trial import FrozenTrial

from timbrel.search.trial import STORED_RESULT
from timbrel.tasks.results import DEV_CLIPS, Choice

NOISE_OF_ONE_CLIP = 0.5
"""The standard error of a difference between two trials is about this over the root of the dev set's size."""
FRONT_END_MARGIN = 0.01
"""What another front end must gain, beyond the noise, to be preferred to the one that is listed first."""


def choose(complete: Sequence[FrozenTrial], first_front_end: Any) -> dict[str, Choice]:
    """Choose each target's trial.

    All targets take the trial with the best mean score, so that they can share a network. A target takes
    another trial only if that one is better for it by more than the noise.
    """
    results = [STORED_RESULT.read(trial.user_attrs["result"]) for trial in complete]
    noise = NOISE_OF_ONE_CLIP / results[0].metrics.get(DEV_CLIPS, float("inf")) ** 0.5
    merits = []
    for trial, result in zip(complete, results, strict=True):
        is_first = trial.user_attrs["values"].get("front_end", first_front_end) == first_front_end
        handicap = 0 if is_first else noise + FRONT_END_MARGIN
        merits.append({target: score - handicap for target, score in result.scores.items()})

    places = range(len(complete))
    leader, choices = max(places, key=lambda place: fmean(merits[place].values())), {}
    for target in merits[leader]:
        own = [merits[place][target] + noise * (place == leader) for place in places]
        trial, result = complete[best := own.index(max(own))], results[best]
        values = trial.user_attrs["values"] | result.learned.get(target, {})
        choices[target] = Choice(trial.user_attrs["number"], result.scores[target], values)
    return choices
