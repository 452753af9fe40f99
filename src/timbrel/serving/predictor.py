"""A set of models, applied to files and arrays."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from timbrel.audio import decoding
from timbrel.audio.finding import find_audio, passed_over
from timbrel.features.extraction import fills_the_machine
from timbrel.serving.timeline import VOICE, timeline
from timbrel.support.errors import AudioError
from timbrel.support.parallel import on_all_cores
from timbrel.support.progress import note, track
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.catalogue import all_targets
from timbrel.tasks.contract import Target
from timbrel.tasks.scoring import decide, score_stream, views_of

PathLike = str | os.PathLike[str]
Row = dict[str, Any]


@dataclass(frozen=True)
class Predictor:
    bundles: Mapping[str, Bundle]
    """By target."""
    labels: Mapping[str, str]
    """By target, which model this is, such as `timbrel-data-speaker v3`."""

    @cached_property
    def targets(self) -> list[Target]:
        """In the order of their columns."""
        return [target for target in all_targets() if target.name in self.bundles]

    @property
    def marker(self) -> Target | None:
        """The target whose changes cut a timeline."""
        return next((target for target in self.targets if target.marks_turns), None)

    def columns(self, timeline: bool = False, channels: bool = False) -> list[str]:
        place = ["file", *["channel"] * channels, *["start", "end"] * timeline]
        predicted = [column.name for target in self.targets for column in target.columns]
        return [*place, *predicted, *[VOICE] * bool(timeline and self.marker), "warning", "error"]

    def predict(
        self,
        source: PathLike | Iterable[PathLike] | tuple[np.ndarray, int],
        timeline: bool = False,
        channels: bool = False,
    ) -> pd.DataFrame:
        """A row for each recording in files, folders or `(samples, rate)`.

        With `timeline` there is one for each turn, and with `channels` for each channel, counted from 0.
        A recording that cannot be scored has its reason in `error`, and the others are scored all the same.
        """
        if isinstance(source, tuple) and len(source) == 2 and not isinstance(source[1], str | os.PathLike):
            samples, rate = np.asarray(source[0]), source[1]
            numbers = range(min(np.atleast_2d(samples).shape)) if channels else [None]
            parts = {number: [decoding.conform(samples, rate, number)] for number in numbers}
            rows = [
                row for number, blocks in parts.items() for row in self._rows("", number, blocks, timeline)
            ]
        else:
            paths: Any = [source] if isinstance(source, str | os.PathLike) else source
            rows = list(self._rows_of_files([Path(path) for path in paths], timeline, channels))
        table = pd.DataFrame(rows, columns=self.columns(timeline, channels))
        return table.astype({"channel": "Int64"}) if channels else table

    def _rows_of_files(self, paths: list[Path], timeline: bool, channels: bool) -> Iterator[Row]:
        files, skipped = find_audio(paths), passed_over(paths)
        if not files:
            raise AudioError(f"There are no recordings in {', '.join(map(str, paths))}. {skipped}".strip())
        if skipped:
            note(skipped)

        def rows_of(file: Path) -> list[Row]:
            try:
                numbers = range(decoding.channel_count(file)) if channels else [None]
            except AudioError as error:
                return [{"file": str(file), "warning": "", "error": str(error)}]
            streams = ((number, decoding.stream(file, channel=number)) for number in numbers)
            return [
                row for number, blocks in streams for row in self._rows(str(file), number, blocks, timeline)
            ]

        threaded = len(files) > 1 and not timeline and not any(map(fills_the_machine, views_of(self.bundles)))
        for rows in track((on_all_cores if threaded else map)(rows_of, files), "predict", len(files), "file"):
            yield from rows

    def _rows(
        self, name: str, channel: int | None, blocks: Iterable[np.ndarray], timeline: bool
    ) -> list[Row]:
        place = {"file": name, "channel": channel}
        try:
            rows = self.turns(blocks) if timeline else [self.score(blocks)]
        except AudioError as error:
            return [place | {"warning": "", "error": str(error)}]
        return [place | row | {"error": ""} for row in rows]

    def turns(self, blocks: Iterable[np.ndarray]) -> list[Row]:
        """A recording without speech has one row, which says so."""
        return timeline(self.bundles, blocks, self.marker)

    def score(self, blocks: Iterable[np.ndarray]) -> Row:
        """One recording's prediction columns and its warning."""
        return {
            name: column[0]
            for name, column in decide(self.bundles, score_stream(self.bundles, blocks)).items()
        }

    def score_all(self, recordings: Iterable[np.ndarray]) -> list[Row]:
        each = map if any(map(fills_the_machine, views_of(self.bundles))) else on_all_cores
        return list(each(lambda samples: self.score([samples]), recordings))
