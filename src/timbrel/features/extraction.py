"""From a manifest's clips to their features, through the cache."""

from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from timbrel.audio.finding import find_audio
from timbrel.features.cache import FeatureCache
from timbrel.features.catalogue import entry, front_end, parse_view
from timbrel.features.computing import Recording, Segments, compute_recording
from timbrel.features.feature_set import FeatureSet
from timbrel.support.errors import CorpusError
from timbrel.support.files import hash_file, hash_json
from timbrel.support.fingerprint import fingerprint
from timbrel.support.parallel import on_workers
from timbrel.support.progress import note, track


def cache_keys(view: str, clips: pd.DataFrame) -> list[str]:
    name, speed = parse_view(view)
    code = fingerprint(entry(name).module, compute_recording.__module__)
    version = hash_json([front_end(name).describe(), speed, code])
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
            for extracted in on_workers(partial(compute_recording, view), recordings, small):
                for key, features in extracted.items():
                    stored.put(key, features)
                bar.update(len(extracted))
        note(f"{view}: extracted {count} of {len(clips)} clips")
    return FeatureSet.of(clips["id"], [stored.get(key) for key in track(keys, f"{view} from the cache")])


def extract_folders(view: str, paths: list[Path], cache: Path) -> FeatureSet:
    """The features of recordings outside a corpus, named and ordered by their content alone."""
    files = dict(sorted((hash_file(path), str(path)) for path in find_audio(paths)))
    clips = pd.DataFrame({"id": list(files), "content": list(files), "file": list(files.values())})
    return extract(view, clips.assign(start=np.nan, end=np.nan), Path(), cache)


def _read(path: Path, content: str, segments: Segments) -> Recording:
    if not path.is_file():
        raise CorpusError(f"{path} is missing. Restore it, for example with `dvc pull`.")
    return Recording(path, content, path.read_bytes(), segments)
