"""Tables as a reader wants them: headings in words, and one format of numbers in each column."""

import numpy as np
import pandas as pd

TITLES = {
    "errors": "Errors by emotion and slice",
    "scores": "Scores as recorded",
    "conditions": "Scores under each condition",
    "by_slice": "Scores by slice",
    "by_speaker": "Scores by speaker",
    "strangers": "Strangers who were given a name",
    "cross_validation": "Cross-validation on train and dev",
}
HEADINGS = {
    "ccc": "CCC",
    "uar": "UAR",
    "rmse": "RMSE",
    "pearson": "Pearson's r",
    "top5_accuracy": "Top-5 accuracy",
    "mean_error": "Mean of prediction less rating",
}
ENDS = (("low", "high"), ("uar_low", "uar_high"))
DECIMALS, MOST_DECIMALS = 3, 6


def title(name: str) -> str:
    return TITLES.get(name, heading(name))


def heading(name: str) -> str:
    words = HEADINGS.get(name, name.replace("_", " "))
    return words[:1].upper() + words[1:]


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """Every cell as text. An interval's two ends become one column, and a column of nothing is left out."""
    text = pd.DataFrame(
        {name: _formatted(values) for name, values in table.dropna(axis=1, how="all").items()}
    )
    for low, high in ENDS:
        if low in text and high in text:
            text[low] = text[low] + " to " + text.pop(high)
            text = text.rename(columns={low: "95% interval"})
    return text.rename(columns=heading)


def _formatted(values: pd.Series) -> pd.Series:
    known = values.dropna().infer_objects()
    if pd.api.types.is_float_dtype(known):
        largest = known.abs().max()
        # Small numbers, such as learning rates, keep three digits.
        decimals = (
            int(np.clip(2 - np.floor(np.log10(largest)), DECIMALS, MOST_DECIMALS))
            if 0 < largest < 0.01
            else DECIMALS
        )
        is_count = largest > 1 and (known % 1 == 0).all()
        known = known.map(f"{{:.{0 if is_count else decimals}f}}".format)
    return known.astype(str).reindex(values.index, fill_value="")
