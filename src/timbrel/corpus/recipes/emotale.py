"""EmoTale: `wav/DK_001_A_1.wav` is language, speaker, emotion, sentence; three listeners rate each clip."""

from pathlib import Path

import pandas as pd

from timbrel.corpus.columns import RATINGS
from timbrel.corpus.manifest import CorpusInfo
from timbrel.corpus.recipes.recipe import Recipe, parse_names, with_traits
from timbrel.support.errors import CorpusError

EMOTIONS = {"A": "angry", "B": "bored", "H": "happy", "N": "neutral", "S": "sad"}
LANGUAGES = {"DK": "Danish", "EN": "English"}
# A sentence and its translation share an id, so that neither is tested on after training on the other.
NAME = r"(?P<language>DK|EN)_(?P<speaker>\d{3})_(?P<emotion>[ABHNS])_(?P<sentence>\d)"


def read(root: Path, files: list[str]) -> pd.DataFrame | None:
    rows = parse_names(files, NAME)
    if rows is None:
        return None
    if (table := root / "annotations.csv").is_file():
        names = rows["file"].str.rpartition("/")[2]
        try:
            ratings = pd.read_csv(table, index_col="file")
            listeners = [
                rows.assign(
                    rater=rater,
                    **{
                        name: names.map(ratings[f"{rater}_{name[0].upper()}"].astype(float))
                        for name in RATINGS
                    },
                )
                for rater in ("a1", "a2", "a3")
            ]
        except (KeyError, ValueError, pd.errors.InvalidIndexError) as error:
            raise CorpusError(
                f"{table} is not EmoTale's published table ({error}). Fetch it again."
            ) from error
        # A rated clip that is absent is reported as missing.
        rows = pd.concat([*listeners, pd.DataFrame({"file": "wav/" + ratings.index.difference(names)})])
    return with_traits(rows.replace({"emotion": EMOTIONS}), language=rows["language"].map(LANGUAGES))


RECIPE = Recipe(
    CorpusInfo(
        "EmoTale",
        licence="Copyright of its authors, who state no licence and ask to be cited. Do not redistribute it.",
        citation="Hjuler, Skat-Rørdam, Clemmensen and Das (2025). EmoTale: An enacted speech-emotion "
        "dataset in Danish.",
        scale=(1, 5),
    ),
    read,
    test_speakers=("001", "005", "008", "011", "014", "017"),
)
