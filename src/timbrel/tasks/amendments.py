"""Changes that users make to a task's models, such as enrolling a speaker. They outlive every retraining."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    import pandas as pd

    from timbrel.tasks.bundle import Bundle

AMENDED_WITH = "enrolment"
"""The key, in a bundle's training record, of the hashes of the recordings that amendments added."""


@dataclass(frozen=True)
class Places:
    """The folders in which a project keeps its amendments."""

    root: Path
    """Holds the files that are in git."""
    home: Path
    """Holds the files that are under DVC. It differs from `root` while DVC runs an experiment in a copy."""
    state: Path
    """Holds this machine's own copies, which are the same on every branch."""
    cache: Path


class Amendments:
    """The interface that the stages and the registry use. This base class holds no changes.

    Amendments are a set of records that are never edited. So two checkouts or registries come to agree by
    copying each other's records, in any order.
    """

    @property
    def label(self) -> str:
        """A hash of the changes, or empty if there are none."""
        return ""

    def records(self) -> dict[str, Any]:
        """The records as JSON, by id, without those that a later record has cancelled."""
        return {}

    def receiving(self, records: Mapping[str, Any]) -> Self:
        """These amendments and another store's `records`, which are also saved on this machine."""
        return self

    def keep(self) -> None:
        """Save every record on this machine, so that it stays in force whatever is checked out later."""

    def recognising(self, bundle: Bundle[Any]) -> Self:
        """With a sample of the bundle's audio hashes, by which its corpus is recognised after a rename.

        No sample is added unless some change applies to that corpus.
        """
        return self

    def dvc_folders(self) -> list[str]:
        """The folders that retraining must pull with DVC, relative to the project."""
        return []

    def inputs_of_clips(self) -> Any:
        """JSON that changes whenever `allowed` would give another answer."""

    def allowed(self, clips: pd.DataFrame, corpus: str) -> pd.DataFrame:
        """The clips that may still be used. `corpus` names their corpus if they have no such column."""
        return clips

    def applied_to(self, bundle: Bundle[Any]) -> Bundle[Any]:
        """The bundle with every change that this machine can apply, or the same object if none is due."""
        return bundle

    def lacking(self, bundle: Bundle[Any]) -> str:
        """Why `applied_to` cannot apply some change to this bundle, and the remedy. Empty if it can."""
        return ""

    def forbids(self, bundle: Bundle[Any]) -> bool:
        """Whether the bundle must not be served as it is."""
        return False

    def outdates(self, bundle: Bundle[Any]) -> bool:
        """Whether the bundle learnt from clips that may no longer be used."""
        return False
