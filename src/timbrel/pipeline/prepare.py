"""Stage: read a corpus into a manifest, and write its development and test clips to separate files."""

from dataclasses import asdict
from pathlib import Path

from timbrel.corpus.manifest import has_errors
from timbrel.project.datasets import prepare_corpus
from timbrel.project.layout import Project
from timbrel.support.files import write_json
from timbrel.support.progress import note


def run(project: Project, task: str) -> None:
    prepared, outputs = prepare_corpus(project, task), project.outputs(task)
    clips = prepared.clips
    write_json(outputs.outside, sorted({file for file in clips["file"] if Path(file).is_absolute()}))
    write_json(
        outputs.corpus,
        {"name": " + ".join(prepared.info.parts) or prepared.info.name, "info": asdict(prepared.info)},
    )
    write_json(outputs.findings, [asdict(finding) for finding in prepared.findings])
    is_test = clips["split"] == "test"
    clips[~is_test].reset_index(drop=True).to_parquet(outputs.development)
    clips[is_test].reset_index(drop=True).to_parquet(outputs.test)
    if not has_errors(prepared.findings):
        sizes = ", ".join(f"{(clips['split'] == split).sum()} {split}" for split in ("train", "dev", "test"))
        dropped = sum(finding.severity == "dropped" for finding in prepared.findings)
        note(f"{task}: {sizes} clips" + (f"; {dropped} left out (the report lists them)" if dropped else ""))
