"""A task's corpus for a study, which runs outside `dvc repro` and so checks the corpus itself."""

from dataclasses import replace

from timbrel.corpus.demo import generate
from timbrel.corpus.manifest import Prepared, has_errors
from timbrel.corpus.summary import list_findings
from timbrel.enrolment import Enrolments
from timbrel.errors import CorpusError
from timbrel.project import Project


def usable_corpus(project: Project, task: str) -> Prepared:
    if project.is_demo(task) and not project.corpus(task).exists():
        generate(project.corpus(task))
    prepared = project.prepare(task)
    if has_errors(prepared.findings):
        raise CorpusError(f"The {task} study cannot use this corpus.\n{list_findings(prepared.findings)}")
    return replace(
        prepared, clips=Enrolments.of(project, task).remembered(prepared.clips).reset_index(drop=True)
    )
