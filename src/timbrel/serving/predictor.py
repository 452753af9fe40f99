"""A set of models, applied to files and arrays."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from timbrel.audio import decoding
from timbrel.audio.finding import find_audio
from timbrel.audio.samples import is_silent
from timbrel.features.catalogue import front_end
from timbrel.serving.timeline import timeline
from timbrel.support.errors import AudioError
from timbrel.support.parallel import on_all_cores
from timbrel.support.progress import track
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.catalogue import all_targets
from timbrel.tasks.contract import Model, Target
from timbrel.tasks.scoring import decide, score_stream, views_of

PathLike = str | os.PathLike[str]
Source = Path | BinaryIO | np.ndarray
Row = dict[str, Any]


@dataclass(frozen=True)
class Predictor:
    bundles: Mapping[str, Bundle]
    """By target."""
    labels: Mapping[str, str]
    """By target, which model this is, such as `timbrel-data-speaker v3`."""

    @cached_property
    def models(self) -> dict[str, Model]:
        return {target: bundle.model for target, bundle in self.bundles.items()}

    @cached_property
    def targets(self) -> list[Target]:
        """In the order of their columns."""
        return [target for target in all_targets() if target.name in self.bundles]

    def columns(self, timeline: bool = False) -> list[str]:
        predicted = [column.name for target in self.targets for column in target.columns]
        return ["file", *(["start", "end"] if timeline else []), *predicted, "error"]

    def predict(
        self, source: PathLike | Iterable[PathLike] | tuple[np.ndarray, int], timeline: bool = False
    ) -> pd.DataFrame:
        """A row for each recording (or with `timeline`, each turn) in files, folders or `(samples, rate)`.

        A recording that cannot be scored has its reason in `error`, and the others are scored all the same.
        """
        if isinstance(source, tuple) and len(source) == 2 and not isinstance(source[1], str | os.PathLike):
            rows: Iterable[Row] = self.rows_of("", decoding.conform(*source), timeline)
        else:
            paths: Any = [source] if isinstance(source, str | os.PathLike) else source
            rows = self.rows([Path(path) for path in paths], timeline)
        return pd.DataFrame(list(rows), columns=self.columns(timeline))

    def rows(self, paths: list[Path], timeline: bool = False) -> Iterator[Row]:
        files = find_audio(paths)
        if not files:
            raise AudioError(f"There are no recordings in {', '.join(map(str, paths))}.")
        threaded = len(files) > 1 and not any(
            front_end(view).uses_all_cores for view in views_of(self.models)
        )
        each = on_all_cores if threaded and not timeline else map
        scored = each(lambda file: self.rows_of(str(file), file, timeline), files)
        for rows in track(scored, "predict", len(files), "file"):
            yield from rows

    def rows_of(self, name: str, source: Source, timeline: bool = False) -> list[Row]:
        blocks = [source] if isinstance(source, np.ndarray) else decoding.stream(source)
        try:
            rows = list(self.turns(blocks)) if timeline else [self.score(blocks)]
        except AudioError as error:
            return [{"file": name, "error": str(error)}]
        return [{"file": name, **row, "error": ""} for row in rows]

    def turns(self, blocks: Iterable[np.ndarray]) -> Iterator[Row]:
        marker = next((target for target in self.targets if target.marks_turns), None)
        for start, end, scores in timeline(self.models, blocks, marker):
            yield {"start": start, "end": end} | _plain(decide(self.models, scores))

    def score(self, blocks: Iterable[np.ndarray]) -> Row:
        """One recording's prediction columns. Silence gets only the answers that a task has for it."""
        heard = False

        def listened() -> Iterator[np.ndarray]:
            nonlocal heard
            for block in blocks:
                heard = heard or not is_silent(block)
                yield block

        row = _plain(decide(self.models, score_stream(self.models, listened())))
        if heard:
            return row
        answers = {column.name: column.without_speech for target in self.targets for column in target.columns}
        if not any(answers.values()):
            raise AudioError("it is silent.")
        return answers


def _plain(columns: Mapping[str, np.ndarray]) -> Row:
    return {name: np.asarray(column).tolist()[0] for name, column in columns.items()}
