"""Training and scoring the study's configurations, with one run record for each network."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pandas as pd

from timbrel.features.view import View
from timbrel.models.dense_training import Schedule
from timbrel.studies.attributes_grid import Baseline, Job, Stack
from timbrel.support.errors import TrainingError
from timbrel.support.files import hash_json
from timbrel.support.records import RunRecord, measured
from timbrel.tasks.attributes.baselines import baseline_predictions
from timbrel.tasks.attributes.evaluation import measures, rated_pairs
from timbrel.tasks.attributes.fitting import Fit
from timbrel.tasks.attributes.labels import rated_attributes, ratings_of
from timbrel.tasks.attributes.settings import PAPER, AttributeSettings
from timbrel.tasks.dataset import Dataset
from timbrel.tasks.dense.examples import Examples, scaled, subsample

# The SVR's kernel takes 8 bytes for each pair of clips. The paper's largest set is within this.
MOST_SVR_CLIPS = 12_000
PROBE_EPOCHS = 8


class Runner:
    """Trains on nested samples of the development clips, and scores on the test clips. It tunes nothing."""

    def __init__(self, development: Dataset, test: Dataset, seed: int, parent: RunRecord) -> None:
        self.development, self.test, self.seed, self.parent = development.in_id_order(), test, seed, parent
        self._latest: dict[object, tuple[Examples, np.ndarray]] = {}

    def key(self, job: Job) -> str:
        return hash_json([self.parent.key, repr(job)])

    def run(self, job: Job) -> list[RunRecord]:
        return self._networks(job) if isinstance(job, Stack) else self._svr(job)

    def _networks(self, job: Stack) -> list[RunRecord]:
        settings, key = job.settings, self.key(job)
        examples, held_out = self._examples(job)
        fit = Fit(examples, rated_attributes(examples.clips), settings, self.seed, held_out, settings.epochs)
        stack, losses = self._record(key, "", settings.flat() | {"clips": job.clips}), []
        # Networks that diverge count as predicting a constant, with a CCC of 0.
        predictions = np.zeros((len(fit.attributes), settings.seeds, len(held_out)))
        with measured(stack):
            try:
                for checkpoint in fit:
                    losses.append(checkpoint.losses)
                    predictions = predictions if checkpoint.predictions is None else checkpoint.predictions
            except TrainingError as error:
                stack.status, stack.tags["error"] = "FAILED", str(error)
        return [
            replace(
                stack,
                key=f"{key}/{attribute}/{seed}",
                name=f"{attribute} {_label(job)} seed {seed}",
                params=stack.params | {"attribute": attribute, "seed": seed},
                metrics=stack.metrics | self._scores(attribute, predictions[index, seed]),
                curves={
                    "train_loss": [(epoch, float(loss[index, seed])) for epoch, loss in enumerate(losses, 1)]
                },
            )
            for (index, attribute), seed in product(enumerate(fit.attributes), range(settings.seeds))
        ]

    def _svr(self, baseline: Baseline) -> list[RunRecord]:
        clips, front_end, key = baseline.clips, baseline.front_end, self.key(baseline)
        training, records = subsample(self.development, clips), []
        for attribute in rated_attributes(training.clips):
            params = {"attribute": attribute, "clips": clips, "front_end": front_end}
            record = self._record(f"{key}/{attribute}", f"{attribute} SVR {clips} clips", params)
            with measured(record):
                predictions = baseline_predictions(training, self.test, View(front_end), attribute, ["svr"])
            record.metrics |= self._scores(attribute, predictions["svr"])
            record.tags["system"] = "svr"
            records.append(record)
        return records

    def seconds(self, stacks: Sequence[Stack]) -> float:
        """The training time, estimated by timing a few steps of each network size at two batch sizes."""

        @cache
        def step_seconds(settings: AttributeSettings, clips: int) -> float:
            probe = settings.changed({"epochs": PROBE_EPOCHS, "seeds": 1})
            examples = Examples.of(subsample(self.development, clips), probe, ratings_of)
            times = [time.perf_counter() for _ in Fit(examples, rated_attributes(examples.clips), probe, 0)]
            return float(np.median(np.diff(times))) * settings.seeds

        total = 0.0
        for job in stacks:
            settings = job.settings
            batch_size = PAPER["batch_size"]
            schedule = Schedule(epochs=settings.epochs, batch_size=batch_size, learning_rate=0)
            steps, size = schedule.batch_shape(job.clips * len(settings.training_views()))
            shape = settings.changed(
                {"speed_perturbation": False, "activation": "elu", "normalisation": "batch"}
            )
            probed = [min(clips, len(self.development.clips)) for clips in (32, batch_size)]
            each = float(np.interp(size, probed, [step_seconds(shape, clips) for clips in probed]))
            total += settings.epochs * steps * each
        return total

    def _examples(self, job: Stack) -> tuple[Examples, np.ndarray]:
        key = job.clips, Examples.key(job.settings)
        if key not in self._latest:
            self._latest.clear()
            examples = Examples.of(subsample(self.development, job.clips), job.settings, ratings_of)
            self._latest[key] = examples, scaled(self.test, job.settings.views(), examples.scaler)
        return self._latest[key]

    def _record(self, key: str, name: str, params: dict[str, object]) -> RunRecord:
        tags = self.parent.tags | {"kind": "study-run", "system": "network"}
        return RunRecord(key, self.parent.experiment, name, self.parent.key, params, tags=tags)

    def _scores(self, attribute: str, predictions: np.ndarray) -> dict[str, float]:
        pairs = rated_pairs(self.test.clips, pd.DataFrame({attribute: predictions}))
        return {
            f"test_{name}": value
            for *_, truth, each in pairs
            for name, value in measures(truth, each).items()
        }


def _label(job: Stack) -> str:
    settings = job.settings
    traits = {
        "residual": settings.residual,
        "no-norm": settings.normalisation == "none",
        "perturbed": settings.speed_perturbation,
    }
    words = [
        f"{settings.depth}x{settings.width}",
        settings.activation,
        *(name for name in traits if traits[name]),
    ]
    return f"{' '.join(words)} {job.clips} clips"
