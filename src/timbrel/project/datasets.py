"""A task's clips and features: from its corpus, or as the earlier stages left them."""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from timbrel.corpus.manifest import CorpusInfo, Prepared
from timbrel.features.feature_set import FeatureSet
from timbrel.project.layout import Outputs, Project
from timbrel.support.files import read_json
from timbrel.tasks.catalogue import get_task
from timbrel.tasks.dataset import Dataset


def prepare_corpus(project: Project, task: str) -> Prepared:
    """The task's corpus, read, checked and split, without the clips that may no longer be used."""
    from timbrel.corpus.prepare import prepare

    needs, settings, seed = get_task(task).requirements, project.task(task).data, project.params.seed
    prepared = prepare(project.corpus(task), needs, settings, project.split_file(task), project.cache, seed)
    clips = prepared.clips
    for amendments in project.corpus_amendments(task):
        clips = amendments.allowed(clips)
    return replace(prepared, clips=clips.reset_index(drop=True))


def extract_dataset(
    project: Project, task: str, clips: pd.DataFrame, views: Iterable[str], noise_folders: Iterable[str] = ()
) -> Dataset:
    """`clips` of the task's corpus with their features, through the cache."""
    from timbrel.features.extraction import extract, extract_folders

    features = {view: extract(view, clips, project.corpus(task), project.cache) for view in views}
    folders = [project.home / folder for folder in noise_folders]
    noise = {view: extract_folders(view, folders, project.cache) for view in features if folders}
    return Dataset(clips.reset_index(drop=True), features, noise)


def read_dataset(outputs: Outputs, part: str) -> Dataset:
    """`part` is `development` or `test`: separate files, so that training cannot read the test set."""

    def feature_sets(name: str) -> dict[str, FeatureSet]:
        folder = outputs.features / name
        return {
            view: FeatureSet.load(folder / str(i)) for i, view in enumerate(read_json(folder / "views.json"))
        }

    return Dataset(pd.read_parquet(getattr(outputs, part)), feature_sets(part), feature_sets("noise"))


def read_info(outputs: Outputs) -> CorpusInfo:
    return CorpusInfo(**read_json(outputs.corpus)["info"])
