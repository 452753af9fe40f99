"""From a manifest's clips to their features, through a per-clip cache keyed by content."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from timbrel import audio
from timbrel.errors import AudioError, CorpusError
from timbrel.features.catalogue import entry, front_end, parse_view
from timbrel.features.feature_set import FeatureSet
from timbrel.files import atomic, hash_file, hash_json
from timbrel.fingerprint import fingerprint
from timbrel.parallel import on_all_cores
from timbrel.progress import note, track


@dataclass(frozen=True)
class Recording:
    """One file's uncached clips, so that a long recording is decoded once for all of them."""

    path: Path
    content: str
    segments: list[tuple[float, float, Path]]
    """Start, end and cache entry."""


def compute(view: str, samples: np.ndarray) -> np.ndarray:
    """One clip's features. Training and prediction both come through here."""
    name, speed = parse_view(view)
    if speed != 1:
        samples = audio.conform(samples, round(audio.SAMPLE_RATE * speed))
    return front_end(name)(samples)


def extract(view: str, clips: pd.DataFrame, root: Path, cache: Path) -> FeatureSet:
    """The features of manifest rows whose files lie under `root`."""
    name, speed = parse_view(view)
    version = hash_json([front_end(name).describe(), speed, fingerprint(entry(name)[0], "timbrel.audio")])
    folder = cache / "features" / f"{Path(name).name}-{version[:16]}"
    entries, recordings = [], dict[str, Recording]()
    for file, content, start, end in clips[["file", "content", "start", "end"]].to_numpy():
        key = hash_json([content, start, end])
        entries.append(folder / key[:2] / f"{key}.npy")
        if not entries[-1].exists():
            recording = recordings.setdefault(content, Recording(root / file, content, []))
            recording.segments.append((start, end, entries[-1]))
    if recordings:
        missing = sum(len(recording.segments) for recording in recordings.values())
        each = map if front_end(name).uses_all_cores else on_all_cores
        with track(None, view, missing) as bar:
            for count in each(partial(_fill_cache, view), recordings.values()):
                bar.update(count)
        note(f"{view}: extracted {missing} of {len(clips)} clips")
    return FeatureSet.of(clips["id"], [np.load(path) for path in track(entries, f"{view} from cache")])


def extract_folders(view: str, folders: list[Path], cache: Path) -> FeatureSet:
    """The features of every recording in `folders`."""
    return extract(view, whole_files(audio.find_audio(folders)), Path(), cache)


def whole_files(paths: list[Path]) -> pd.DataFrame:
    """Manifest rows for recordings outside a corpus, named and ordered by content alone."""
    files = {hash_file(path): str(path.absolute()) for path in paths}
    contents = sorted(files)
    paths_in_order = [files[content] for content in contents]
    return pd.DataFrame(
        {"id": contents, "file": paths_in_order, "content": contents, "start": np.nan, "end": np.nan}
    )


def _fill_cache(view: str, recording: Recording) -> int:
    try:
        samples = audio.load(recording.path)
    except AudioError as error:
        raise CorpusError(f"{recording.path}: {error}") from error
    if hash_file(recording.path) != recording.content:
        raise CorpusError(f"{recording.path} changed after it was checked. Run `dvc repro` again.")
    for start, end, cache_entry in recording.segments:
        with atomic(cache_entry) as scratch:
            np.save(scratch, compute(view, audio.cut(samples, start, end)))
    return len(recording.segments)
