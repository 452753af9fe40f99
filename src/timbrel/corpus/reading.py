"""Recognise a corpus folder's layout and read its rows."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from timbrel.audio.finding import CORPUS_SUFFIXES, list_audio, passed_over, suffix
from timbrel.corpus.columns import TABLE_COLUMNS
from timbrel.corpus.labels import parse_labels
from timbrel.corpus.listings import read_manifest, read_nested_tables, read_other_tables, tables_in
from timbrel.corpus.manifest import (
    SYNTHETIC_MARKER,
    SYNTHETIC_SCALE,
    CorpusInfo,
    Finding,
    other_columns,
    some,
)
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
from timbrel.corpus.table import NoHeaderError, Table, read_table
from timbrel.support.errors import CorpusError

KNOWN = [
    module.RECIPE
    for module in (msp_podcast, iemocap, emodb, emotale, cremad, ravdess, susas, librispeech, voxceleb)
]
FOLDER_LABELS = ("speaker", "emotion", "session")


@dataclass(frozen=True)
class Corpus:
    rows: pd.DataFrame
    """`origin` and the table's columns. Times and ratings are still text."""
    findings: list[Finding]
    info: CorpusInfo
    known: Recipe | None
    """The recipe of a published corpus. Users cannot correct its faults, so those drop clips and stop no run.
    """
    headers: list[str]
    """The headers of the user's own table, if there is one."""


def read_corpus(root: Path, settings: DataSettings) -> Corpus:
    if not root.is_dir():
        raise CorpusError(
            f"There is no corpus folder {root}. Correct the path, or run `dvc pull` or `timbrel fetch`."
        )
    files = list_audio(root)
    # Unpacking an archive from another system can leave names that are not UTF-8, which no table or report
    # can hold.
    garbled = {file for file in files if re.search("[\ud800-\udfff]", file)}
    files = [file for file in files if file not in garbled]
    (rows, findings, headers), recipe = _recognise(root, files, settings)
    for file in sorted(garbled):
        findings.append(Finding("dropped", "garbled name", f"{file!a}: its name is not UTF-8. Rename it."))
    if rows.empty and all(finding.severity == "note" for finding in findings):
        raise CorpusError(f"{root} lists no clips. Add a row for each.")
    rows = (
        rows.reindex(columns=["origin", *TABLE_COLUMNS, *other_columns(rows)])
        .astype(str)
        .fillna("")
        .reset_index(drop=True)
    )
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
    return Corpus(rows, findings, info, recipe if recipe in KNOWN else None, headers)


def _recognise(root: Path, files: list[str], settings: DataSettings) -> tuple[Table, Recipe | None]:
    """A manifest comes first, then a known layout, then any other tables of clips, then speaker folders."""
    if table := read_manifest(root, settings):
        return table, None
    # Some corpora are published with a video of each clip too.
    published = [file for file in files if suffix(file) in CORPUS_SUFFIXES] or files
    known = next(
        ((rows, recipe) for recipe in KNOWN if (rows := recipe.read(root, published)) is not None), None
    )
    if not known or known[1].yields_to_tables:
        if table := read_other_tables(root, settings):
            return table, None
        if table := read_nested_tables(root, settings):
            return _with_folder_labels(table, root, files, settings), None
    if known:
        return Table(known[0], [], []), known[1]
    unread = [_why_unread(path, settings) for path in tables_in(root)]
    if (rows := speaker_folders.read(root, files)) is not None:
        notes = [*_folder_notes(rows), *unread, *filter(None, [passed_over([root])])]
        return Table(rows, [Finding("note", "layout", note) for note in notes], []), speaker_folders.RECIPE
    raise CorpusError(
        f"{root} holds {len(files)} recordings in no known layout. Add a manifest.csv with a `file` column "
        f"and the labels, or keep a folder per speaker. {' '.join(unread)}".strip()
    )


def _with_folder_labels(table: Table, root: Path, files: list[str], settings: DataSettings) -> Table:
    """Take the speaker, emotion and session from the folders' names where the tables have no such column."""
    folders = speaker_folders.read(root, files)
    if folders is None:
        return table
    lacking = [
        name for name in FOLDER_LABELS if name in folders and name not in (*table.rows, *settings.columns)
    ]
    labels = folders.set_index("file")[[name for name in lacking if folders[name].ne("").any()]]
    notes = [Finding("note", "layout", note) for note in _folder_notes(labels)]
    return Table(table.rows.join(labels, on="file"), table.findings + notes, table.headers)


def _folder_notes(rows: pd.DataFrame) -> list[str]:
    return [
        f"The {column}s are taken from the folders' names: "
        f"{some(sorted(set(rows[column]) - {''})) or 'none'}."
        for column in FOLDER_LABELS
        if column in rows
    ]


def _why_unread(path: Path, settings: DataSettings) -> str:
    try:
        read_table(path, settings.columns)
    except NoHeaderError as error:
        return f"{path.name} is not used. {error}"
    return f"{path.name} is not used."
