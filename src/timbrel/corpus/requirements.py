"""What a task asks of a corpus."""

from dataclasses import dataclass
from typing import Literal

from timbrel.corpus.columns import RATINGS

HeldOut = Literal["speakers", "sentences"]


@dataclass(frozen=True)
class Requirements:
    task: str
    """The task's name, for messages and for its rows in the split file."""
    labels: tuple[str, ...]
    """Manifest columns. A clip is used if it has any of them."""
    holds_out: HeldOut
    """What dev and test hold out from training."""
    also_teach: str = ""
    """A column that serves as an auxiliary label. A clip with only this label trains, but is not scored."""
    classes: str = ""
    """The column of a classifier's classes. The training set needs at least two of its values."""

    @property
    def ratings(self) -> list[str]:
        return [label for label in self.labels if label in RATINGS]

    @property
    def described(self) -> str:
        """The labels in words, such as `arousal, valence or dominance rating`."""
        *others, last = self.labels
        return (f"{', '.join(others)} or {last}" if others else last) + (
            " rating" if len(self.ratings) == len(self.labels) else ""
        )
