"""Recognising a corpus or a forgotten person in a table of labels, even after they have been renamed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from timbrel.corpus.columns import CORPUS
from timbrel.support.files import SHORT_HASH
from timbrel.tasks.speaker.changes import CorpusSample, Forgetting, id_from

if TYPE_CHECKING:
    import pandas as pd

    from timbrel.tasks.bundle import Bundle

SAMPLE_SIZE = 32
HASHES = ("clip", "sound")


def known_to(bundle: Bundle[Any], names: Iterable[str] = ()) -> pd.DataFrame:
    """A table of a bundle's labels, or only its hashes if it has none, plus a row for each of `names`."""
    import pandas as pd

    about, labels = bundle.about, bundle.labels
    if labels is None:
        labels = pd.DataFrame({key: bundle.trained_on[key] for key in HASHES} | {CORPUS: about.corpus})
    further = list(about.corpora)[1:]
    corpora = {name: next((c for c in further if name.startswith(f"{c}/")), about.corpus) for name in names}
    table = pd.concat([labels, pd.DataFrame(corpora.items(), columns=["speaker", CORPUS])], ignore_index=True)
    return table[[CORPUS, "speaker", *HASHES]].fillna("").astype(str)


def audio_of(rows: pd.DataFrame) -> set[str]:
    """The shortened `clip` and `sound` hashes of these rows."""
    return {each for key in HASHES for each in rows[key].str[:SHORT_HASH].tolist() if each}


def has_audio(rows: pd.DataFrame, audio: set[str]) -> pd.Series:
    return rows["clip"].str[:SHORT_HASH].isin(audio) | rows["sound"].str[:SHORT_HASH].isin(audio)


def names_of_corpus(corpus: str, table: pd.DataFrame, samples: Sequence[CorpusSample]) -> set[str]:
    """The names that a corpus has had: its current one, and that of each sample that shares its audio."""
    audio = audio_of(table[table[CORPUS] == corpus]) if samples else set()
    return {corpus, *(sample.corpus for sample in samples if not audio.isdisjoint(sample.audio))}


def new_sample(name: str, rows: pd.DataFrame, samples: Sequence[CorpusSample]) -> list[CorpusSample]:
    """A new sample of the audio hashes of the corpus `name`, in a list.

    The list is empty if `rows` have no audio, or still hold most of an earlier sample.
    """
    audio = audio_of(rows)
    earlier = [sample.audio for sample in samples if sample.corpus == name]
    if not audio or any(2 * len(audio.intersection(each)) > len(each) for each in earlier):
        return []
    chosen = sorted(audio)[:SAMPLE_SIZE]
    return [CorpusSample(id_from(name, chosen), name, chosen)]


def forgotten_rows(
    table: pd.DataFrame, forgettings: Sequence[Forgetting], samples: Sequence[CorpusSample]
) -> tuple[pd.Series, pd.Series]:
    """Two masks: the rows labelled as a forgotten person, and the rows whose audio is such a person's.

    A speaker label refers to the person if it is their name in the corpus where they were forgotten, since
    speaker `01` of another corpus is someone else. It also refers to them if most of the label's clips are
    the person's, or if most of the person's clips have that label.
    """
    import pandas as pd

    by_label, by_audio = pd.Series(False, table.index), pd.Series(False, table.index)
    for corpus, rows in table.groupby(CORPUS) if forgettings else ():
        known_as = names_of_corpus(str(corpus), rows, samples)
        named = rows[rows["speaker"] != ""]
        sizes = named["clip"].ne("").groupby(named["speaker"]).sum()
        bare = {label: label.removeprefix(f"{corpus}/") for label in sizes.index}
        for forgetting in forgettings:
            theirs = has_audio(rows, forgetting.audio)
            counts = 2 * theirs[named.index].groupby(named["speaker"]).sum()
            labels = set(sizes.index[(counts > sizes) | (counts > len(forgetting.clips))])
            prefixes = [f"{name}/" for name in known_as] + [""] * (forgetting.corpus in known_as)
            labels |= {
                label for label in bare if any(forgetting.is_of(each + bare[label]) for each in prefixes)
            }
            by_label[rows.index[rows["speaker"].isin(labels)]] = True
            by_audio[rows.index[theirs]] = True
    return by_label, by_audio
