"""Which of a speaker model's speakers came from its corpus, and which were enrolled, renamed or lost."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from timbrel.corpus.names import person

if TYPE_CHECKING:
    from timbrel.tasks.bundle import Bundle
    from timbrel.tasks.speaker.model import SpeakerModel

ENROLLED = "enrolled"
"""The key, in a bundle's training record, of the names that came from enrolment and not from the corpus."""


def enrolled_speakers(bundle: Bundle[SpeakerModel]) -> set[str]:
    return set(map(str, bundle.trained_on.get(ENROLLED, ())))


def corpus_speakers(bundle: Bundle[SpeakerModel]) -> set[str]:
    return set(bundle.model.roster) - enrolled_speakers(bundle)


def renamed_speakers(challenger: Bundle[SpeakerModel], champion: Bundle[SpeakerModel]) -> dict[str, str]:
    """Maps each of the champion's names that the challenger lacks to its new name, by spelling or audio."""
    from timbrel.tasks.labels import names_now

    spelling = {person(name): name for name in challenger.model.roster}
    before, now = champion.labels, challenger.labels
    by_audio = {} if before is None or now is None else names_now(before, now)
    gone = set(champion.model.roster) - set(challenger.model.roster)
    return {name: new for name in gone if (new := spelling.get(person(name)) or by_audio.get(name))}


def lost_speakers(challenger: Bundle[SpeakerModel], champion: Bundle[SpeakerModel]) -> list[str]:
    """The champion's speakers whom the challenger knows neither by that name nor by another."""
    lost = set(champion.model.roster) - {*challenger.model.roster, *renamed_speakers(challenger, champion)}
    if champion.labels is None and np.isin(champion.trained_on["clip"], challenger.trained_on["clip"]).all():
        lost -= corpus_speakers(champion)  # nobody can have left while all the audio is still there
    return sorted(lost)
