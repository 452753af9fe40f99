"""The labels that a model trained on. They are kept in the project and its run, and never in the bundle.

A table of labels has a row for each clip: `corpus`, the hashes `clip` and `sound`, and the manifest's labels.
"""

import pandas as pd

from timbrel.corpus.columns import CORPUS, LABELS
from timbrel.features.extraction import clip_hashes


def labels_of(clips: pd.DataFrame, corpus: str) -> pd.DataFrame:
    """The table of labels for manifest rows. `corpus` names their corpus if they have no such column."""
    table = clips[[name for name in (CORPUS, "sound", *LABELS) if name in clips]]
    return table.assign(clip=clip_hashes(clips), **{CORPUS: table.get(CORPUS, corpus)})


def same_audio(rows: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """The rows of `table` that have the same audio as one of `rows`, indexed like `rows`."""
    positions = pd.Series(range(len(table)))
    by_clip, by_sound = (
        rows[key].map(positions.groupby(table[key].to_numpy()).first()) for key in ("clip", "sound")
    )
    found = by_clip.fillna(by_sound).dropna()
    return table.iloc[found.to_numpy(int)].set_axis(found.index)


def names_now(before: pd.DataFrame, now: pd.DataFrame) -> dict[str, str]:
    """Maps each speaker of `before` to the name that most of their clips have in `now`, if any are there."""
    before = before.reset_index(drop=True)
    current = same_audio(before, now)["speaker"]
    pairs = pd.DataFrame({"before": before["speaker"][current.index], "now": current})
    rarest_first = pairs[pairs.ne("").all(axis=1)].value_counts().sort_values(kind="stable")
    return dict(rarest_first.index.tolist())
