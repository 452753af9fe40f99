"""The server's Prometheus metrics. They keep a few measurements of each recording, and no audio or name."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from prometheus_client.core import GaugeMetricFamily
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from timbrel.audio.profile import Measures
from timbrel.serving.predictor import Predictor, Row
from timbrel.tasks.scoring import depends_on_level

RECENT = 500
"""The ratios and the drift cover this many of the latest recordings."""
LATENCY_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)
ROUNDING = 1e-4
"""The tolerance for a profile's bounds, which are stored to four decimal places."""


class Observation(NamedTuple):
    measures: Measures
    warned: bool
    unknown: bool


class Monitor:
    def __init__(self, predictor: Callable[[], Predictor], in_flight: Callable[[], float]) -> None:
        self._predictor, self._recent = predictor, deque[Observation](maxlen=RECENT)
        self.registry = CollectorRegistry()

        def counter(name: str, description: str, *labels: str) -> Counter:
            return Counter(f"timbrel_{name}", description, labels, registry=self.registry)

        self.requests = counter("requests", "Requests answered.", "path", "status")
        self._recordings = counter("recordings", "Recordings scored.")
        self._unknown = counter("unknown", "Recordings whose speaker got no name.")
        self._warnings = counter("warnings", "Recordings that got a warning.")
        self.latency = Histogram(
            "timbrel_request_seconds",
            "The time from a request's start to its response.",
            ["path"],
            registry=self.registry,
            buckets=LATENCY_BUCKETS,
        )
        waiting = Gauge("timbrel_requests_in_flight", "Requests waiting or running.", registry=self.registry)
        waiting.set_function(in_flight)
        self.registry.register(self)

    def scored(self, row: Row, measures: Measures) -> None:
        marker = self._predictor().marker
        unknown = bool(marker and row.get(marker.columns[0].name) == marker.columns[0].without_speech)
        self._recent.append(Observation(measures, bool(row["warning"]), unknown))
        self._recordings.inc()
        self._unknown.inc(unknown)
        self._warnings.inc(bool(row["warning"]))

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """The gauges are computed at each scrape, so that a new champion's profile applies at once."""
        if not (recent := self._recent.copy()):
            return
        warned, unknown = np.mean([(each.warned, each.unknown) for each in recent], 0)
        yield GaugeMetricFamily("timbrel_warning_ratio", "Share of recent recordings with a warning.", warned)
        if self._predictor().marker:
            yield GaugeMetricFamily(
                "timbrel_unknown_ratio", "Share of recent recordings whose speaker is unknown.", unknown
            )
        if spoken := [each.measures for each in recent if each.measures.speech_seconds]:
            yield from self._drift(dict(zip(Measures._fields, np.array(spoken).T, strict=True)))

    def _drift(self, recent: dict[str, np.ndarray]) -> list[GaugeMetricFamily]:
        labels = ["model", "measure"]
        share = GaugeMetricFamily(
            "timbrel_drift_ratio",
            "Share of recent speech outside the range of the training audio.",
            labels=labels,
        )
        distance = GaugeMetricFamily(
            "timbrel_drift_distance",
            "How far the median of recent speech lies outside the training range, in the measure's unit.",
            labels=labels,
        )
        for target, bundle in self._predictor().bundles.items():
            edges = bundle.about.profile.edges(depends_on_level(bundle)) if bundle.about.profile else {}
            for measure, (low, high) in edges.items():
                values, median = recent[measure], np.median(recent[measure])
                share.add_metric([target, measure], np.mean(abs(values - values.clip(low, high)) > ROUNDING))
                distance.add_metric([target, measure], abs(median - np.clip(median, low, high)))
        return [share, distance]


class Timed:
    """Middleware that counts and times requests. Every path that matches no route is labelled `other`."""

    def __init__(self, app: ASGIApp, monitor: Monitor) -> None:
        self.app, self.monitor = app, monitor

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status = time.perf_counter(), 500

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self.app(scope, receive, noting_status)
        finally:
            path = getattr(scope.get("route"), "path", "other")
            self.monitor.requests.labels(path, status).inc()
            self.monitor.latency.labels(path).observe(time.perf_counter() - started)
