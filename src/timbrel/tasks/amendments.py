"""Changes that users make to a task's models, such as enrolling a speaker. They outlive every retraining."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from timbrel.support.files import hash_json

if TYPE_CHECKING:
    import pandas as pd

    from timbrel.tasks.bundle import Bundle

AMENDED_WITH = "enrolment"
"""In a bundle's training record, the hashes of the recordings that amendments taught it."""


@dataclass(frozen=True)
class Places:
    """Where a project keeps them."""

    root: Path
    """For files in git."""
    home: Path
    """For files under DVC. It differs from `root` while DVC runs an experiment in a copy."""
    cache: Path
    corpus_name: str


class Amendments:
    """As it stands, no changes at all. The stages and the registry know only this much of them."""

    revision: int = 0
    """Counts the changes, so that a registry can tell an old checkout's from a new one's."""

    @property
    def label(self) -> str:
        """The revision, a space, and a hash of the changes."""
        return f"{self.revision} {hash_json(self.changes())}"

    def changes(self) -> Any:
        """All of them, as JSON."""

    def dvc_folders(self) -> list[str]:
        """Those that retraining must pull, relative to the project."""
        return []

    def inputs_of_clips(self) -> Any:
        """JSON that changes whenever `allowed` would give another answer."""

    def allowed(self, clips: pd.DataFrame) -> pd.DataFrame:
        """The clips that may still be used."""
        return clips

    def applied_to(self, bundle: Bundle[Any]) -> Bundle[Any]:
        """The bundle with every change in force."""
        return bundle
