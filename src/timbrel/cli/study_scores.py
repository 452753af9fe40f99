"""`timbrel study folds` and `timbrel study corpora`."""

from typing import Annotated

import typer

TaskName = Annotated[str, typer.Option("--task", help="emotion or attributes.")]
Features = Annotated[
    list[str] | None, typer.Option(help="A front end instead of the task's. Repeat for several.")
]
Trials = Annotated[int | None, typer.Option(min=0, help="Instead of the task's `search.trials`.")]


def folds(
    task: TaskName,
    count: Annotated[
        int, typer.Option("--folds", min=2, help="Speakers are dealt out in the order of their names.")
    ] = 6,
    fold: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SPEAKER,SPEAKER...", help="The speakers of one fold instead. Repeat for each fold."
        ),
    ] = None,
    features: Features = None,
    trials: Trials = None,
) -> None:
    """Cross-validate a task by speaker. Each fold runs its own search and final fit."""
    from timbrel.project.layout import Project

    project = Project.find()

    from timbrel.report.tables import plain_text
    from timbrel.studies.folds import cross_validate

    chosen = [speakers.split(",") for speakers in fold] if fold else count
    scores, folder = cross_validate(project, task, chosen, features or [], trials)
    print(f"{plain_text(scores)}\n\nThe scores and predictions are in {folder}")


def corpora(task: TaskName = "emotion", features: Features = None, trials: Trials = None) -> None:
    """Train on each of a task's corpora, and on all but each, and test on every one."""
    from timbrel.project.layout import Project

    project = Project.find()

    from timbrel.report.tables import plain_text
    from timbrel.studies.corpora import across_corpora

    matrices, folder = across_corpora(project, task, features or [], trials)
    for title, matrix in matrices.items():
        print(f"{title}, by the corpus tested on\n\n{plain_text(matrix)}\n")
    print(f"The figures, and the scores with their intervals, are in {folder}")
