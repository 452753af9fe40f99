"""One view's features for many clips, addressed by clip id."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from timbrel.support.files import read_json, write_json


@dataclass(frozen=True, eq=False)
class FeatureSet:
    ids: list[str]
    values: np.ndarray
    """`[frames of all clips, dimensions]`: one row per clip for a summarising front end."""
    offsets: np.ndarray
    """`[clips + 1]`: clip `i` owns rows `offsets[i]:offsets[i + 1]`."""

    @classmethod
    def of(cls, ids: Iterable[str], clips: Sequence[np.ndarray]) -> Self:
        values = np.concatenate(clips) if clips else np.zeros((0, 0), np.float32)
        return cls(list(ids), values, np.cumsum([0, *map(len, clips)]))

    @classmethod
    def load(cls, folder: Path) -> Self:
        # The file is mapped copy-on-write, so a large set takes no memory and PyTorch sees a writable array.
        values = np.asarray(np.load(folder / "values.npy", mmap_mode="c"))
        return cls(read_json(folder / "ids.json"), values, np.load(folder / "offsets.npy"))

    @classmethod
    def written(cls, folder: Path, ids: Iterable[str], clips: Iterable[np.ndarray]) -> Self:
        """Write a set one clip at a time and then map it, since a large corpus does not fit in memory."""
        write_json(folder / "ids.json", list(ids))
        lengths, clip = [0], np.zeros((0, 0), np.float32)

        def write_header() -> None:
            shape, kind = (sum(lengths), clip.shape[1]), np.lib.format.dtype_to_descr(clip.dtype)
            file.seek(0)
            np.lib.format.write_array_header_1_0(
                file, {"descr": kind, "fortran_order": False, "shape": shape}
            )

        with (folder / "values.npy").open("wb") as file:
            write_header()  # NumPy pads the header, so the final one fits in the same space
            for clip in clips:
                file.write(clip.tobytes())
                lengths.append(len(clip))
            write_header()
        np.save(folder / "offsets.npy", np.cumsum(lengths))
        return cls.load(folder)

    def take(self, ids: Iterable[str]) -> Self:
        """These clips' features, in this order."""
        wanted = list(ids)
        if wanted == self.ids:
            return self
        return self.of(wanted, [self[index] for index in self.positions(wanted)])

    def positions(self, ids: Iterable[str]) -> np.ndarray:
        position = {clip: index for index, clip in enumerate(self.ids)}
        return np.array([position[clip] for clip in ids], int)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> np.ndarray:
        return self.values[self.offsets[index] : self.offsets[index + 1]]

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))
