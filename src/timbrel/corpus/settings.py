"""How a corpus is read and split: `tasks.<task>.data`."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field, field_validator

from timbrel.corpus.columns import TABLE_COLUMNS
from timbrel.support.settings import Settings

if TYPE_CHECKING:  # a type checker cannot read a Literal that is computed
    ColumnName = str
else:
    ColumnName = Literal[TABLE_COLUMNS]


Filter = dict[str, str | int | float | list[str | int | float]]
"""By column, the values to keep."""


class DataSettings(Settings):
    table: str = ""
    """The table of clips, in the corpus folder, where it is not `manifest.csv`, `.tsv` or `.xlsx`."""
    columns: dict[ColumnName, str] = Field(default_factory=dict)
    """Your table's header for a column, such as `{speaker: Talker}`; `""` ignores that column."""
    scale: tuple[float, float] | None = None
    """The ends of the rating scale, such as `[1, 7]`. Known corpora declare their own."""
    split: Literal["auto", "new"] = "auto"
    """`auto` keeps the corpus's own split where it suits the task; `new` ignores it."""
    test_sets: tuple[str, ...] = Field(("test", "test1"), min_length=1)
    """Which of a corpus's own test sets are tested on. The others are left out."""
    test_share: float = Field(0.2, gt=0, le=0.5)
    """The share of speakers, sentences or clips held out for test, rounded up."""
    dev_share: float = Field(0.2, gt=0, le=0.5)
    """The share of the rest held out for dev, rounded up."""
    merge: dict[str, str] = Field(default_factory=dict)
    """Emotions that count as another, such as `{excited: happy}`."""
    emotions: tuple[str, ...] = ()
    """The emotions to use, after merging. Clips of any other are left out. Empty means all."""
    train_on: Filter = Field(default_factory=dict)
    """Train and dev keep only clips with these values, such as `{language: Danish}`, or lists of them."""
    test_on: Filter = Field(default_factory=dict)
    """Likewise for test. Neither filter moves a speaker to another split."""
    max_unusable: float = Field(0.02, ge=0, le=1)
    """The share of clips that may be left out as unusable before the run stops."""
    max_clip_seconds: float = Field(600, ge=1, le=3600)
    """Longer clips are unusable until `start` and `end` cut them into segments."""

    @field_validator("scale")
    @classmethod
    def _ascending(cls, scale: tuple[float, float] | None) -> tuple[float, float] | None:
        if scale and scale[0] >= scale[1]:
            raise ValueError("the lowest rating comes first, as in [1, 7]")
        return scale
