"""Merge the raters' rows into one row for each clip, and measure how well the raters agree."""

import math
from collections.abc import Sequence

import pandas as pd

from timbrel.corpus.columns import RATINGS
from timbrel.corpus.labels import map_distinct
from timbrel.corpus.manifest import Checked, Finding, other_columns, row_findings, some
from timbrel.corpus.names import comparable
from timbrel.metrics.scores import ccc

FACTS = ("speaker", "sentence", "split")
"""These columns do not depend on the rater, so all of a clip's rows must agree on them."""


def further_ratings(rows: pd.DataFrame) -> pd.Series:
    """Which rows rate a clip that an earlier row has listed."""
    return rows["id"].duplicated() & rows["rater"].ne("").any()


def merge_raters(rows: pd.DataFrame, labels: Sequence[str]) -> Checked:
    """Give each clip its mean ratings and its most voted emotion, and note the agreement on `labels`."""
    repeats = further_ratings(rows)
    if not repeats.any():
        return rows, []
    clips, findings = rows[~repeats].set_index("id", drop=False).rename_axis(None), []
    for column in (*FACTS, "session", *other_columns(rows)):
        values = rows[column].where(rows[column] != "").groupby(rows["id"])
        differing = values.nunique().reindex(clips.index) > 1
        clips[column] = values.first().fillna("")
        if column in FACTS:
            findings += _conflicts(clips[differing], rows, column)
        else:
            clips.loc[differing, column] = ""  # it describes the raters, not the clip
    # A rater who rated a clip twice still counts once.
    raters = map_distinct(rows["rater"], comparable).where(rows["rater"] != "", rows["origin"])
    ratings = rows[list(RATINGS)].groupby([rows["id"], raters]).mean().droplevel(1)
    clips[list(RATINGS)] = ratings.groupby(level=0).mean()
    votes = rows.assign(rater=raters).query("emotion != ''").drop_duplicates(["id", "rater", "emotion"])
    counts = votes.groupby(["id", "emotion"]).size().unstack(fill_value=0)
    majority = _commonest(counts)
    clips["emotion"] = majority.reindex(clips.index, fill_value="").astype(str)
    if tied := sorted(majority.index[majority == ""]):
        message = f"{len(tied)} clips have no emotion, since their raters' votes tie: {some(tied, 3)}."
        findings.append(Finding("note", "tied votes", message))

    sentences = [_rating_agreement(ratings[name].dropna(), name) for name in RATINGS if name in labels]
    if "emotion" in labels:
        sentences.append(_category_agreement(counts))
    if message := " ".join(filter(None, sentences)):
        findings.append(Finding("note", "rater agreement", message))
    return clips.reset_index(drop=True), findings


def _conflicts(clips: pd.DataFrame, rows: pd.DataFrame, column: str) -> list[Finding]:
    values = rows[rows["id"].isin(clips["id"]) & rows[column].ne("")].groupby("id")[column].unique()
    return row_findings(
        clips,
        "error",
        "raters' rows differ",
        lambda row: f"its rows give the {column} as {' and '.join(values[row['id']])}. Make them agree.",
    )


def _commonest(counts: pd.DataFrame) -> pd.Series:
    """The column with the most votes in each row; empty where there is a tie."""
    if counts.empty:
        return pd.Series("", counts.index, dtype=str)
    return counts.idxmax(axis=1).where(counts.eq(counts.max(axis=1), axis=0).sum(axis=1) == 1, "")


def _rating_agreement(ratings: pd.Series, name: str) -> str:
    """`ratings` has a value for each rater of each clip, and the clips' ids as its index."""
    ratings = ratings[ratings.index.duplicated(keep=False)]
    clips = ratings.groupby(level=0)
    if clips.ngroups < 2 or not clips.mean().var():
        return ""
    others = (clips.transform("sum") - ratings) / (clips.transform("size") - 1)
    # ICC(1,k): the share of the mean ratings' variance that is not the raters' noise. Its root is the
    # correlation of a perfect model with those means.
    reliability = 1 - (clips.var() / clips.size()).mean() / clips.mean().var()
    return (
        f"For {name}, one rater agrees with the mean of the others at a CCC of "
        f"{float(ccc(others.to_numpy(), ratings.to_numpy())):.2f} over {clips.ngroups} clips, and the "
        f"ceiling for a model against the mean rating is about {math.sqrt(max(0, reliability)):.2f}."
    )


def _category_agreement(counts: pd.DataFrame) -> str:
    """`counts` has the votes for each emotion, in a row for each clip."""
    counts = counts[counts.sum(axis=1) > 1]
    agreeing = total = 0
    for emotion in counts:
        chosen = counts[counts[emotion] > 0]
        others = _commonest(chosen - (chosen.columns == emotion))
        agreeing += chosen.loc[others == emotion, emotion].sum()
        total += chosen.loc[others != "", emotion].sum()
    if not total:
        return ""
    return (
        f"For emotion, one rater agrees with the majority of the others in {agreeing / total:.0%} of votes "
        f"over {len(counts)} clips, which is about the ceiling for a model."
    )
