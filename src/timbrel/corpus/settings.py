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
    """The name of the table of clips in the corpus folder, if it is not `manifest.csv`, `.tsv` or `.xlsx`."""
    columns: dict[ColumnName, str] = Field(default_factory=dict)
    """Your table's header for a column, such as `{speaker: Talker}`; `""` ignores that column."""
    scale: tuple[float, float] | None = None
    """The ends of the rating scale, such as `[1, 7]`. Known corpora declare their own."""
    split: Literal["auto", "new"] = "auto"
    """`auto` keeps the corpus's own split where it suits the task; `new` ignores it."""
    test_sets: tuple[str, ...] = Field(("test", "test1"), min_length=1)
    """Which of the corpus's own test sets to test on. The others are left out."""
    test_share: float = Field(0.2, gt=0, le=0.5)
    """The share of speakers, sentences or clips held out for test, rounded up."""
    dev_share: float = Field(0.2, gt=0, le=0.5)
    """The share of the remaining speakers, sentences or clips held out for dev, rounded up."""
    merge: dict[str, str] = Field(default_factory=dict)
    """Emotions to relabel as another emotion, such as `{excited: happy}`."""
    emotions: tuple[str, ...] = ()
    """The emotions to use, after merging. Clips of any other are left out. Empty means all."""
    train_on: Filter = Field(default_factory=dict)
    """Keep only the training and dev clips with these values, such as `{language: Danish}`.

    A value may be a list.
    """
    test_on: Filter = Field(default_factory=dict)
    """Keep only the test clips with these values. Neither filter moves a speaker to another split."""
    max_unusable: float = Field(0.02, ge=0, le=1)
    """The share of clips that may be left out as unusable before the run stops."""
    max_clip_seconds: float = Field(600, ge=1, le=3600)
    """The longest usable clip, in seconds. Cut a longer recording into segments with `start` and `end`."""

    @field_validator("scale")
    @classmethod
    def _ascending(cls, scale: tuple[float, float] | None) -> tuple[float, float] | None:
        if scale and scale[0] >= scale[1]:
            raise ValueError("the lowest rating comes first, as in [1, 7]")
        return scale
