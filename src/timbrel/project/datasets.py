"""A task's clips and features: from its corpus, or as the earlier stages left them."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from timbrel.corpus.manifest import CorpusInfo, Prepared
from timbrel.features.feature_set import FeatureSet
from timbrel.features.view import View
from timbrel.project.layout import Outputs, Project, TaskCorpus
from timbrel.support.files import hash_json, read_json
from timbrel.tasks.catalogue import get_task
from timbrel.tasks.dataset import Dataset

if TYPE_CHECKING:
    from timbrel.features.extraction import Extractor


def prepare_corpus(project: Project, task: str) -> Prepared:
    """The task's corpora, read, checked, split and joined, without the clips that may no longer be used."""
    from timbrel.corpus.joining import join

    corpora = [prepare_one(project, task, corpus) for corpus in project.corpora(task)]
    return join(corpora, get_task(task).requirements)


def prepare_one(project: Project, task: str, corpus: TaskCorpus, split_file: Path | None = None) -> Prepared:
    """Prepare one of a task's corpora. A `split_file` is used instead of the corpus's own."""
    from timbrel.corpus.prepare import prepare

    found = prepare(
        corpus.root,
        get_task(task).requirements,
        corpus.data,
        split_file or corpus.split_file,
        project.cache,
        project.params.seed,
        alone=corpus.name == project.corpus_name(task),
        other_split_files=corpus.other_split_files,
        allowed=partial(still_allowed, project, corpus.name),
    )
    return replace(found, info=replace(found.info, name=corpus.name))


def still_allowed(project: Project, corpus: str, clips: pd.DataFrame) -> pd.DataFrame:
    """`clips` without those of forgotten people."""
    for amendments in project.all_amendments():
        clips = amendments.allowed(clips, corpus)
    return clips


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


def read_clips(outputs: Outputs) -> pd.DataFrame:
    """The task's clips in every split. The search and train stages must not call this."""
    return pd.concat(map(pd.read_parquet, (outputs.development, outputs.test)), ignore_index=True)


def read_labels(outputs: Outputs) -> pd.DataFrame:
    """The labels of the task's clips in every split, in the form that `tasks/labels.py` describes."""
    from timbrel.tasks.labels import labels_of

    clips = read_clips(outputs)
    # The outputs of 0.1.0 have no name in `info`.
    return labels_of(clips, read_info(outputs).name or read_json(outputs.corpus)["name"])
