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
    """The task's corpora, read, checked, split and joined, without the clips that may no longer be used."""
    from timbrel.corpus.joining import join
    from timbrel.corpus.prepare import prepare

    needs, seed = get_task(task).requirements, project.params.seed
    corpora: list[Prepared] = []
    for corpus in project.corpora(task):
        found = prepare(corpus.root, needs, corpus.data, corpus.split_file, project.cache, seed, not corpora)
        clips = still_allowed(project, corpus.name, found.clips)
        corpora.append(Prepared(clips, found.findings, replace(found.info, name=corpus.name)))
    return join(corpora, needs)


def still_allowed(project: Project, corpus: str, clips: pd.DataFrame) -> pd.DataFrame:
    from timbrel.corpus.joining import named_after

    for prefix, amendments in project.corpus_amendments(corpus) if len(clips) else ():
        clips = clips.loc[amendments.allowed(named_after(clips, prefix)).index]
    return clips.reset_index(drop=True)


def extractor_for(project: Project, task: str) -> "Extractor":
    from timbrel.features.extraction import Extractor

    first, *others = project.corpora(task)
    return Extractor(first.root, project.cache, project.home, {other.name: other.root for other in others})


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
