"""How a corpus is read and split: `tasks.<task>.data`."""

from pydantic import Field

from timbrel.settings import Settings


class DataSettings(Settings):
    max_unusable: float = Field(0.02, ge=0, le=1)
    """The share of clips that may be left out as unusable before the run stops."""
