"""Run by the released Timbrel inside its project: writes down what that release stores and predicts.

It uses the release's own modules, whose names today's code need not keep.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import get_args

from timbrel.pipeline.data import read_dataset
from timbrel.tracking.registry import Registry

import timbrel
from timbrel.features.extraction import extract
from timbrel.project import Project
from timbrel.tasks.bundle import Bundle, describe
from timbrel.tasks.speaker import paper_network
from timbrel.tasks.speaker.model import SpeakerModel
from timbrel.tasks.speaker.settings import SpeakerSettings, System, view_of

folder, *clips = map(Path, sys.argv[1:])
project = Project.find()
registry = Registry(project)

# The project registers two speaker systems. Every system has a stored form, so each gets a bundle too.
paper_network.FEWEST_STEPS = 20
outputs = project.outputs("speaker")
data, like = read_dataset(outputs, "development"), Bundle.load(outputs.models / "speaker")
for system in get_args(System):
    view = view_of(system)
    features = {view: extract(view, data.clips, project.corpus("speaker"), project.cache)}
    paper = {"mixtures": 2, "channels": 4, "epochs": 1, "pretraining_epochs": 1}
    settings = SpeakerSettings(system=system, mixtures=4, depth=2, width=16, paper=paper)
    model = SpeakerModel.fit(replace(data, feature_sets=features), settings, 0)
    about = replace(like.about, front_ends={view: describe(view)})
    replace(like, model=model, about=about).save(folder / "systems" / system)

versions = [version for name in registry.names() for version in registry.versions(name)]
references = [f"{version.name}@{version.number}" for version in versions]
references += [str(path) for path in (folder / "export", *(folder / "systems").iterdir())]
experiments = [experiment.experiment_id for experiment in registry.client.search_experiments()]
seen = {
    "predictions": {name: timbrel.load(name).predict(clips).to_dict("list") for name in references},
    "runs": {run.info.run_id: run.data.metrics for run in registry.client.search_runs(experiments)},
}
(folder / "seen.json").write_text(json.dumps(seen))
