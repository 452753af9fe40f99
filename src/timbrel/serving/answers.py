"""From one request's files to their results, in a worker's thread."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, create_model
from starlette.datastructures import UploadFile

from timbrel.audio import decoding
from timbrel.audio.samples import SAMPLE_RATE
from timbrel.serving.monitoring import Monitor
from timbrel.serving.predictor import Predictor, Row
from timbrel.serving.scheduling import Client
from timbrel.serving.timeline import VOICE
from timbrel.serving.uploads import Limits
from timbrel.support.errors import AudioError
from timbrel.tasks.catalogue import all_targets

SHORT_SECONDS = 30
"""A request with no more audio than this is short. Each file adds one second, for its overhead."""


@dataclass(frozen=True)
class Job:
    files: list[UploadFile]
    timeline: bool
    predictor: Predictor
    limits: Limits
    client: Client
    monitor: Monitor

    def is_short(self) -> bool:
        """Whether the request is short. It decodes the files, since sizes and headers can mislead."""
        seconds = float(len(self.files))
        for upload in self.files:
            try:
                for block in self.client.while_waiting(decoding.stream(upload.file, self.limits.seconds)):
                    if (seconds := seconds + len(block) / SAMPLE_RATE) > SHORT_SECONDS:
                        return False
            except AudioError:
                continue  # scoring reports it
        return seconds <= SHORT_SECONDS

    def results(self) -> list[Row]:
        models = dict(self.predictor.labels)
        return [
            {"file": upload.filename or ""} | self._result(upload) | {"models": models}
            for upload in self.client.while_waiting(self.files)
        ]

    def _result(self, upload: UploadFile) -> Row:
        waiting = self.client.while_waiting
        try:
            # Decode the whole file first, so that no time goes into scoring one that is too long or
            # truncated.
            blocks = list(waiting(decoding.stream(upload.file, self.limits.seconds)))
            row, measures = self.predictor.score_and_measure(waiting(blocks))
            turns = self.predictor.turns(waiting(blocks), threaded=False) if self.timeline else None
        except AudioError as error:
            return {"warning": "", "error": str(error)}
        self.monitor.scored(row, measures)
        spoken = None if turns is None else [turn for turn in turns if "start" in turn]
        return row | {"error": "", "timeline": spoken}


def prediction_schema() -> type[BaseModel]:
    columns: dict[str, Any] = {
        column.name: (column.kind | None, None) for target in all_targets() for column in target.columns
    }
    # A model may have columns of its own, besides those that its task always gives.
    config = ConfigDict(extra="allow")
    of_a_turn: dict[str, Any] = {"start": float, "end": float, **columns, VOICE: (str | None, None)}
    turn: Any = create_model("Turn", __config__=config, **of_a_turn, warning=str)
    return create_model(
        "Prediction",
        __doc__="A field is null when no model predicts it, or when `warning` or `error` says why.",
        __config__=config,
        file=str,
        **columns,
        warning=str,
        error=str,
        timeline=(list[turn] | None, None),
        models=dict[str, str],
    )
