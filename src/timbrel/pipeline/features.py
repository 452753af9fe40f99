"""Stage: every view that the search may need, extracted through the cache and checked."""

import pandas as pd

from timbrel.corpus.expectations import validate_features
from timbrel.features.cache import FeatureCache
from timbrel.features.catalogue import parse_view
from timbrel.features.extraction import cache_keys, extract, extract_folders
from timbrel.project.layout import Project
from timbrel.support.files import write_json


def run(project: Project, task: str) -> None:
    outputs, settings = project.outputs(task), project.task(task)
    plain = [view for view in settings.views() if parse_view(view)[1] == 1]
    results = []
    for part in ("development", "test"):
        clips = pd.read_parquet(getattr(outputs, part))
        views = plain if part == "test" else settings.views()
        write_json(outputs.features / part / "views.json", views)
        for index, view in enumerate(views):
            features = extract(view, clips, project.corpus(task), project.cache)
            results += validate_features(f"{view} ({part})", features.values)
            features.save(outputs.features / part / str(index))
            FeatureCache(project.cache).describe(
                outputs.features / part / str(index), cache_keys(view, clips)
            )

    noise = [project.home / folder for folder in settings.model.noise_folders()]
    write_json(outputs.features / "noise" / "views.json", plain if noise else [])
    for index, view in enumerate(plain if noise else []):
        extract_folders(view, noise, project.cache).save(outputs.features / "noise" / str(index))
    write_json(outputs.feature_expectations, results)
