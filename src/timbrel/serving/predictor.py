"""A set of models, applied to files and arrays."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import TypeVar

import numpy as np
import pandas as pd

from timbrel.audio.profile import Measures
from timbrel.audio.samples import require_length
from timbrel.audio.windows import windows
from timbrel.features.catalogue import entry
from timbrel.features.computing import compute
from timbrel.features.extraction import fills_the_machine, spreader
from timbrel.features.view import PROFILE, View
from timbrel.serving.inputs import Recording, Source, is_open_file, recordings_of, shares_a_file
from timbrel.serving.short_clips import features_if_short
from timbrel.serving.timeline import VOICE, Row, timeline
from timbrel.support.errors import AudioError, BundleError
from timbrel.support.parallel import on_all_cores
from timbrel.support.progress import track
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.catalogue import all_targets
from timbrel.tasks.contract import Target
from timbrel.tasks.scoring import clip_features, decide, feature_sets, score_features, score_stream, views_of

Result = TypeVar("Result")

CLIPS_PER_BATCH = 64


@dataclass(frozen=True, repr=False)
class Predictor:
    """What `timbrel.load` returns."""

    bundles: Mapping[str, Bundle]
    """Each target's model."""
    labels: Mapping[str, str]
    """The name and version of each target's model, such as `timbrel-data-speaker v3`."""

    def __repr__(self) -> str:
        lines = [
            f"  {name}: {self.labels.get(name, name)}, on {', '.join(self.bundles[name].about.front_ends)}"
            for name in (target.name for target in self.targets)
        ]
        return "\n".join(["Predictor(", *lines, ")"])

    @cached_property
    def targets(self) -> list[Target]:
        """The targets that the models predict, in the order of their columns."""
        return [self.bundles[target.name].target for target in all_targets() if target.name in self.bundles]

    @property
    def marker(self) -> Target | None:
        """The target whose changes divide a timeline into turns, which is the speaker, if a model has it."""
        return next((target for target in self.targets if target.marks_turns), None)

    @property
    def front_ends(self) -> list[str]:
        """The names of the models' front ends, any of which can be passed to `features`."""
        return list(self._views)

    def columns(self, timeline: bool = False, channels: bool = False) -> list[str]:
        place = ["file", *["channel"] * channels, *["start", "end"] * timeline]
        predicted = [column.name for target in self.targets for column in target.columns]
        return [*place, *predicted, *[VOICE] * bool(timeline and self.marker), "warning", "error"]

    def predict(
        self, source: Source, timeline: bool = False, channels: bool = False, *, rate: int | None = None
    ) -> pd.DataFrame:
        """Score the recordings in `source`, and return a table with a row for each.

        `source` is a file, a folder, bytes, an open file, `(samples, rate)` or a list of these. `rate` is the
        sample rate of any array that is given without one.

        With `timeline` there is a row for each turn of speech, and with `channels` a row for each channel,
        counted from 0. If a recording cannot be scored, its `error` column gives the reason, and the other
        recordings are still scored.
        """

        def rows_of(recording: Recording) -> list[Row]:
            try:
                numbers = range(recording.channel_count()) if channels else [None]
            except AudioError as error:
                return [{"file": recording.name, "warning": "", "error": str(error)}]
            return [row for number in numbers for row in self._rows(recording, number, timeline)]

        recordings = recordings_of(source, rate)
        found = {} if timeline or channels else self._short_rows(recordings)
        rest = [place for place in range(len(recordings)) if place not in found]
        # A timeline spreads each recording's own turns over the cores.
        others = self._each(rows_of, [recordings[place] for place in rest], threaded=not timeline)
        found |= dict(zip(rest, others, strict=True))
        table = pd.DataFrame(
            [row for place in sorted(found) for row in found[place]], columns=self.columns(timeline, channels)
        )
        return table.astype({"channel": "Int64"}) if channels else table

    def embeddings(self, source: Source, *, rate: int | None = None) -> np.ndarray:
        """`[recordings, size]`: each recording's speaker embedding, of unit length, or NaN without speech."""
        if not self.marker:
            raise BundleError(
                f"Embeddings need a speaker model, but the loaded models predict {', '.join(self.bundles)}."
            )
        bundle = self.bundles[self.marker.name]

        def embedding(blocks: Iterable[np.ndarray]) -> np.ndarray:
            weighted = []
            for window in windows(blocks):
                require_length(window)
                features = clip_features({"": bundle}, window)
                seconds = Measures(*features[PROFILE][0][0]).speech_seconds
                weighted.append(seconds * bundle.model.voices(features)[0])
            total = np.sum(weighted, 0)
            return (total / (np.linalg.norm(total) or np.nan)).astype(np.float32)

        return np.stack(self._arrays(embedding, source, rate))

    def features(
        self, source: Source, front_end: str | None = None, *, rate: int | None = None
    ) -> np.ndarray | list[np.ndarray]:
        """The features that the models read, from one of `front_ends`, by default the first.

        A front end that gives a vector for each clip returns `[recordings, features]`. One that gives frames
        returns a list with a `[frames, features]` array for each recording.
        """
        name = front_end or self.front_ends[0]
        if name not in self._views:
            raise BundleError(f"No loaded model reads {name!r}. They read: {', '.join(self.front_ends)}.")

        def extract(blocks: Iterable[np.ndarray]) -> np.ndarray:
            require_length(samples := np.concatenate(list(blocks)))
            return compute(self._views[name], samples)

        found = self._arrays(extract, source, rate)
        return np.concatenate(found) if entry(name).output == "vector" else found

    def turns(self, blocks: Iterable[np.ndarray], threaded: bool = True) -> list[Row]:
        """A row for each turn of one recording. A recording without speech has one row, which says so."""
        return timeline(self.bundles, blocks, self.marker, threaded)

    def score(self, blocks: Iterable[np.ndarray]) -> Row:
        """One recording's prediction columns and its warning."""
        return self.score_and_measure(blocks)[0]

    def score_and_measure(self, blocks: Iterable[np.ndarray]) -> tuple[Row, Measures]:
        scores = score_stream(self.bundles, blocks)
        return {name: column[0] for name, column in decide(self.bundles, scores).items()}, scores.measures[0]

    @property
    def fills_the_machine(self) -> bool:
        """Whether one recording already takes every core."""
        return any(map(fills_the_machine, views_of(self.bundles)))

    @cached_property
    def _views(self) -> dict[str, View]:
        views: dict[str, View] = {}
        for target in self.targets:
            for view in self.bundles[target.name].model.views:
                views.setdefault(view.front_end, view)
        return views

    def _each(
        self, work: Callable[[Recording], Result], recordings: list[Recording], threaded: bool = True
    ) -> Iterator[Result]:
        threaded &= len(recordings) > 1 and not self.fills_the_machine and not shares_a_file(recordings)
        results = (on_all_cores if threaded else map)(work, recordings)
        return iter(track(results, "predict", len(recordings), "file"))

    def _short_rows(self, recordings: list[Recording]) -> dict[int, list[Row]]:
        """Score the short recordings in batches, if there are many. Returns their rows by position."""
        short = {place: each for place, each in enumerate(recordings) if not is_open_file(each)}
        if len(short) < CLIPS_PER_BATCH:
            return {}
        views, rows = views_of(self.bundles), {}
        extracted = spreader(views, len(short), len(short))(partial(features_if_short, views), short.values())
        pairs = zip(short, track(extracted, "predict", len(short), "file"), strict=True)
        usable = ((place, features) for place, features in pairs if features)
        while batch := dict(islice(usable, CLIPS_PER_BATCH)):
            columns = decide(self.bundles, score_features(self.bundles, feature_sets(list(batch.values()))))
            for index, place in enumerate(batch):
                row = {name: column[index] for name, column in columns.items()}
                rows[place] = [row | {"file": recordings[place].name, "error": ""}]
        return rows

    def _rows(self, recording: Recording, channel: int | None, timeline: bool) -> list[Row]:
        place, blocks = {"file": recording.name, "channel": channel}, recording.blocks(channel)
        try:
            rows = self.turns(blocks) if timeline else [self.score(blocks)]
        except AudioError as error:
            return [place | {"warning": "", "error": str(error)}]
        return [place | row | {"error": ""} for row in rows]

    def _arrays(
        self, work: Callable[[Iterable[np.ndarray]], np.ndarray], source: Source, rate: int | None
    ) -> list[np.ndarray]:
        """Apply `work` to each recording. A bad one raises an error, since an array has no error column."""

        def named(recording: Recording) -> np.ndarray:
            try:
                return work(recording.blocks())
            except AudioError as error:
                raise AudioError(f"{recording.name or 'The audio'}: {error}") from None

        return list(self._each(named, recordings_of(source, rate)))
