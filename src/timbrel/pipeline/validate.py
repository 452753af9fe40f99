"""Stage: check the manifest and the decoded audio with Great Expectations."""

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
    # Each corpus has already been checked against its own limit on a clip's length.
    longest = max(corpus.data.max_clip_seconds for corpus in project.corpora(task))
    results = validate_corpus(
        prepared, get_task(task).requirements, settings.data.changed({"max_clip_seconds": longest})
    )
    # A mistake in the slices' settings raises here, before any time is spent on training.
    slices(clips[clips["split"] == "test"], [*settings.scoring.by, *settings.gate.by])
    write_json(outputs.expectations, results)
