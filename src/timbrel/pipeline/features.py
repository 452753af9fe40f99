"""Stage: every view that the search may need, extracted through the cache and checked."""

import pandas as pd

from timbrel.corpus.expectations import validate_features
from timbrel.features.cache import FeatureCache
from timbrel.features.view import PROFILE
from timbrel.project.datasets import extractor_for, feature_folder
from timbrel.project.layout import Project
from timbrel.support.files import write_json


def run(project: Project, task: str) -> None:
    outputs, results = project.outputs(task), []
    for part in ("development", "test"):
        clips = pd.read_parquet(getattr(outputs, part))
        for view, features, keys in extractor_for(project, task).each(project.task(task).views(part), clips):
            if view != PROFILE and len(features):
                results += validate_features(f"{view} ({part})", features.values)
            features.save(folder := feature_folder(outputs, part, view))
            FeatureCache(project.cache).describe(folder, keys)
    write_json(outputs.feature_expectations, results)
