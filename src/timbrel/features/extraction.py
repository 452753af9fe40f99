"""From a manifest's clips to their features, through the cache."""

import io
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from timbrel import audio
from timbrel.errors import AudioError, CorpusError
from timbrel.features.cache import FeatureCache
from timbrel.features.catalogue import entry, front_end, parse_view
from timbrel.features.feature_set import FeatureSet
from timbrel.files import hash_bytes, hash_file, hash_json
from timbrel.fingerprint import fingerprint
from timbrel.parallel import on_workers
from timbrel.progress import note, track

Segments = dict[str, tuple[float, float]]
"""Start and end, by cache key."""


@dataclass(frozen=True)
class Recording:
    """One file with its uncached clips, decoded once for all of them by a worker that needs no disk."""

    path: Path
    content: str
    data: bytes
    segments: Segments


def compute(view: str, samples: np.ndarray) -> np.ndarray:
    """One clip's features. Training and prediction both come through here."""
    name, speed = parse_view(view)
    if speed != 1:
        samples = audio.conform(samples, round(audio.SAMPLE_RATE * speed))
    return front_end(name)(samples)


def cache_keys(view: str, clips: pd.DataFrame) -> list[str]:
    name, speed = parse_view(view)
    version = hash_json([front_end(name).describe(), speed, fingerprint(entry(name)[0], "timbrel.audio")])
    folder = f"{Path(view).name}-{version[:16]}"
    return [f"{folder}/{clip}" for clip in clip_hashes(clips)]


def clip_hashes(clips: pd.DataFrame) -> pd.Series:
    """Of each clip's file and segment. Unlike `sound`, they hold across machines and decoder versions."""
    return pd.Series(map(hash_json, clips[["content", "start", "end"]].to_numpy().tolist()), clips.index)


def extract(view: str, clips: pd.DataFrame, root: Path, cache: Path) -> FeatureSet:
    """The features of manifest rows whose files lie under `root`."""
    stored, keys = FeatureCache(cache), cache_keys(view, clips)
    missing: dict[tuple[str, str], Segments] = defaultdict(dict)
    for key, (file, content, start, end) in zip(
        keys, clips[["file", "content", "start", "end"]].to_numpy(), strict=True
    ):
        if not stored.has(key):
            missing[file, content][key] = (start, end)
    if count := sum(map(len, missing.values())):
        recordings = (_read(root / file, content, segments) for (file, content), segments in missing.items())
        small = not front_end(parse_view(view)[0]).uses_all_cores
        with track(None, view, count) as bar:
            for extracted in on_workers(partial(_extract_recording, view), recordings, small):
                for key, features in extracted.items():
                    stored.put(key, features)
                bar.update(len(extracted))
        note(f"{view}: extracted {count} of {len(clips)} clips")
    return FeatureSet.of(clips["id"], [stored.get(key) for key in track(keys, f"{view} from the cache")])


def extract_folders(view: str, paths: list[Path], cache: Path) -> FeatureSet:
    """The features of recordings outside a corpus, named and ordered by their content alone."""
    files = dict(sorted((hash_file(path), str(path)) for path in audio.find_audio(paths)))
    clips = pd.DataFrame({"id": list(files), "content": list(files), "file": list(files.values())})
    return extract(view, clips.assign(start=np.nan, end=np.nan), Path(), cache)


def _read(path: Path, content: str, segments: Segments) -> Recording:
    if not path.is_file():
        raise CorpusError(f"{path} is missing. Restore it, for example with `dvc pull`.")
    return Recording(path, content, path.read_bytes(), segments)


def _extract_recording(view: str, recording: Recording) -> dict[str, np.ndarray]:
    if hash_bytes(recording.data) != recording.content:
        raise CorpusError(f"{recording.path} changed after it was checked. Run `dvc repro` again.")
    try:
        samples = audio.load(io.BytesIO(recording.data))
        return {key: compute(view, audio.cut(samples, *times)) for key, times in recording.segments.items()}
    except AudioError as error:
        raise CorpusError(f"{recording.path}: {error}") from error
