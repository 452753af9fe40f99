"""The feature cache: a file for each clip and view, under a key that covers all that affects its contents."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from timbrel.support.files import atomic, hash_file, read_json, write_json

if TYPE_CHECKING:
    import numpy as np

DAY = 86_400


@dataclass(frozen=True)
class FeatureCache:
    root: Path
    """The project's cache folder. A key is `<view and version>/<clip hash>`."""

    def has(self, key: str) -> bool:
        try:
            os.utime(self._path(key))  # marks it as in use, for `prune`
        except FileNotFoundError:
            return False
        except PermissionError:  # the entry belongs to another user of a shared cache
            return self._path(key).exists()
        return True

    def get(self, key: str) -> "np.ndarray":
        import numpy as np

        return np.load(self._path(key))

    def put(self, key: str, features: "np.ndarray") -> None:
        import numpy as np

        with atomic(self._path(key)) as scratch:
            np.save(scratch, features)

    def describe(self, feature_set: Path, keys: list[str]) -> None:
        """Record the keys of a saved feature set's clips, so that another machine's cache can `absorb` it."""
        write_json(feature_set / "keys.json", {"files": _hashes(feature_set), "keys": keys})
        self._mark(feature_set)

    def absorb(self, feature_set: Path) -> None:
        """Copy a feature set that `dvc pull` fetched into the cache, so that its clips are not extracted."""
        if self._marker(feature_set).exists():
            return
        from timbrel.features.feature_set import FeatureSet

        described = read_json(feature_set / "keys.json")
        if described["files"] == _hashes(feature_set):
            for key, features in zip(described["keys"], FeatureSet.load(feature_set), strict=True):
                if not self.has(key):
                    self.put(key, features)
            self._mark(feature_set)

    def entries(self) -> Iterator[tuple[str, Path, os.stat_result]]:
        """The view, path and status of each cached file."""
        for path in (self.root / "features").glob("*/*/*"):
            yield path.parent.parent.name, path, path.stat()

    def prune(self, days: float) -> tuple[int, int]:
        """Remove entries unused for `days`. Returns their number and bytes."""
        limit = time.time() - days * DAY
        stale = [(path, status.st_size) for _, path, status in self.entries() if status.st_mtime <= limit]
        for path, _ in stale:
            path.unlink(missing_ok=True)
        return len(stale), sum(size for _, size in stale)

    def _path(self, key: str) -> Path:
        view, clip = key.split("/")
        return self.root / "features" / view.lstrip(".") / clip[:2].lstrip(".") / f"{clip}.npy"

    def _marker(self, feature_set: Path) -> Path:
        return self.root / "absorbed" / hash_file(feature_set / "keys.json")

    def _mark(self, feature_set: Path) -> None:
        write_json(self._marker(feature_set), True)


def _hashes(feature_set: Path) -> dict[str, str]:
    return {path.name: hash_file(path) for path in sorted(feature_set.glob("*.npy"))}
