"""From a manifest's clips to their features, through the cache."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from timbrel.audio.finding import find_audio
from timbrel.features import computing, sources
from timbrel.features.cache import FeatureCache
from timbrel.features.catalogue import FRONT_ENDS, entry, front_end
from timbrel.features.feature_set import FeatureSet
from timbrel.features.view import PROFILE, Condition, View
from timbrel.support.errors import CorpusError
from timbrel.support.files import hash_file, hash_json
from timbrel.support.fingerprint import fingerprint, library_version
from timbrel.support.parallel import in_processes, on_all_cores, on_threads, on_workers, repays_processes
from timbrel.support.progress import note, track


@dataclass(frozen=True)
class Extractor:
    root: Path
    """The folder that the manifest's paths are relative to."""
    cache: Path
    home: Path = Path()
    """The folder that the conditions' folders of noise and impulse responses are relative to."""
    more_roots: Mapping[str, Path] = field(default_factory=dict)
    """The root of each of a task's further corpora, by the corpus's name."""

    def path(self, clip: Mapping[Any, Any]) -> Path:
        return self.more_roots.get(clip.get("corpus", ""), self.root) / clip["file"]

    def of(self, view: View, clips: pd.DataFrame) -> FeatureSet:
        return self.features([view], clips)[view]

    def features(self, views: Iterable[View], clips: pd.DataFrame) -> dict[View, FeatureSet]:
        """Each view's features. A view under a condition may cover only some of the clips."""
        return {
            view: FeatureSet.of(clips.loc[keys.index, "id"], list(self.cached(view, keys)))
            for view, keys in self.fill(views, clips).items()
        }

    def cached(self, view: View, keys: pd.Series) -> Iterator[np.ndarray]:
        """Read each clip's features from the cache, using the keys that `fill` returned."""
        return map(FeatureCache(self.cache).get, track(keys, f"{view} from the cache"))

    def fill(self, views: Iterable[View], clips: pd.DataFrame) -> dict[View, pd.Series]:
        """Extract what the cache lacks, and give each view's keys."""
        hashes = clip_hashes(clips)
        keys = {
            view: f"{self._key_folder(view)}/" + hashes[chosen_for(view.condition, clips)] for view in views
        }
        # A front end that uses all the cores takes one clip at a time, so it is extracted in a separate pass.
        for fills in (False, True):
            self._extract({view: keys[view] for view in keys if fills_the_machine(view) == fills}, clips)
        return keys

    def sources(self, views: Iterable[View]) -> computing.SourcesOf:
        named = {view.condition for view in views if view.condition and view.condition.folders.named()}
        return {condition: sources.load_sources(condition, self.home) for condition in named}

    def version(self, view: View) -> str:
        """A hash of everything that affects a view's features, apart from the clip itself."""
        modules = [computing.__name__]
        inputs: list[object] = [view.preparation, view.speed, library_version("silero-vad")]
        if view.front_end != PROFILE.front_end:
            modules.append(entry(view.front_end).module)
            inputs.append(front_end(view.front_end).describe())
        if condition := view.condition:
            recordings = {
                kind: list(sources.recordings_in(self.home / folder))
                for kind, folder in asdict(condition.folders).items()
                if folder
            }
            modules += [sources.__name__] * bool(recordings)
            inputs += [condition.purpose, condition.name, condition.recipes, condition.snr_range, recordings]
        return hash_json([inputs, fingerprint(*modules)])

    def _key_folder(self, view: View) -> str:
        return f"{view.file_name}-{self.version(view)[:16]}"

    def _extract(self, keys: dict[View, pd.Series], clips: pd.DataFrame) -> None:
        """Compute and cache the features that are missing. Each file is decoded once for all the views."""
        stored, wanted = FeatureCache(self.cache), defaultdict[object, dict[View, str]](dict)
        for view, own in keys.items():
            for row, key in own.items():
                if not stored.has(key):
                    wanted[row][view] = key
        if not wanted:
            return
        segments = defaultdict(list)
        for row, clip in clips.loc[list(wanted)].to_dict("index").items():
            segment = computing.Segment(clip["start"], clip["end"], wanted[row])
            segments[self.path(clip), clip["content"], channel_of(clip)].append(segment)
        recordings = (
            _read(path, content, channel, each) for (path, content, channel), each in segments.items()
        )
        names = ", ".join(sorted({view.front_end for views in wanted.values() for view in views}))
        work = partial(computing.compute_recording, self.sources(keys))
        versions = sum(len({view.condition for view in views}) for views in wanted.values())
        here, small = spreader(keys, versions, len(segments)), not any(map(fills_the_machine, keys))
        for extracted in track(on_workers(work, recordings, here, small), names, len(segments), "file"):
            for key, features in extracted.items():
                stored.put(key, features)
        note(f"{names}: extracted {len(wanted)} of {len(clips)} clips")


def fills_the_machine(view: View) -> bool:
    return view.front_end != PROFILE.front_end and front_end(view.front_end).uses_all_cores


def spreader(views: Collection[View], clips: int, files: int = 0) -> Callable[..., Iterator[Any]]:
    """Choose the fastest `map` for extracting these views: serial, on threads or in processes.

    `clips` counts the clips and their augmented copies, and `files` counts the items that will be mapped.
    """
    if wanted := [front_end(view.front_end).clips_in_flight for view in views if fills_the_machine(view)]:
        return partial(on_threads, min(wanted)) if min(wanted) > 1 else map
    # Encoders and users' front ends stay in this process, which holds their weights and the permission to
    # run their code. They spend their time in libraries that release the GIL, so threads suit them.
    built_in = all(view.front_end in (*FRONT_ENDS, PROFILE.front_end) for view in views)
    return partial(in_processes, count=files) if built_in and repays_processes(clips) else on_all_cores


def clip_hashes(clips: pd.DataFrame) -> pd.Series:
    """A hash of each clip's file, segment and channel.

    Unlike the manifest's `sound` hash, it is the same on every machine and with every decoder.
    """
    rows = clips.reindex(columns=["content", "start", "end", "channel"]).to_numpy().tolist()
    identities = (row[:-1] if np.isnan(row[-1]) else row for row in rows)
    return pd.Series(map(hash_json, identities), clips.index, dtype=str)


def channel_of(clip: Mapping[Any, Any]) -> int | None:
    """The channel of a manifest row, or None if its channels are mixed."""
    return None if pd.isna(channel := clip.get("channel")) else int(channel)  # type: ignore[arg-type]


def clips_of(paths: list[Path]) -> pd.DataFrame:
    """Recordings outside a corpus as manifest rows, named and ordered by their content alone."""
    files = dict(sorted((hash_file(path), str(path)) for path in find_audio(paths)))
    clips = pd.DataFrame({"id": list(files), "content": list(files), "file": list(files.values())})
    return clips.assign(start=np.nan, end=np.nan)


def chosen_for(condition: Condition | None, clips: pd.DataFrame) -> pd.Series:
    """A mask of the clips that get a condition.

    They are drawn by their content, so most of the choice stays the same when the corpus grows.
    """
    if condition is None or len(clips) <= condition.most_clips:
        return pd.Series(True, clips.index)
    # All test conditions are applied to the same clips, but each augmented training copy draws its own.
    salt = condition.name if condition.purpose == "train" else ""
    order = pd.DataFrame({"draw": [hash_json([salt, clip]) for clip in clip_hashes(clips)]}, clips.index)
    order["later"] = clips["split"] != "dev" if condition.purpose == "dev" else False
    return clips.index.to_series().isin(order.sort_values(["later", "draw"]).index[: condition.most_clips])


def _read(
    path: Path, content: str, channel: int | None, segments: list[computing.Segment]
) -> computing.Recording:
    if not path.is_file():
        raise CorpusError(f"{path} is missing. Restore it, for example with `dvc pull`.")
    return computing.Recording(path, content, path.read_bytes(), channel, segments)
