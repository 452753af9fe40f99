"""Where the public corpora are published, and how to tell that a download is right."""

from dataclasses import dataclass

from timbrel.corpus.manifest import CorpusInfo
from timbrel.corpus.recipes import cremad, emodb, emotale, ravdess


@dataclass(frozen=True)
class Source:
    info: CorpusInfo
    folder: str
    """Where the corpus goes, relative to the project."""
    url: str
    """A zip archive or, with `clips_url`, a table of the clips' names."""
    members: dict[str, str]
    """A pattern for the end of each file name to keep, and the folder that such files go to."""
    clips_url: str = ""
    md5: str = ""
    """The archive's MD5, as its publisher states it."""
    digest: str = ""
    """The hash of the kept files' contents (`fetch.digest`), for a source with no stable archive hash."""


SOURCES = {
    "emodb": Source(
        emodb.RECIPE.info,
        "data",
        "https://zenodo.org/records/7447302/files/emodb.zip?download=1",
        {rf"{emodb.NAME}\.wav": "wav"},
        md5="9d21362dbc5676ef3ab4745d83ced0db",
    ),
    "emotale": Source(
        emotale.RECIPE.info,
        "corpora/emotale",
        "https://github.com/snehadas/EmoTale/archive/41e7d00f0949d4e7c8d1ae5101a344037ae056de.zip",
        {rf"{emotale.NAME}\.wav": "wav", r"annotations\.csv": "."},
        digest="a45062248be4c6c6a82563a07df18244",
    ),
    "cremad": Source(
        cremad.RECIPE.info,
        "corpora/cremad",
        "https://raw.githubusercontent.com/CheyneyComputerScience/CREMA-D/master/SentenceFilenames.csv",
        {rf"{cremad.NAME}\.wav": "AudioWAV"},
        clips_url="https://gitlab.com/cs-cooper-lab/crema-d-mirror/-/raw/main/AudioWAV",
        digest="44288111e5d1670f8289a2845c88f0b9",
    ),
    "ravdess": Source(
        ravdess.RECIPE.info,
        "corpora/ravdess",
        "https://zenodo.org/records/1188976/files/Audio_Speech_Actors_01-24.zip?download=1",
        {rf"Actor_\d\d/{ravdess.NAME}\.wav": "."},
        md5="bc696df654c87fed845eb13823edef8a",
    ),
}
