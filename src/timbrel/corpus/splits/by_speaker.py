"""Speaker-independent splits: dev and test hold speakers that are not in the training set."""

import pandas as pd

from timbrel.corpus.columns import SPLITS
from timbrel.corpus.manifest import Checked, Finding
from timbrel.corpus.recipes.recipe import Recipe
from timbrel.corpus.splits.drawing import Drawing, label_groups
from timbrel.corpus.splits.policy import SplitPolicy


class BySpeaker(SplitPolicy):
    column = "speaker"
    closed_set = False
    fewest_speakers = len(SPLITS)
    fills_a_split = "speakers"

    def fixed_test(self, recipe: Recipe) -> tuple[str, ...]:
        return recipe.test_speakers

    def objection(self, speakers_seen: float, sentences_seen: float) -> str:
        return (
            "holds out sentences of the same speakers" if speakers_seen >= 0.5 and sentences_seen == 0 else ""
        )

    def draw(self, clips: pd.DataFrame, drawing: Drawing) -> Checked:
        named, findings = clips["speaker"] != "", []
        groups = label_groups(clips, "speaker").where(named, drawing.recording_groups(clips))
        if not named.all():
            message = (
                f"{(~named).sum()} of {len(clips)} clips name no speaker, so a voice may be in two splits "
                "and the result may be speaker-dependent. Label the speakers to rule that out."
            )
            findings.append(Finding("note", "speaker-dependent", message))
        # An unlabelled clip could be of any speaker, so it goes to train if the named speakers can fill dev
        # and test.
        enough_named = clips.loc[named, "speaker"].nunique() >= len(SPLITS)
        splits = drawing.draw(groups, clips["given"], train_only=~named & enough_named)
        return clips.assign(split=splits), findings
