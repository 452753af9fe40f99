"""Stage: extract and check the features of every view that the search may need."""

import pandas as pd

from timbrel.corpus.expectations import validate_features
from timbrel.features.cache import FeatureCache
from timbrel.features.feature_set import FeatureSet
from timbrel.features.view import PROFILE
from timbrel.project.datasets import extractor_for, feature_folder
from timbrel.project.layout import Project
from timbrel.support.files import write_json


def run(project: Project, task: str) -> None:
    outputs, extractor, results = project.outputs(task), extractor_for(project, task), []
    for part in ("development", "test"):
        clips = pd.read_parquet(getattr(outputs, part))
        for view, keys in extractor.fill(project.task(task).views(part), clips).items():
            folder, ids = feature_folder(outputs, part, view), clips.loc[keys.index, "id"]
            features = FeatureSet.written(folder, ids, extractor.cached(view, keys))
            if view != PROFILE and len(features):
                results += validate_features(f"{view} ({part})", features.values)
            FeatureCache(project.cache).describe(folder, list(keys))
    write_json(outputs.feature_expectations, results)
