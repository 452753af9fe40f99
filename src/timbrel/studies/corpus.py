"""A task's corpus for a study, which runs outside `dvc repro` and so checks the corpus itself."""

from timbrel.corpus.demo import generate
from timbrel.corpus.manifest import Prepared, has_errors
from timbrel.corpus.summary import list_findings
from timbrel.project.datasets import prepare_corpus
from timbrel.project.layout import Project
from timbrel.support.errors import CorpusError


def usable_corpus(project: Project, task: str) -> Prepared:
    if project.is_demo(task) and not project.corpus(task).exists():
        generate(project.corpus(task))
    prepared = prepare_corpus(project, task)
    if has_errors(prepared.findings):
        raise CorpusError(f"The {task} study cannot use this corpus.\n{list_findings(prepared.findings)}")
    return prepared
