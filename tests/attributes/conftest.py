import numpy as np
import pandas as pd
import pytest

from timbrel.corpus.columns import RATINGS
from timbrel.features.feature_set import FeatureSet
from timbrel.features.view import View
from timbrel.tasks.attributes.settings import AttributeSettings
from timbrel.tasks.dataset import Dataset


@pytest.fixture
def quick():
    return AttributeSettings(
        copies=0, width=32, epochs=30, seeds=2, input_dropout=0.1, dropout=0.1, learning_rate=0.01
    )


@pytest.fixture
def planted():
    """240 clips of 8 speakers, rated about 1 to 7. `acoustic` holds the ratings, and `egemaps` only noise."""
    random = np.random.default_rng(0)
    affect, speaker = random.normal(size=(240, 3)), np.arange(240) % 8
    ids = [f"{index:03}.wav" for index in range(240)]
    clips = pd.DataFrame(4 + affect, columns=RATINGS).assign(
        id=ids,
        content=ids,
        speaker=[f"s{index}" for index in speaker],
        emotion=np.where(affect[:, 0] > 0, "angry", "sad"),
        split=np.select([speaker < 4, speaker < 6], ["train", "dev"], "test"),
    )
    noise = random.normal(size=(240, 30))
    views = {"acoustic": 50 + affect @ random.normal(size=(3, 30)) + 0.3 * noise, "egemaps": noise}
    return Dataset(
        clips,
        {
            View(name, "speech"): FeatureSet(ids, x.astype("float32"), np.arange(241))
            for name, x in views.items()
        },
    )


@pytest.fixture
def development(planted):
    return planted.where(planted.clips["split"] != "test")


@pytest.fixture
def held_out(planted):
    return planted.where(planted.clips["split"] == "test")
