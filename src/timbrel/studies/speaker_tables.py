"""The speaker paper's tables.

`answers` holds each test clip's true `speaker` and `emotion`, and a column of predicted names for each
system.
"""

import numpy as np
import pandas as pd
from scipy.stats import wilcoxon

ALL = "all emotions"
LABELS = ["speaker", "emotion"]


def accuracy(answers: pd.DataFrame) -> pd.DataFrame:
    """Percent correct: a row for each system, and a column for each emotion."""
    columns = {emotion: 100 * _correct(rows).mean() for emotion, rows in _by_emotion(answers)}
    return pd.DataFrame(columns).rename_axis("system").reset_index()


def interference(clean: pd.DataFrame, distorted: pd.DataFrame) -> pd.DataFrame:
    before, after = (accuracy(answers).melt("system", var_name="emotion") for answers in (clean, distorted))
    table = before.rename(columns={"value": "clean"}).assign(distorted=after["value"])
    return table.assign(loss=table["clean"] - table["distorted"])


def significance(answers: pd.DataFrame, proposed: list[str]) -> pd.DataFrame:
    """Tests each `proposed` system against every other system, on their per-speaker accuracies."""
    rows = []
    for emotion, clips in _by_emotion(answers):
        by_speaker = 100 * _correct(clips).groupby(clips["speaker"]).mean()
        for system in filter(by_speaker.columns.__contains__, proposed):
            for other in by_speaker.columns.drop(system):
                first, second = by_speaker[system].to_numpy(), by_speaker[other].to_numpy()
                differences = (first - second).round(9)
                p = float(wilcoxon(differences).pvalue) if differences.any() else 1.0
                rows.append((system, other, emotion, differences.mean(), paper_t(first, second), p))
    return pd.DataFrame(rows, columns=["system", "against", "emotion", "difference", "paper_t", "paired_p"])


def paper_t(first: np.ndarray, second: np.ndarray) -> float:
    """Equations 14 and 15 as printed, with no factor for the sample size. NaN when neither sample varies."""
    if np.ptp(first) == 0 and np.ptp(second) == 0:
        return float("nan")
    return float((first.mean() - second.mean()) / np.sqrt((first.var(ddof=1) + second.var(ddof=1)) / 2))


def mask(answers: pd.DataFrame, gmm: str, cascades: list[str]) -> pd.DataFrame:
    """The paper's binary mask: how often a cascade agrees with its GMMs, and each one's accuracy then."""
    correct, rows = 100 * _correct(answers), []
    for system in cascades:
        if {system, gmm} <= set(correct):
            agree, right = answers[system] == answers[gmm], correct[system]
            shares = right[agree].mean(), right[~agree].mean(), correct[gmm][~agree].mean()
            rows.append((system, 100 * agree.mean(), *shares))
    columns = ["system", "agreement", "right_when_agreeing", "network_right_otherwise", "gmm_right_otherwise"]
    return pd.DataFrame(rows, columns=columns)


def _correct(answers: pd.DataFrame) -> pd.DataFrame:
    return answers.drop(columns=LABELS).eq(answers["speaker"], axis=0)


def _by_emotion(answers: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    labelled = answers[answers["emotion"] != ""].groupby("emotion")
    return [*((str(emotion), rows) for emotion, rows in labelled), (ALL, answers)]
