"""How to recognise a forgotten person's data in the registry and in the project's stores."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from timbrel.corpus.names import comparable, person
from timbrel.tasks.bundle import Bundle


@dataclass(frozen=True)
class Person:
    names: set[str]
    """Every spelling of their name that was found."""
    speakers: Mapping[str, set[str]]
    """Their speaker labels in each corpus."""
    audio: set[str]
    """The short `clip` and `sound` hashes of their clips and enrolment recordings."""
    objects: set[str]
    """DVC's hashes of the files that hold their enrolment recordings and nothing else."""
    rows: Callable[[pd.DataFrame], pd.Series]
    """Which rows of a table of labels are theirs."""
    is_named_by: Callable[[Bundle[Any]], bool]

    def is_stored_in(self, bundle: Bundle[Any]) -> bool:
        """Whether the bundle's files hold their name or labels. Pass it as `Bundle.load` returns it.

        A bundle that was loaded in that way has `labels` only if its own files hold them.
        """
        return self.is_named_by(bundle) or (
            bundle.labels is not None and bool(self.rows(bundle.labels).any())
        )

    def is_mentioned_in(self, text: str) -> bool:
        names = "|".join(re.escape(person(name)) for name in self.names)
        return bool(re.search(rf"(?<![^\W_])(?:{names})(?![^\W_])", comparable(text)))


@dataclass(frozen=True)
class Trace:
    """Something that holds a person's name, voice or labels."""

    description: str
    erase: Callable[[], object]
