"""Knowing a corpus and a forgotten person again, in a table of labels, whatever they are called now."""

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
    """Its labels or else its hashes alone, with a row without audio for each of `names`."""
    import pandas as pd

    about, labels = bundle.about, bundle.labels
    if labels is None:
        labels = pd.DataFrame({key: bundle.trained_on[key] for key in HASHES} | {CORPUS: about.corpus})
    further = list(about.corpora)[1:]
    corpora = {name: next((c for c in further if name.startswith(f"{c}/")), about.corpus) for name in names}
    table = pd.concat([labels, pd.DataFrame(corpora.items(), columns=["speaker", CORPUS])], ignore_index=True)
    return table[[CORPUS, "speaker", *HASHES]].fillna("").astype(str)


def audio_of(rows: pd.DataFrame) -> set[str]:
    return {each for key in HASHES for each in rows[key].str[:SHORT_HASH].tolist() if each}


def has_audio(rows: pd.DataFrame, audio: set[str]) -> pd.Series:
    return rows["clip"].str[:SHORT_HASH].isin(audio) | rows["sound"].str[:SHORT_HASH].isin(audio)


def names_of_corpus(corpus: str, table: pd.DataFrame, samples: Sequence[CorpusSample]) -> set[str]:
    """Its own, and those under which its audio was sampled."""
    audio = audio_of(table[table[CORPUS] == corpus]) if samples else set()
    return {corpus, *(sample.corpus for sample in samples if not audio.isdisjoint(sample.audio))}


def new_sample(name: str, rows: pd.DataFrame, samples: Sequence[CorpusSample]) -> list[CorpusSample]:
    """A sample of `rows` as the corpus `name`, unless most of an earlier one is still among them."""
    audio = audio_of(rows)
    earlier = [sample.audio for sample in samples if sample.corpus == name]
    if not audio or any(2 * len(audio.intersection(each)) > len(each) for each in earlier):
        return []
    chosen = sorted(audio)[:SAMPLE_SIZE]
    return [CorpusSample(id_from(name, chosen), name, chosen)]


def forgotten_rows(
    table: pd.DataFrame, forgettings: Sequence[Forgetting], samples: Sequence[CorpusSample]
) -> tuple[pd.Series, pd.Series]:
    """The rows whose speaker is a forgotten person, and those whose audio is one's.

    A label is theirs if it is their name in their corpus, since speaker `01` of another is someone else. It
    is also theirs if most of its clips were, or if it has most of theirs.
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
