"""Stage: Great Expectations on the manifest and the decoded audio."""

import pandas as pd

from timbrel.corpus.expectations import validate_corpus
from timbrel.corpus.manifest import Finding, Prepared
from timbrel.corpus.slices import slices
from timbrel.project.datasets import read_info
from timbrel.project.layout import Project
from timbrel.support.files import read_json, write_json
from timbrel.tasks.catalogue import get_task


def run(project: Project, task: str) -> None:
    outputs = project.outputs(task)
    clips = pd.concat(map(pd.read_parquet, (outputs.development, outputs.test)), ignore_index=True)
    findings = [Finding(**finding) for finding in read_json(outputs.findings)]
    prepared = Prepared(clips, findings, read_info(outputs))
    settings = project.task(task)
    # Each of several corpora has been held to its own limit on a clip's length.
    longest = max(corpus.data.max_clip_seconds for corpus in project.corpora(task))
    results = validate_corpus(
        prepared, get_task(task).requirements, settings.data.changed({"max_clip_seconds": longest})
    )
    slices(
        clips[clips["split"] == "test"], [*settings.scoring.by, *settings.gate.by]
    )  # a slip stops the run here
    write_json(outputs.expectations, results)
