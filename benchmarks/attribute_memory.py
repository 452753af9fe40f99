"""The peak memory of a trial, the final fit and the evaluation on a large generated corpus.

The features are mapped from disk, as in the pipeline, and count towards the peak. Memory does not grow
with the epochs, so one is run.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from timbrel.corpus.columns import RATINGS
from timbrel.features.feature_set import FeatureSet
from timbrel.support.records import RunRecord, measured
from timbrel.tasks.attributes.settings import AttributeSettings
from timbrel.tasks.attributes.task import ATTRIBUTES
from timbrel.tasks.attributes.training import predict
from timbrel.tasks.dataset import Dataset

FEATURES, BLOCK = 6373, 2000


def generated(count: int, path: Path, seed: int) -> Dataset:
    random = np.random.default_rng(seed)
    ratings = random.standard_normal((count, 3), np.float32)
    loadings = np.random.default_rng(0).standard_normal((3, FEATURES), np.float32) / 20
    with path.open("wb") as file:
        for block in np.array_split(ratings, 1 + count // BLOCK):
            (block @ loadings + random.standard_normal((len(block), FEATURES), np.float32)).tofile(file)
    values = np.asarray(np.memmap(path, np.float32, "c", shape=(count, FEATURES)))
    ids, speakers = [f"{row:07}" for row in range(count)], np.arange(count) % 500
    clips = pd.DataFrame(ratings, columns=RATINGS).assign(
        id=ids,
        content=ids,
        speaker=speakers.astype(str),
        emotion="",
        split=np.where(speakers < 50, "dev", "train"),
    )
    return Dataset(clips, {AttributeSettings().view: FeatureSet(ids, values, np.arange(count + 1))})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--clips", type=int, default=200_000, help="of train and dev; each takes 25 kB of disk"
    )
    count = parser.parse_args().clips
    settings = AttributeSettings(epochs=1)
    with tempfile.TemporaryDirectory() as scratch, measured(RunRecord("", "", "")) as record:
        development, test = (
            generated(count, Path(scratch, "a"), 1),
            generated(count // 20, Path(scratch, "b"), 2),
        )
        ATTRIBUTES.objective(development, 0)(settings, record.observe)
        chosen = dict.fromkeys(RATINGS, settings)
        models = ATTRIBUTES.train(development, chosen, 0, record.observe)
        score = ATTRIBUTES.evaluate(models, predict(models, test), development, test, chosen, 0).metrics[
            "test_ccc_mean"
        ]
    peak = record.metrics["peak_memory_mb"] * 2**20 / 1e9
    print(
        f"{count} clips: {peak:.1f} GB at the peak, {record.metrics['seconds']:.0f} s, test CCC {score:.3f}"
    )


if __name__ == "__main__":
    main()
