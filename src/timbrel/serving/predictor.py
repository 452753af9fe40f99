"""A set of models, applied to files and arrays."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from timbrel import audio
from timbrel.corpus.manifest import ATTRIBUTES, UNKNOWN_SPEAKER
from timbrel.errors import AudioError
from timbrel.features.catalogue import front_end
from timbrel.parallel import on_all_cores
from timbrel.progress import track
from timbrel.serving.timeline import timeline
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.interface import Model
from timbrel.tasks.scoring import decide, score_stream, views_of

PathLike = str | os.PathLike[str]
Source = Path | BinaryIO | np.ndarray
Row = dict[str, Any]

SPEAKER_COLUMNS = ("speaker", "nearest_speaker", "speaker_score")


@dataclass(frozen=True)
class Predictor:
    bundles: Mapping[str, Bundle]
    """By target."""
    labels: Mapping[str, str]
    """By target, which model this is, such as `timbrel-data-speaker v3`."""

    @cached_property
    def models(self) -> dict[str, Model]:
        return {target: bundle.model for target, bundle in self.bundles.items()}

    def columns(self, timeline: bool = False) -> list[str]:
        predicted = [name for name in ATTRIBUTES if name in self.bundles]
        predicted += SPEAKER_COLUMNS if "speaker" in self.bundles else ()
        return ["file", *(["start", "end"] if timeline else []), *predicted, "error"]

    def predict(
        self, source: PathLike | Iterable[PathLike] | tuple[np.ndarray, int], timeline: bool = False
    ) -> pd.DataFrame:
        """A row for each recording (or with `timeline`, each turn) in files, folders or `(samples, rate)`.

        A recording that cannot be scored has its reason in `error`, and the others are scored all the same.
        """
        if isinstance(source, tuple) and len(source) == 2 and not isinstance(source[1], str | os.PathLike):
            rows: Iterable[Row] = self.rows_of("", audio.conform(*source), timeline)
        else:
            paths: Any = [source] if isinstance(source, str | os.PathLike) else source
            rows = self.rows([Path(path) for path in paths], timeline)
        return pd.DataFrame(list(rows), columns=self.columns(timeline))

    def rows(self, paths: list[Path], timeline: bool = False) -> Iterator[Row]:
        files = audio.find_audio(paths)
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
        blocks = [source] if isinstance(source, np.ndarray) else audio.stream(source)
        try:
            rows = list(self.turns(blocks)) if timeline else [self.score(blocks)]
        except AudioError as error:
            return [{"file": name, "error": str(error)}]
        return [{"file": name, **row, "error": ""} for row in rows]

    def turns(self, blocks: Iterable[np.ndarray]) -> Iterator[Row]:
        for start, end, scores in timeline(self.models, blocks):
            yield {"start": start, "end": end} | _plain(decide(self.models, scores))

    def score(self, blocks: Iterable[np.ndarray]) -> Row:
        """One recording's prediction columns. Silence has no speaker and no ratings."""
        heard = False

        def listened() -> Iterator[np.ndarray]:
            nonlocal heard
            for block in blocks:
                heard = heard or not audio.is_silent(block)
                yield block

        row = _plain(decide(self.models, score_stream(self.models, listened())))
        if heard:
            return row
        if "speaker" not in row:
            raise AudioError("it is silent.")
        return dict.fromkeys(row) | {"speaker": UNKNOWN_SPEAKER}


def _plain(columns: Mapping[str, np.ndarray]) -> Row:
    return {name: np.asarray(column).tolist()[0] for name, column in columns.items()}
