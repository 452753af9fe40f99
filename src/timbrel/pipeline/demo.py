"""Stage: the synthetic corpus that lets a fresh project run without data."""

from timbrel.corpus.demo import generate
from timbrel.project.layout import DEMO, Project


def run(project: Project) -> None:
    generate(project.root / DEMO)
