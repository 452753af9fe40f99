"""Download a public corpus into a project and put it under DVC.

Files wait in a staging folder until all are there and checked, so half a corpus is never trained on.
"""

import filecmp
import re
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from threading import Event
from urllib.parse import urlsplit

from filelock import FileLock

from timbrel.corpus.download import MAX_BYTES, download
from timbrel.corpus.manifest import some
from timbrel.corpus.recipes import cremad
from timbrel.corpus.sources import Source
from timbrel.support.errors import CorpusError
from timbrel.support.files import atomic, hash_file, hash_json
from timbrel.support.progress import note, track
from timbrel.support.yaml_files import read_yaml

CONNECTIONS = 4


def mirrored(source: Source, mirror: str) -> Source:
    """`source` from a server that holds the publishers' files under their own names."""
    url, clips_url = (
        address and f"{mirror.rstrip('/')}/{_name(address)}" for address in (source.url, source.clips_url)
    )
    return replace(source, url=url, clips_url=clips_url)


def fetch(source: Source, root: Path, downloads: Path) -> None:
    """Fill `root / source.folder`, staging under `downloads`. Running it again continues."""
    if not (root / ".dvc").is_dir():
        raise CorpusError(f"{root} is not under DVC. Run `dvc init` there first.")
    target, work = root / source.folder, downloads / source.info.layout
    receipt, staged = work.with_suffix(".digest"), work / "files"
    downloads.mkdir(parents=True, exist_ok=True)
    with FileLock(work.with_suffix(".lock")):
        if digest(source, target) == (receipt.read_text() if receipt.exists() else source.digest):
            note(f"{source.folder} already holds {source.info.layout}.")
        else:
            (_download_clips if source.clips_url else _download_archive)(source, work, staged)
            found = digest(source, staged)
            if source.digest not in ("", found):
                raise CorpusError(
                    f"The files in {staged} are not the published {source.info.layout}: their hash is "
                    f"{found}, expected {source.digest}. Delete {work} and run the command again."
                )
            _install(_own_files(source, staged), staged, target)
            receipt.write_text(found)
            shutil.rmtree(work)
        _pin(root, source.folder)


def digest(source: Source, folder: Path) -> str:
    """A hash of the contents of the corpus's own files in `folder`."""
    return hash_json(sorted(map(hash_file, _own_files(source, folder))))


def _own_files(source: Source, folder: Path) -> list[Path]:
    """The corpus's files in `folder`, without a user's own files or those of an interrupted download."""
    return [path for path in _files(folder) if _destination(source, path.as_posix())]


def _download_archive(source: Source, work: Path, staged: Path) -> None:
    archive = work / _name(source.url)
    download(source.url, archive, source.md5)
    try:
        _unpack(source, archive, staged)
    except zipfile.BadZipFile as error:
        archive.unlink()
        raise CorpusError(
            f"{source.url} is not the published archive: {error}. Try again, or use `--mirror`."
        ) from error


def _unpack(source: Source, archive: Path, staged: Path) -> None:
    with zipfile.ZipFile(archive) as packed:
        members = {
            name: entry for entry in packed.infolist() if (name := _destination(source, entry.filename))
        }
        if not members or sum(entry.file_size for entry in members.values()) > MAX_BYTES:
            raise zipfile.BadZipFile(f"it holds no clips, or over {MAX_BYTES >> 30} GiB")
        for name, entry in track(members.items(), "unpacking", unit="file"):
            with (
                atomic(staged / name) as scratch,
                packed.open(entry) as packed_file,
                scratch.open("wb") as file,
            ):
                shutil.copyfileobj(packed_file, file)


def _destination(source: Source, name: str) -> str:
    """Where a published file goes, or empty if it is not kept.

    The path is built from the pattern's match alone, so an archive cannot write outside the folder.
    """
    for pattern, folder in source.members.items():
        if match := re.search(rf"(?<![^/]){pattern}\Z", name, re.ASCII):
            return f"{folder}/{match[0]}"
    return ""


def _download_clips(source: Source, work: Path, staged: Path) -> None:
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        download(source.url, index := work / _name(source.url))
        names = [match[0] for match in re.finditer(cremad.NAME, index.read_text("ascii", "replace"))]
        if not names:
            index.unlink()
            raise CorpusError(f"{source.url} names no clips. Try again, or use `--mirror`.")

        def download_clip(name: str) -> None:
            file = f"{cremad.RESPELT.get(name, name)}.wav"
            download(f"{source.clips_url}/{file}", staged / _destination(source, file), stopped=stopped)

        stopped = Event()
        try:
            list(track(pool.map(download_clip, names), "downloading", len(names)))
        finally:
            stopped.set()  # so that Ctrl-C does not wait for a rate limit to end


def _install(files: list[Path], staged: Path, target: Path) -> None:
    pairs = [(path, target / path.relative_to(staged)) for path in files]
    if taken := [str(to) for path, to in pairs if to.exists() and not filecmp.cmp(path, to, shallow=False)]:
        raise CorpusError(
            f"These files differ from the published ones, so nothing was written: {some(taken)}. "
            "Move them away and run the command again; the download is kept."
        )
    for path, to in track(pairs, "copying", unit="file"):
        if not to.exists():
            with atomic(to) as scratch:
                shutil.copyfile(path, scratch)


def _pin(root: Path, folder: str) -> None:
    pin = root / f"{folder}.dvc"
    # `dvc add` pins only what is present, and a teammate's next pull would delete the rest.
    pinned = read_yaml(pin)["outs"][0].get("nfiles", 0) if pin.exists() else 0
    if pinned > (present := len(_files(root / folder))):
        raise CorpusError(
            f"{folder} is fetched but not added to DVC: {pin.name} pins {pinned} files, and {present} are "
            f"here. Run `dvc pull {folder}` for the rest, or `dvc add {folder}` to stop tracking them."
        )
    command = [sys.executable, "-m", "dvc", "add", folder]
    added = subprocess.run(command, cwd=root, capture_output=True, text=True)
    if added.returncode:
        raise CorpusError(f"{folder} is fetched, but `dvc add {folder}` failed:\n{added.stderr.strip()}")


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("[!.]*") if path.is_file())


def _name(url: str) -> str:
    return urlsplit(url).path.rpartition("/")[2]
