"""The pipeline's search and train stages, run in memory on any part of a corpus."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from pydantic import ValidationError

from timbrel.corpus.manifest import CorpusInfo, data_hash
from timbrel.corpus.selection import can_be_scored
from timbrel.search.study import run_search
from timbrel.search.trial import Search
from timbrel.support.errors import CorpusError, SettingsError, within_memory
from timbrel.support.files import hash_json
from timbrel.support.settings import reason_for
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.bundling import bundle_of
from timbrel.tasks.contract import Task
from timbrel.tasks.dataset import Dataset, speaker_folds
from timbrel.tasks.settings import TaskParams

DEV_FOLDS = 5


def study_params(
    task: Task[Any, Any], params: TaskParams[Any], features: list[str], trials: int | None
) -> TaskParams[Any]:
    """The task's section of `params.yaml`, with what the command line changes."""
    if task.requirements.holds_out != "speakers":
        raise SettingsError(
            f"This study tests on unseen speakers, whom a model of the {task.name} task cannot name. "
            "Choose another task with --task."
        )
    written = params.model_dump(exclude_unset=True)
    if features:
        written["features"] = features
    if trials is not None:
        written["search"] = written.get("search", {}) | {"trials": trials}
    try:
        return task.params.model_validate(written)
    except ValidationError as error:
        raise SettingsError(f"--features: {reason_for(error.errors()[0])}") from None


def search_and_train(
    task: Task[Any, Any], params: TaskParams[Any], seed: int, info: CorpusInfo, training: Dataset
) -> dict[str, Bundle[Any]]:
    """A bundle for each target. `training` is split anew by speaker into train and dev for the search."""
    scored = training.clips[can_be_scored(training.clips, task.requirements)]
    folds = speaker_folds(scored, DEV_FOLDS)
    if len(folds) < 2:
        raise CorpusError("Fewer than two speakers are left to train on. Add speakers, or use more folds.")
    clips = training.clips.assign(
        split=np.where(training.clips.index.isin(scored.index[folds[0]]), "dev", "train")
    )
    training, best = Dataset(clips, training.feature_sets), {}
    if params.search.trials:
        key = hash_json([data_hash(clips), params.model_dump(mode="json"), seed])
        search = Search(key, params.start(), params.space(), params.search, seed, "study", {})
        with TemporaryDirectory() as state:
            best = run_search(
                search, partial(task.objective, training, seed), Path(state), lambda _: None
            ).best
    settings = {
        target: params.start().changed(best[target].values if best else {})
        for target in task.trainable(clips)
    }
    with within_memory(task.name):
        models = task.train(training, settings, seed, lambda *_: None)
    return {
        target: bundle_of(task, target, model, settings[target], training, info, params.data)
        for target, model in models.items()
    }
