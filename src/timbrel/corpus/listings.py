"""Find the tables that list a corpus's clips, and read them as one."""

import os
import posixpath
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from timbrel.corpus.kaldi import RECORDINGS, read_kaldi
from timbrel.corpus.labels import map_distinct, split_in_name
from timbrel.corpus.manifest import Finding, some
from timbrel.corpus.settings import DataSettings
from timbrel.corpus.table import TABLE_SUFFIXES, NoHeaderError, Table, read_table
from timbrel.support.errors import CorpusError

# Common Voice draws its splits from validated.tsv. The others list clips that failed or await review.
COMMON_VOICE = ("validated.tsv", "invalidated.tsv", "other.tsv")
OTHER_TOOLS = (RECORDINGS, "metadata.csv")  # Kaldi's and Hugging Face's


def tables_in(folder: Path) -> list[Path]:
    return _listed(folder, lambda entry: entry.name.lower().endswith(TABLE_SUFFIXES) and entry.is_file())


def read_manifest(root: Path, settings: DataSettings) -> Table | None:
    """The table that the settings name, or else the one called `manifest`."""
    if settings.table:
        if not (root / settings.table).is_file():
            raise CorpusError(f'`data.table` is "{settings.table}", which is not in {root}. Correct it.')
        return _read(root / settings.table, Path(settings.table).name, settings)
    manifests = [path for path in tables_in(root) if path.stem.lower() == "manifest"]
    return _only(root, {path.name: _read(path, path.name, settings) for path in manifests})


def read_other_tables(root: Path, settings: DataSettings) -> Table | None:
    """Read the folder's only table of clips, or its table for each split, or its Kaldi data files."""
    found = _read_all(root, tables_in(root), settings) or _read_all(root, [root / RECORDINGS], settings)
    if COMMON_VOICE[0] in found:
        splits = {name: table for name, table in found.items() if split_in_name(name) and len(table.rows)}
        unused = COMMON_VOICE if len(splits) > 1 else (*COMMON_VOICE[1:], *filter(split_in_name, found))
        found = {name: table for name, table in found.items() if name not in unused}
    if len(found) > 1 and all(map(split_in_name, found)):
        return _joined(root, found)
    return _only(root, found)


def read_nested_tables(root: Path, settings: DataSettings) -> Table | None:
    """Read tables in subfolders, such as `train/metadata.csv`, `labels/train.csv` or `data/train/wav.scp`."""
    folders = _listed(root, os.DirEntry.is_dir)
    # A corpus can have a great many folders, so only those named after a split are searched one level down.
    folders += [
        path for top in folders for path in _listed(top, os.DirEntry.is_dir) if split_in_name(path.name)
    ]
    paths = [
        path
        for folder in folders
        for path in (*tables_in(folder), folder / RECORDINGS)
        if path.name in OTHER_TOOLS or _split_of(path.relative_to(root).as_posix())
    ]
    found = _read_all(root, paths, settings)
    if len(found) == 1 and not next(iter(found)).endswith(OTHER_TOOLS):
        return None  # a lone `results/test.csv` is not the corpus
    # Unless its own name gives its split, a table has to be the only one in its folder.
    homes = [posixpath.dirname(name) for name in found if not split_in_name(posixpath.basename(name))]
    if len(set(homes)) < len(homes):
        return _only(root, found)
    return _joined(root, found) if found else None


def _listed(folder: Path, wanted: Callable[[os.DirEntry[str]], bool]) -> list[Path]:
    entries = list(os.scandir(folder)) if os.access(folder, os.R_OK) else []
    hidden = (".", "~$", "__MACOSX")
    return sorted(Path(entry) for entry in entries if wanted(entry) and not entry.name.startswith(hidden))


def _read(path: Path, name: str, settings: DataSettings) -> Table:
    return read_kaldi(path, name) if path.name == RECORDINGS else read_table(path, settings.columns, name)


def _read_all(root: Path, paths: list[Path], settings: DataSettings) -> dict[str, Table]:
    """Read those of `paths` that are tables of clips. The keys are their paths from `root`."""
    found = {}
    for path in filter(Path.is_file, paths):
        name = path.relative_to(root).as_posix()
        with suppress(NoHeaderError):
            found[name] = _read(path, name, settings)
    return found


def _only(root: Path, found: dict[str, Table]) -> Table | None:
    if len(found) > 1:
        raise CorpusError(
            f"{root} has several tables of clips: {some(list(found))}. Choose one with `data.table`. To use "
            "them all, join them, or name each after its split, as in train.csv and test.csv."
        )
    return next(iter(found.values()), None)


def _split_of(name: str) -> str:
    return next(filter(None, map(split_in_name, reversed(name.split("/")))), "")


def _joined(root: Path, found: dict[str, Table]) -> Table:
    """Join several tables. A row with no split of its own takes the one in its table's name."""
    parts, findings = [], [finding for table in found.values() for finding in table.findings]
    for name, table in found.items():
        rows = table.rows.assign(file=_from_root(table.rows["file"], root, posixpath.dirname(name)))
        split = _split_of(name) if len(found) > 1 else ""
        parts.append(rows.assign(split=rows["split"].replace("", split) if "split" in rows else split))
    described = [f"{name} ({split})" if (split := _split_of(name)) else name for name in found]
    findings.append(Finding("note", "layout", f"The clips are listed in {some(described)}."))
    headers = list(dict.fromkeys(header for table in found.values() for header in table.headers))
    return Table(pd.concat(parts, ignore_index=True), findings, headers)


def _from_root(files: pd.Series, root: Path, folder: str) -> pd.Series:
    """Make paths relative to `root`. A path is relative to its table's folder if such a file exists."""

    def moved(file: str) -> str:
        path = posixpath.normpath(posixpath.join(folder, file.replace("\\", "/")))
        return path if os.path.isfile(root / path) else file  # noqa: PTH113 (never raises)

    return map_distinct(files, moved) if folder else files
