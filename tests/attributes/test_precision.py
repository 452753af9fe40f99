import numpy as np
import pandas as pd

from timbrel.audio import decoding
from timbrel.features.computing import compute
from timbrel.features.feature_set import FeatureSet
from timbrel.features.view import View
from timbrel.metrics.scores import ccc
from timbrel.support.parallel import on_all_cores
from timbrel.tasks.attributes.fitting import Fit
from timbrel.tasks.attributes.labels import ratings_of
from timbrel.tasks.attributes.settings import PAPER, AttributeSettings
from timbrel.tasks.dataset import Dataset
from timbrel.tasks.dense.examples import Examples, scaled

# EmoDB has no ratings, so its emotions' usual places on the arousal axis stand in for them.
AROUSAL = {"W": 5.0, "F": 4.5, "A": 4.0, "E": 3.0, "N": 2.5, "L": 2.0, "T": 1.0}


def test_bfloat16_leaves_ccc_within_seed_noise_on_real_features(corpora):
    paths = sorted((corpora / "emodb" / "wav").glob("*.wav"))[::3]
    ids = [path.name for path in paths]
    features = FeatureSet.of(
        ids, list(on_all_cores(lambda path: compute(View("is13"), decoding.load(path)), paths))
    )
    clips = pd.DataFrame({"id": ids, "speaker": [name[:2] for name in ids]})
    dataset = Dataset(clips.assign(arousal=[AROUSAL[name[5]] for name in ids]), {View("is13"): features})
    training, test = dataset.where(clips["speaker"] < "14"), dataset.where(clips["speaker"] >= "14")
    settings = AttributeSettings(**PAPER).changed(
        {"front_end": "is13", "width": 64, "epochs": 40, "calibrate": True}
    )
    examples = Examples.of(training, settings, ratings_of)
    held_out = scaled(test, [View("is13")], examples.scaler)

    def by_seed(precision):
        *_, last = Fit(examples, ["arousal"], settings.changed({"precision": precision}), 0, held_out, 40)
        return ccc(test.clips["arousal"], last.predictions[0])

    full, reduced = by_seed("float32"), by_seed("bfloat16")
    assert full.min() > 0.7
    assert not np.array_equal(full, reduced)
    assert abs(full.mean() - reduced.mean()) < full.std()
