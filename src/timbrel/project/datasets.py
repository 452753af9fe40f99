"""A task's clips and features: from its corpus, or as the earlier stages left them."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from timbrel.corpus.manifest import CorpusInfo, Prepared
from timbrel.features.feature_set import FeatureSet
from timbrel.features.view import View
from timbrel.project.layout import Outputs, Project
from timbrel.support.files import hash_json, read_json
from timbrel.tasks.catalogue import get_task
from timbrel.tasks.dataset import Dataset

if TYPE_CHECKING:
    from timbrel.features.extraction import Extractor


def prepare_corpus(project: Project, task: str) -> Prepared:
    """The task's corpus, read, checked and split, without the clips that may no longer be used."""
    from timbrel.corpus.prepare import prepare

    needs, settings, seed = get_task(task).requirements, project.task(task).data, project.params.seed
    prepared = prepare(project.corpus(task), needs, settings, project.split_file(task), project.cache, seed)
    clips = prepared.clips
    for amendments in project.corpus_amendments(task):
        clips = amendments.allowed(clips)
    return replace(prepared, clips=clips.reset_index(drop=True))


def extractor_for(project: Project, task: str) -> "Extractor":
    from timbrel.features.extraction import Extractor

    return Extractor(project.corpus(task), project.cache, project.home)


def extract_dataset(project: Project, task: str, clips: pd.DataFrame, views: Iterable[View]) -> Dataset:
    """`clips` of the task's corpus with their features, through the cache."""
    clips = clips.reset_index(drop=True)
    return Dataset(clips, extractor_for(project, task).features(views, clips))


def read_dataset(project: Project, task: str, part: str) -> Dataset:
    """`part` is `development` or `test`: separate files, so that training cannot read the test set."""
    outputs = project.outputs(task)
    sets = {
        view: FeatureSet.load(feature_folder(outputs, part, view)) for view in project.task(task).views(part)
    }
    return Dataset(pd.read_parquet(getattr(outputs, part)), sets)


def feature_folder(outputs: Outputs, part: str, view: View) -> Path:
    return outputs.features / part / f"{view.file_name}-{hash_json(asdict(view))[:8]}"


def read_info(outputs: Outputs) -> CorpusInfo:
    return CorpusInfo(**read_json(outputs.corpus)["info"])
