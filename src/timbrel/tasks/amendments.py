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
"""In a bundle's training record, the hashes of the recordings that amendments taught it."""


@dataclass(frozen=True)
class Places:
    """Where a project keeps them."""

    root: Path
    """For files in git."""
    home: Path
    """For files under DVC. It differs from `root` while DVC runs an experiment in a copy."""
    state: Path
    """For this machine's copies, which are the same on every branch."""
    cache: Path


class Amendments:
    """As it stands, no changes at all. The stages and the registry know only this much of them.

    They are a set of records, none of which is ever edited. So any two checkouts or registries agree by
    taking each other's, in any order.
    """

    @property
    def label(self) -> str:
        """A hash of the changes, or empty if there are none."""
        return ""

    def records(self) -> dict[str, Any]:
        """As JSON, by id, without those that a later one has cancelled."""
        return {}

    def receiving(self, records: Mapping[str, Any]) -> Self:
        """With another store's records too, which this machine then keeps."""
        return self

    def keep(self) -> None:
        """Keep all of them on this machine, whatever is checked out later."""

    def recognising(self, bundle: Bundle[Any]) -> Self:
        """Able to tell the bundle's corpus by its audio from now on, if they apply to it."""
        return self

    def dvc_folders(self) -> list[str]:
        """Those that retraining must pull, relative to the project."""
        return []

    def inputs_of_clips(self) -> Any:
        """JSON that changes whenever `allowed` would give another answer."""

    def allowed(self, clips: pd.DataFrame, corpus: str) -> pd.DataFrame:
        """The clips that may still be used. `corpus` is for a manifest that does not name each clip's."""
        return clips

    def applied_to(self, bundle: Bundle[Any]) -> Bundle[Any]:
        """The bundle with every change in force that this machine can make; itself if it has them all."""
        return bundle

    def lacking(self, bundle: Bundle[Any]) -> str:
        """Why `applied_to` must leave some change out of this bundle, and the remedy; or empty."""
        return ""

    def forbids(self, bundle: Bundle[Any]) -> bool:
        """Whether the bundle must not be served as it is."""
        return False

    def outdates(self, bundle: Bundle[Any]) -> bool:
        """Whether the bundle learnt from clips that may no longer be used."""
        return False
