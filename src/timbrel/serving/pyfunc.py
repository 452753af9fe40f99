"""What `mlflow.pyfunc.load_model` and `mlflow models serve` run: base64 audio in, prediction columns out."""

import base64
from pathlib import Path
from typing import Any

import pandas as pd

from timbrel.serving.loading import load
from timbrel.serving.predictor import Predictor, Row
from timbrel.serving.uploads import Limits
from timbrel.support.errors import AudioError


class AudioModel:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def predict(self, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        rows = [self._row(text) for text in model_input["audio"]]
        frame = pd.DataFrame(rows, columns=self.predictor.columns()[1:])
        # The server would write a missing number as NaN, which is not JSON.
        return frame.astype(object).where(frame.notna(), None) if frame.isna().any(axis=None) else frame

    def _row(self, text: str) -> Row:
        try:
            data = base64.b64decode("".join(str(text).split()), validate=True)
        except ValueError:
            return {
                "warning": "",
                "error": "audio must be a recording's bytes as base64, not a path or a URL.",
            }
        try:
            return self.predictor.score([Limits().decode(data)]) | {"error": ""}
        except AudioError as error:
            return {"warning": "", "error": str(error)}


def _load_pyfunc(path: str) -> AudioModel:
    return AudioModel(load(Path(path)))
