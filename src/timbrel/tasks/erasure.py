"""A forgotten person, as the registry and the project's stores can recognise them."""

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
    """Every spelling that was found."""
    speakers: Mapping[str, set[str]]
    """By corpus, the labels that are theirs."""
    audio: set[str]
    """The short `clip` and `sound` hashes of their clips and enrolment recordings."""
    objects: set[str]
    """The files in DVC that hold their enrolment recordings and nothing else."""
    rows: Callable[[pd.DataFrame], pd.Series]
    """Which rows of a table of labels are theirs."""
    is_named_by: Callable[[Bundle[Any]], bool]

    def is_stored_in(self, bundle: Bundle[Any]) -> bool:
        """For a bundle as `Bundle.load` gives it, which has labels only if its files hold them."""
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
