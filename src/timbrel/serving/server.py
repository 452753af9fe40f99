"""The champions over HTTP."""

import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Annotated, Any

import numpy as np
from fastapi import FastAPI, File, HTTPException, Request, Response, UploadFile
from fastapi.responses import JSONResponse
from pydantic import BaseModel, create_model

from timbrel.audio.samples import SAMPLE_RATE
from timbrel.serving.loading import Located, open_models
from timbrel.serving.predictor import Predictor
from timbrel.serving.uploads import MEGABYTE, Limits
from timbrel.support.errors import AudioError
from timbrel.support.progress import note
from timbrel.tasks.catalogue import all_targets

SECONDS_BETWEEN_CHECKS = 2
FORM_OVERHEAD = 16_384


class Health(BaseModel):
    status: str
    models: dict[str, str]


def _prediction_schema() -> type[BaseModel]:
    columns: dict[str, Any] = {
        column.name: (column.kind | None, None) for target in all_targets() for column in target.columns
    }
    description = "A field is null when no model predicts it, or there is no speech. `warning` then says so."
    return create_model(
        "Prediction", __doc__=description, **columns, warning=(str, ...), models=(dict[str, str], ...)
    )


class Current:
    """The predictor in use. It is replaced, between requests, when `locate` gives other models."""

    def __init__(self, locate: Callable[[], Located]) -> None:
        self._locate, self._loaded = locate, locate()
        self.predictor = _warmed_up(self._loaded)
        self.status = "ok"

    def follow(self, stopped: threading.Event) -> None:
        while not stopped.wait(SECONDS_BETWEEN_CHECKS):
            try:
                if (latest := self._locate()) != self._loaded:
                    self.predictor, self._loaded = _warmed_up(latest), latest
                    note(f"Now serving {', '.join(self.predictor.labels.values())}")
                self.status = "ok"
            except Exception as error:  # whatever went wrong, the loaded models still work
                if self.status == "ok":
                    note(f"Cannot check for new champions ({type(error).__name__}); serving the loaded ones.")
                self.status = "stale"


def _warmed_up(located: Located) -> Predictor:
    predictor = open_models(located)
    predictor.score([np.random.default_rng(0).normal(0, 0.1, SAMPLE_RATE).astype(np.float32)])
    return predictor


def create_app(current: Current, limits: Limits) -> FastAPI:
    @asynccontextmanager
    async def following(_: FastAPI) -> AsyncIterator[None]:
        stopped = threading.Event()
        threading.Thread(target=current.follow, args=[stopped], daemon=True).start()
        yield
        stopped.set()

    app = FastAPI(title="Timbrel", summary="Speech emotion and speaker models", lifespan=following)

    @app.middleware("http")
    async def limit_size(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        # Before the body is read. The server holds a client to the length that it declares.
        if "transfer-encoding" in request.headers:
            return JSONResponse({"detail": "Send the upload with a Content-Length."}, 411)
        if int(request.headers.get("content-length", 0)) > limits.megabytes * MEGABYTE + FORM_OVERHEAD:
            return JSONResponse({"detail": f"The upload is over the limit of {limits.megabytes:g} MB."}, 413)
        return await proceed(request)

    @app.get("/health")
    def health() -> Health:
        """`stale` means that the registry cannot be reached, and the loaded models are still served."""
        return Health(status=current.status, models=dict(current.predictor.labels))

    prediction = _prediction_schema()

    @app.post("/predict", response_model=prediction)
    @app.post("/", response_model=prediction, include_in_schema=False)
    def predict(audio: Annotated[UploadFile, File(description="A recording.")]) -> BaseModel:
        """Score one recording with every champion."""
        predictor = current.predictor
        try:
            row: dict[str, Any] = predictor.score([limits.decode(audio.file.read())])
        except AudioError as error:
            raise HTTPException(422, f"The audio cannot be scored: {error}") from None
        return prediction(**row, models=dict(predictor.labels))

    return app
