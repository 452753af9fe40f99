"""The labels that a model learnt from. They stay in the project and with its run, and never travel with it.

A table of them has a row for each clip: `corpus`, the hashes `clip` and `sound`, and the manifest's labels.
"""

import pandas as pd

from timbrel.corpus.columns import CORPUS, LABELS
from timbrel.features.extraction import clip_hashes


def labels_of(clips: pd.DataFrame, corpus: str) -> pd.DataFrame:
    """From manifest rows. `corpus` is for a manifest that does not name each clip's."""
    table = clips[[name for name in (CORPUS, "sound", *LABELS) if name in clips]]
    return table.assign(clip=clip_hashes(clips), **{CORPUS: table.get(CORPUS, corpus)})


def same_audio(rows: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """For each of `rows` whose audio `table` has too, that row of `table`, under the index of `rows`."""
    positions = pd.Series(range(len(table)))
    by_clip, by_sound = (
        rows[key].map(positions.groupby(table[key].to_numpy()).first()) for key in ("clip", "sound")
    )
    found = by_clip.fillna(by_sound).dropna()
    return table.iloc[found.to_numpy(int)].set_axis(found.index)


def names_now(before: pd.DataFrame, now: pd.DataFrame) -> dict[str, str]:
    """For each speaker of `before` whose audio `now` has, the name that most of it has there."""
    before = before.reset_index(drop=True)
    current = same_audio(before, now)["speaker"]
    pairs = pd.DataFrame({"before": before["speaker"][current.index], "now": current})
    rarest_first = pairs[pairs.ne("").all(axis=1)].value_counts().sort_values(kind="stable")
    return dict(rarest_first.index.tolist())
