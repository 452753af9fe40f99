"""The champions over HTTP."""

import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel, ConfigDict, Field
from starlette.requests import ClientDisconnect

from timbrel.audio.samples import SAMPLE_RATE
from timbrel.serving import forms
from timbrel.serving.answers import Job, prediction_schema
from timbrel.serving.loading import Located, open_models
from timbrel.serving.monitoring import Monitor, Timed
from timbrel.serving.predictor import Predictor, Row
from timbrel.serving.scheduling import AbandonedError, BusyError, Client, Lanes
from timbrel.serving.uploads import Limits
from timbrel.support.progress import note

SECONDS_BETWEEN_CHECKS = 2
CLIENT_LEFT = 499
"""nginx's status code for a client that disconnected. It appears only in the metrics."""
PAGE = Path(__file__).with_name("page.html")
PAGE_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'self'; "
    "media-src blob:; img-src data:"
)


class Health(BaseModel):
    status: str
    models: dict[str, str]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid")

    timeline: bool = Field(False, description="Also give each turn of speech.")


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

    app = FastAPIOffline(title="Timbrel", summary="Speech emotion and speaker models", lifespan=following)
    lanes, page = Lanes(limits.requests), PAGE.read_text("utf-8")
    monitor = Monitor(lambda: current.predictor, lambda: lanes.short.taken)
    app.add_middleware(Timed, monitor=monitor)

    async def results_of(request: Request, timeline: bool) -> list[Row]:
        with lanes.short.place():
            async with forms.uploads_of(request, limits) as files:
                client = Client(request.receive)
                job = Job(files, timeline, current.predictor, limits, client, monitor)
                if await lanes.for_measuring(sum(file.size or 0 for file in files)).run(job.is_short, client):
                    return await lanes.short.run(job.results, client)
                with lanes.long.place():
                    return await lanes.long.run(job.results, client)

    # These are coroutines so that they never wait for a thread.
    @app.get("/", include_in_schema=False)
    async def home() -> HTMLResponse:
        return HTMLResponse(page, headers={"Content-Security-Policy": PAGE_POLICY})

    @app.get("/health")
    async def health() -> Health:
        """`stale` means that the registry cannot be reached, and the loaded models are still served."""
        return Health(status=current.status, models=dict(current.predictor.labels))

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """Requests, latency, the shares of `unknown` and of warnings, and drift, for Prometheus."""
        return Response(generate_latest(monitor.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    prediction: Any = prediction_schema()
    answer = prediction | list[prediction]

    @app.post("/predict", response_model=answer, openapi_extra={"requestBody": forms.DESCRIPTION})
    @app.post("/", response_model=answer, include_in_schema=False)
    async def predict(request: Request, options: Annotated[Options, Query()]) -> Row | list[Row]:
        """Score recordings with every champion. One file gets its result, and several get a list."""
        try:
            results = await results_of(request, options.timeline)
        except BusyError as busy:
            seconds = busy.retry_seconds
            detail = f"The server is busy. Try again in {seconds} s."
            raise HTTPException(503, detail, {"Retry-After": str(seconds)}) from None
        except (AbandonedError, ClientDisconnect):
            raise HTTPException(CLIENT_LEFT, "The client has left.") from None
        if len(results) > 1:
            return results
        if error := results[0]["error"]:
            raise HTTPException(422, f"The audio cannot be scored: {error}")
        return results[0]

    return app
