"""Reading what the earlier stages wrote."""

import pandas as pd

from timbrel.corpus.manifest import CorpusInfo, data_hash
from timbrel.features.feature_set import FeatureSet
from timbrel.files import read_json
from timbrel.project import Outputs, Project
from timbrel.tasks.interface import Dataset
from timbrel.tracking.lineage import lineage_tags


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


def run_tags(project: Project, task: str, clips: pd.DataFrame) -> dict[str, str]:
    return lineage_tags(project, task, data_hash(clips), read_info(project.outputs(task)).synthetic)
