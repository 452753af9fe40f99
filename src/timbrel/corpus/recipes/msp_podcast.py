"""MSP-Podcast: a consensus table, or `labels.txt`, `Partitions.txt` and `Speaker_ids.txt`."""

import re
from pathlib import Path

import pandas as pd

from timbrel.corpus.columns import OTHER
from timbrel.corpus.manifest import CorpusInfo
from timbrel.corpus.recipes.recipe import Recipe, numbered_lines, with_traits
from timbrel.corpus.table import read_table
from timbrel.support.errors import CorpusError

EMOTIONS = {
    "A": "angry",
    "S": "sad",
    "H": "happy",
    "U": "surprised",
    "F": "fearful",
    "D": "disgusted",
    "C": "contemptuous",
    "N": "neutral",
    "O": "",
    "X": "",
}
BLOCK_HEAD = re.compile(
    r"(?P<file>\S+\.wav);\s*(?P<emotion>\w);\s*A:(?P<arousal>[^;]*);\s*V:(?P<valence>[^;]*);\s*D:(?P<dominance>[^;]*)"
)


def read(root: Path, files: list[str]) -> pd.DataFrame | None:
    beside = {path.name.lower(): path for path in (*root.glob("*.*"), *root.glob("[Ll]abels/*.*"))}
    if table := beside.get("labels_consensus.csv") or beside.get("labels_concensus.csv"):
        rows, findings, _ = read_table(table, {})
        if errors := [finding.message for finding in findings if finding.severity == "error"]:
            raise CorpusError("\n".join(errors))
    elif "labels.txt" in beside and "partitions.txt" in beside:
        rows = _read_text_layout(beside)
    else:
        return None
    folder = "Audios/" if (root / "Audios").is_dir() else "Audio/" if (root / "Audio").is_dir() else ""
    if (gender := f"{OTHER}Gender") in rows:
        rows = with_traits(rows.drop(columns=gender), sex=rows[gender].str.lower())
    return (
        with_traits(rows, language="English")
        .assign(file=folder + rows["file"])
        .replace({"emotion": EMOTIONS})
    )


def _read_text_layout(beside: dict[str, Path]) -> pd.DataFrame:
    splits = {file: split for split, file in _pairs(beside["partitions.txt"])}
    speakers = dict(_pairs(beside["speaker_ids.txt"])) if "speaker_ids.txt" in beside else {}
    rows = [
        {
            "origin": f"labels.txt line {number}",
            "speaker": speakers.get(match["file"], ""),
            "split": splits.get(match["file"], ""),
            **match.groupdict(),
        }
        for number, line in numbered_lines(beside["labels.txt"])
        if (match := BLOCK_HEAD.match(line))
    ]
    return pd.DataFrame(rows, columns=["origin", "speaker", "split", *BLOCK_HEAD.groupindex], dtype=str)


def _pairs(path: Path) -> list[tuple[str, str]]:
    lines = (line.split(";") for _, line in numbered_lines(path))
    return [(cells[0].strip(), cells[1].strip()) for cells in lines if len(cells) > 1]


RECIPE = Recipe(
    CorpusInfo(
        "MSP-Podcast",
        licence="Licensed by its publisher: your agreement applies.",
        citation="Lotfian and Busso (2019). Building naturalistic emotionally balanced speech corpus by "
        "retrieving emotional speech from existing podcast recordings. "
        "IEEE Transactions on Affective Computing.",
        scale=(1, 7),
    ),
    read,
)
