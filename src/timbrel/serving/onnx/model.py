"""From 16 kHz samples to every model's scores, as one ONNX file."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from timbrel.audio import decoding
from timbrel.audio.finding import find_audio
from timbrel.audio.samples import MIN_SECONDS, SAMPLE_RATE, SILENCE
from timbrel.audio.speech import find_speech
from timbrel.audio.windows import WINDOW_SECONDS
from timbrel.corpus.demo import generate
from timbrel.features.catalogue import ENCODER, FRONT_ENDS, SMILE, entry
from timbrel.features.computing import compute_all
from timbrel.features.feature_set import FeatureSet
from timbrel.features.view import PROFILE
from timbrel.serving.onnx import control_flow, library_calls, numpy_operations  # noqa: F401 (they register)
from timbrel.serving.onnx.graph import Graph
from timbrel.serving.onnx.tracing import Traced
from timbrel.serving.predictor import Predictor
from timbrel.support.errors import BundleError
from timbrel.support.onnx import open_session
from timbrel.support.traceable import stacked
from timbrel.tasks.contract import Model
from timbrel.tasks.scoring import Bundles, keeps_pauses, views_of

INPUT, SPEECH = "samples", "speech_seconds"
TOLERANCE = 0.02
CHECK_SECONDS = 5
"""The length of the clips that check an export. It is long enough for their speech to be cut into windows."""
MOST_BYTES = 2**31 - 2**24
"""The limit on the size of the weights. A Protocol Buffers message holds 2 GiB in all."""


def write_model(predictor: Predictor, path: Path) -> list[str]:
    """Write the file and return its outputs' names: the prediction columns that are scores, and `SPEECH`."""
    bundles = {target.name: predictor.bundles[target.name] for target in predictor.targets}
    _require_exportable(bundles)
    graph = Graph()
    samples = Traced(graph, INPUT, _hum(3))
    outputs = {name: (value.name, value.example) for name, value in _scores(bundles, samples).items()}
    if graph.constant_bytes() > MOST_BYTES:
        raise BundleError(
            "These weights are over the 2 GB that one ONNX file holds. Leave out --format onnx."
        )
    model = graph.model([(INPUT, samples.example)], outputs)
    properties = {"sample_rate": str(SAMPLE_RATE), "models": json.dumps(dict(predictor.labels))}
    onnx.helper.set_model_props(model, properties)
    onnx.save(model, path)
    _require_agreement(predictor, path, list(outputs)[:-1])
    return list(outputs)


def _require_exportable(bundles: Bundles) -> None:
    for target, bundle in bundles.items():
        for name in (view.front_end for view in bundle.model.views):
            found = entry(name)
            if bundle.target.marks_turns:
                reason = "ONNX is for attribute and emotion models. Export it without --format onnx"
            elif found.module in (ENCODER, FRONT_ENDS["acoustic"].module):
                continue
            else:
                what = "openSMILE, a C++ program" if found.module == SMILE else "code that cannot be traced"
                reason = (
                    f"its front end {name} is {what}. Leave out --format onnx, or set "
                    f"tasks.{bundle.about.task}.features to acoustic or a pretrained encoder and retrain"
                )
            raise BundleError(f"The {target} model cannot become an ONNX file: {reason}.")


def _scores(bundles: Bundles, samples: Any) -> dict[str, Any]:
    """The graph's outputs. It windows and weights the audio as `score_stream` does, but without streaming."""
    views, length = [view for view in views_of(bundles) if view != PROFILE], WINDOW_SECONDS * SAMPLE_RATE
    count, places = np.maximum(samples.size // length, 1), {}

    def scored(index: int) -> np.ndarray:
        """The window's seconds of speech and of sound, and then every model's scores."""
        window = samples[index * length : np.where(index == count - 1, samples.size, (index + 1) * length)]
        features = {
            view: FeatureSet([""], replace(values, fixed=True), np.arange(2))  # type: ignore[type-var]
            for view, values in compute_all(views, window).items()
        }
        sound = (np.ptp(window) >= SILENCE) * window.size / SAMPLE_RATE
        parts: list[Any] = [np.append(find_speech(window).seconds, sound)]
        for target, bundle in bundles.items():
            first = sum(part.example.size for part in parts)
            parts.append(bundle.model.scores(features)[0])
            places[target] = slice(first, first + parts[-1].example.size)
        return np.concatenate(parts)

    rows = stacked(count, scored)
    speech = rows[:, 0].sum() * (samples.size >= MIN_SECONDS * SAMPLE_RATE)
    outputs: dict[str, Any] = {}
    for target, bundle in bundles.items():
        weights = rows[:, 1 if keeps_pauses(bundle) else 0] + (speech == 0)
        mean = np.average(rows[:, places[target]], 0, weights)
        scores: Any = np.where(speech > 0, mean, np.nan).astype(np.float32)
        outputs |= dict(zip(_columns_of_scores(bundle.model, scores.example.size), scores, strict=True))
    return outputs | {SPEECH: speech.astype(np.float32)}


def _columns_of_scores(model: Model, count: int) -> list[str]:
    """For each of a model's scores, the name of the prediction column that holds that score unchanged."""
    scores = np.eye(count + 1, count)
    decided = model.decide(scores)
    return [next(name for name in decided if np.array_equal(decided[name], each)) for each in scores.T]


def _require_agreement(predictor: Predictor, path: Path, columns: list[str]) -> None:
    """Compare the file with Timbrel on generated speech, in case PyTorch has exported something wrongly."""
    session = open_session(str(path))
    with tempfile.TemporaryDirectory() as scratch:
        generate(Path(scratch), speakers=1, sentences=1, seconds=CHECK_SECONDS)
        for samples in map(decoding.load, find_audio([Path(scratch)])[:2]):
            row = predictor.score([samples])
            for name, found in zip(columns, session.run(columns, {INPUT: samples}), strict=True):
                if not np.isclose(found, np.float64(row[name]), rtol=0, atol=TOLERANCE, equal_nan=True):
                    raise BundleError(
                        f"The ONNX file gives {name} {found:.3f} where Timbrel gives {row[name]}, so it was "
                        "not kept. Leave out --format onnx."
                    )


def _hum(seconds: float) -> np.ndarray:
    """An example that is long enough to cut and has a pitch, so that every branch can be run on it."""
    time = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    return (0.1 * np.sin(2 * np.pi * 150 * time)).astype(np.float32)
