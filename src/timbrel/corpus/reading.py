"""Recognise a corpus folder's layout and read its rows."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from timbrel.audio.finding import list_audio
from timbrel.corpus.columns import TABLE_COLUMNS
from timbrel.corpus.labels import parse_labels
from timbrel.corpus.manifest import SYNTHETIC_MARKER, SYNTHETIC_SCALE, CorpusInfo, Finding, some
from timbrel.corpus.paths import locate
from timbrel.corpus.recipes import (
    cremad,
    emodb,
    emotale,
    iemocap,
    librispeech,
    msp_podcast,
    ravdess,
    speaker_folders,
    susas,
    voxceleb,
)
from timbrel.corpus.recipes.recipe import Recipe
from timbrel.corpus.settings import DataSettings
from timbrel.corpus.table import TABLE_SUFFIXES, NoHeaderError, read_table
from timbrel.support.errors import CorpusError

KNOWN = [
    module.RECIPE
    for module in (msp_podcast, iemocap, emodb, emotale, cremad, ravdess, susas, librispeech, voxceleb)
]


@dataclass(frozen=True)
class Corpus:
    rows: pd.DataFrame
    """`origin` and the table's columns. Times and ratings are still text."""
    findings: list[Finding]
    info: CorpusInfo
    known: Recipe | None
    """A published corpus's faults are not the user's to correct, so they cost clips rather than the run."""


def read_corpus(root: Path, settings: DataSettings) -> Corpus:
    if not root.is_dir():
        raise CorpusError(
            f"There is no corpus folder {root}. Correct the path, or run `dvc pull` or `timbrel fetch`."
        )
    files = list_audio(root)
    # Archives from another system leave such names, which no table or report can hold.
    garbled = {file for file in files if re.search("[\ud800-\udfff]", file)}
    files = [file for file in files if file not in garbled]
    rows, findings, recipe = _recognise(root, files, settings)
    for file in sorted(garbled):
        findings.append(Finding("dropped", "garbled name", f"{file!a}: its name is not UTF-8. Rename it."))
    if rows.empty and not findings:
        raise CorpusError(f"{root} lists no clips. Add a row for each.")
    rows = rows.reindex(columns=["origin", *TABLE_COLUMNS]).astype(str).fillna("").reset_index(drop=True)
    if not rows.empty:
        rows, path_findings = locate(rows, root, files)
        rows, label_findings = parse_labels(rows)
        findings += path_findings + label_findings
    if unlisted := sorted(set(files).difference(rows["file"].tolist())):
        message = (
            f"{len(unlisted)} recordings in the folder are not listed, so not used: {some(unlisted, 3)}."
        )
        findings.append(Finding("note", "unlisted", message))
    info = recipe.info if recipe else CorpusInfo("table")
    if (root / SYNTHETIC_MARKER).exists():
        info = CorpusInfo("synthetic demo", synthetic=True, scale=SYNTHETIC_SCALE)
    info = replace(info, scale=settings.scale or info.scale)
    return Corpus(rows, findings, info, recipe if recipe in KNOWN else None)


def _recognise(
    root: Path, files: list[str], settings: DataSettings
) -> tuple[pd.DataFrame, list[Finding], Recipe | None]:
    """A manifest comes first, then a known layout, then any other table of clips, then speaker folders."""
    if settings.table:
        if not (root / settings.table).is_file():
            raise CorpusError(f'`data.table` is "{settings.table}", which is not in {root}. Correct it.')
        return *read_table(root / settings.table, settings.columns), None
    tables = sorted(
        path
        for path in root.iterdir()
        if path.suffix.lower() in TABLE_SUFFIXES and not path.name.startswith((".", "~$")) and path.is_file()
    )
    found = {
        path.name: read_table(path, settings.columns) for path in tables if path.stem.lower() == "manifest"
    }
    if not found:
        for recipe in KNOWN:
            if not recipe.yields_to_tables and (rows := recipe.read(root, files)) is not None:
                return rows, [], recipe
        for path in tables:
            with suppress(NoHeaderError):
                found[path.name] = read_table(path, settings.columns)
    if len(found) > 1:
        raise CorpusError(
            f"{root} has several tables of clips: {some(list(found))}. Choose with `data.table`."
        )
    if found:
        return *found.popitem()[1], None
    for recipe in KNOWN:
        if recipe.yields_to_tables and (rows := recipe.read(root, files)) is not None:
            return rows, [], recipe
    unread = [
        f"{path.name} is not used: it has no `file` column. `data.columns` maps one." for path in tables
    ]
    if (rows := speaker_folders.read(root, files)) is not None:
        speakers = some(sorted(set(rows["speaker"]) - {""})) or "none"
        notes = [f"The speakers are taken from the folders' names: {speakers}.", *unread]
        return rows, [Finding("note", "layout", message) for message in notes], speaker_folders.RECIPE
    raise CorpusError(
        f"{root} holds {len(files)} recordings in no known layout. Add a manifest.csv with a `file` column "
        f"and the labels, or keep a folder per speaker. {' '.join(unread)}".strip()
    )
