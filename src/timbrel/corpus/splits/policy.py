"""The interface of a split policy. A task chooses one through `Requirements.holds_out`."""

from abc import ABC, abstractmethod

import pandas as pd

from timbrel.corpus.manifest import Checked
from timbrel.corpus.recipes.recipe import Recipe
from timbrel.corpus.splits.drawing import RANK, Drawing


class SplitPolicy(ABC):
    column: str
    """The label that is held out: none of its values may be in two splits."""
    closed_set: bool
    """Whether every speaker is in the training set. Otherwise each speaker is in only one split."""
    fewest_speakers: int
    fills_a_split: str
    """What a user adds when a split is left empty."""

    @abstractmethod
    def fixed_test(self, recipe: Recipe) -> tuple[str, ...]:
        """The values of `column` that a known corpus always tests on."""

    @abstractmethod
    def objection(self, speakers_seen: float, sentences_seen: float) -> str:
        """Why a corpus's own split does not suit, or empty if it does.

        The arguments are the shares of its held-out speakers and sentences that are also in its training set.
        """

    @abstractmethod
    def draw(self, clips: pd.DataFrame, drawing: Drawing) -> Checked:
        """`clips` with their `split`, starting from the column `given`."""

    def separation(self, clips: pd.DataFrame) -> pd.Series:
        """The rank of the given split, for each clip whose `column` must stay within that split."""
        return clips.loc[(clips[self.column] != "") & (clips["given"] != ""), "given"].map(RANK)

    def check(self, clips: pd.DataFrame) -> Checked:
        """Drop the clips that cannot be used once the splits are drawn, and note any caveats."""
        return clips, []
