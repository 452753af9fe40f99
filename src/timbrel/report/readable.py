"""Tables as a reader wants them: headings in words, and one format of numbers in each column."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from timbrel.report.tables import DECIMALS

TITLES = {
    "errors": "Errors by emotion and slice",
    "scores": "Scores as recorded",
    "conditions": "Scores under each condition",
    "by_slice": "Scores by slice",
    "by_speaker": "Scores by speaker",
    "strangers": "False accepts of unknown speakers",
    "cross_validation": "Cross-validation on train and dev",
}
HEADINGS = {
    "ccc": "CCC",
    "uar": "UAR",
    "rmse": "RMSE",
    "pearson": "Pearson's r",
    "top5_accuracy": "Top-5 accuracy",
    "mean_error": "Mean error",
    "strangers_accepted": "False-accept rate",
    "share_wrong": "Error rate",
    "stop_epoch": "Stopped early at epoch",
}
NOTES = {
    "Mean error": "The mean error is the prediction minus the rating, so it is negative where predictions "
    "are too low.",
    "False-accept rate": "This is the share of clips by unknown speakers that were given a name. It is "
    "measured on a second model, which was trained without those speakers.",
    "Named correctly": "Accuracy counts the nearest speaker, whatever the score. A clip is named only if "
    "its score also passes the threshold, and is otherwise reported as unknown.",
    "Stretch": "Stretch is the factor by which predictions are widened about the mean rating.",
}
"""By heading, the explanation that stands above any table with such a column."""
ENDS = (("low", "high"), ("uar_low", "uar_high"))
MAX_DECIMALS = 6
LONG_WORD = 16
"""A longer word, such as a path, may be broken anywhere to fit the page."""


def title(name: str) -> str:
    return TITLES.get(name, heading(name))


def heading(name: str) -> str:
    words = HEADINGS.get(name, name.replace("_", " "))
    return words[:1].upper() + words[1:]


def readable(table: pd.DataFrame, settings: Collection[str] = ()) -> pd.DataFrame:
    """Every cell as text. An interval's two ends become one column, and an empty column is left out.

    The columns in `settings` get more decimals where they need them, as for a small learning rate.
    """
    columns = table.dropna(axis=1, how="all").items()
    text = pd.DataFrame({name: _formatted(values, name in settings) for name, values in columns})
    for low, high in ENDS:
        if low in text and high in text:
            text[low] = text[low] + " to " + text.pop(high)
            text = text.rename(columns={low: "95% interval"})
    return text.rename(columns=heading)


def has_long_word(text: str) -> bool:
    return any(len(word) > LONG_WORD for word in text.split())


def least_width(table: pd.DataFrame) -> int:
    """About how many characters wide a table of text must be to stay legible, with two between columns."""

    def needed(text: str) -> int:
        longest_word = max(map(len, text.split()), default=0)
        return max(min(longest_word, LONG_WORD), min(len(text) // 4, 40))  # prose needs longer lines

    return sum(max(map(needed, [str(name), *cells])) + 2 for name, cells in table.items())


def _formatted(values: pd.Series, is_setting: bool) -> pd.Series:
    known = values.dropna().infer_objects()
    if pd.api.types.is_float_dtype(known):
        decimals, smallest = DECIMALS, known[known != 0].abs().min()
        if known.abs().max() > 1 and (known % 1 == 0).all():  # counts, which a missing value made floats
            decimals = 0
        elif is_setting and smallest < 0.01:
            decimals = min(2 - int(np.floor(np.log10(smallest))), MAX_DECIMALS)  # three significant digits
        known = known.map(f"{{:.{decimals}f}}".format)
    return known.astype(str).reindex(values.index, fill_value="")
