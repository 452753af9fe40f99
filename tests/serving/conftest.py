import numpy as np
import pytest

import timbrel
from timbrel.audio import decoding
from timbrel.corpus.demo import generate
from timbrel.features.computing import compute
from timbrel.features.pinning import describe
from timbrel.features.view import View
from timbrel.models.dense import Design, Networks, initial_weights
from timbrel.models.functionals import TrimmedScaler
from timbrel.tasks.attributes.model import AttributeModel, RatingScale
from timbrel.tasks.bundle import About, Bundle
from timbrel.tasks.emotion.model import EmotionModel


@pytest.fixture
def champions(trained, monkeypatch):
    monkeypatch.chdir(trained.root)
    return timbrel.load()


@pytest.fixture
def paths(trained):
    """Two clips of one speaker, and one of another."""
    return [trained.root / f"corpora/own/wav/{name}_angry_1.wav" for name in ("s01_t1", "s01_t2", "s02_t1")]


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    generate(folder := tmp_path_factory.mktemp("clips"), speakers=2, sentences=1)
    return [decoding.load(path) for path in sorted(folder.glob("wav/*"))]


@pytest.fixture(scope="session")
def random_model(clips):
    """Gives a model of arousal, or of `classes`, on any front end. Its weights are random."""

    def make(front_end, preparation="speech", classes=None, **changes):
        view = View(front_end, preparation)
        values = np.concatenate([compute(view, clip) for clip in clips])
        shape = {"depth": 2, "width": 16, "activation": "elu", "normalisation": "batch"} | changes
        design = Design(inputs=values.shape[1], outputs=len(classes) if classes else 1, **shape)
        parts = view, TrimmedScaler.fit(values, "clip"), Networks(design, initial_weights(design, [0, 1]))
        if classes:
            task, target, model = "emotion", "emotion", EmotionModel(*parts, classes, 0.8)
        else:
            task, target = "attributes", "arousal"
            model = AttributeModel(*parts, target, RatingScale(1, 0, -100, 100))
        about = About(task, target, "", True, None, "", {}, {front_end: describe(front_end)}, [], "", "")
        return timbrel.Predictor({target: Bundle(model, about, {})}, {target: "random"})

    return make
