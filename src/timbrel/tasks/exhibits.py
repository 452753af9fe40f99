"""What a task shows of its test results. The report does the drawing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Scatter:
    """Predicted against true values of `name`."""

    name: str
    truth: pd.Series
    predicted: pd.Series


@dataclass(frozen=True)
class Confusions:
    """A confusion matrix of the classes of `name`, such as `speaker`."""

    name: str
    truth: pd.Series
    predicted: pd.Series


@dataclass(frozen=True)
class Bars:
    title: str
    values: pd.Series
    """Indexed by their labels."""


Figure = Scatter | Confusions | Bars


@dataclass(frozen=True)
class Exhibits:
    figures: list[Figure]
    tables: dict[str, pd.DataFrame]
