"""What a task asks of a corpus."""

from dataclasses import dataclass
from typing import Literal

from timbrel.corpus.columns import RATINGS

HeldOut = Literal["speakers", "sentences"]


@dataclass(frozen=True)
class Requirements:
    task: str
    """Its name, for messages and for its rows in the file of splits."""
    labels: tuple[str, ...]
    """Manifest columns. A clip is used if it has any of them."""
    holds_out: HeldOut
    """What dev and test have that training never meets."""
    also_teach: str = ""
    """A column that lets a clip without `labels` train, though it cannot be scored."""
    classes: str = ""
    """A column that needs two values or more, all of which must train."""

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
