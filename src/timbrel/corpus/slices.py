"""Group or filter a manifest's clips by the values of any column."""

from collections.abc import Sequence

import pandas as pd

from timbrel.corpus.columns import CORPUS, OTHER
from timbrel.corpus.headers import header_key
from timbrel.corpus.labels import NO_VALUE, emotion_name, map_distinct
from timbrel.corpus.manifest import other_columns, some
from timbrel.corpus.names import comparable
from timbrel.corpus.settings import Filter
from timbrel.support.errors import CorpusError

TEXT_COLUMNS = (CORPUS, "speaker", "emotion", "sentence", "session", "split")
MAX_SLICES = 200


def values_of(clips: pd.DataFrame, name: str) -> pd.Series:
    """The column that a user calls `name`. Values that differ only in spelling get their commonest one."""
    columns = {
        column: column.removeprefix(OTHER)
        for column in (*TEXT_COLUMNS, *other_columns(clips))
        if column in clips
    }
    found = [column for column, header in columns.items() if header_key(header) == header_key(name)]
    if not found:
        raise CorpusError(f'The corpus has no column "{name}". It has: {", ".join(columns.values())}.')
    # Two corpora may write one header differently.
    values = clips[found[0]]
    for column in found[1:]:
        values = values.mask(values == "", clips[column])
    usual = {
        comparable(text): text for text in values.value_counts().sort_index().sort_values(kind="stable").index
    }
    return map_distinct(values, lambda text: "" if comparable(text) in NO_VALUE else usual[comparable(text)])


def slices(clips: pd.DataFrame, by: Sequence[str]) -> dict[str, pd.Series]:
    """The mask of each value of each column, under a name such as `language: Danish`."""
    masks: dict[str, pd.Series] = {}
    for name in by:
        values = values_of(clips, name)
        if len(distinct := sorted(set(values) - {""})) > MAX_SLICES:
            raise CorpusError(
                f'The column "{name}" has {len(distinct)} values, too many to score separately. '
                f"Group them into at most {MAX_SLICES}."
            )
        masks |= {f"{name}: {value}": values == value for value in distinct}
    return masks


def with_corpus(clips: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    """`columns`, with `corpus` put first if the clips come from several corpora."""
    return list(dict.fromkeys([*[CORPUS] * (CORPUS in clips), *columns]))


def matching(clips: pd.DataFrame, wanted: Filter) -> pd.Series:
    """Which clips pass a filter. A value that no clip has is an error, since it is probably a typo."""
    mask = pd.Series(True, clips.index)
    for name, allowed in wanted.items():
        values, spelt = values_of(clips, name), emotion_name if header_key(name) == "emotion" else comparable
        keys = map_distinct(values, spelt)
        chosen = {spelt(str(value)): value for value in (allowed if isinstance(allowed, list) else [allowed])}
        if absent := [value for key, value in chosen.items() if not keys.eq(key).any()]:
            raise CorpusError(
                f'No clip has "{absent[0]}" for {name}. Its values: {some(sorted(set(values) - {""}))}.'
            )
        mask &= keys.isin(list(chosen))
    return mask
