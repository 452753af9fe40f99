"""`timbrel study folds` and `timbrel study corpora`."""

from typing import Annotated

import typer

TaskName = Annotated[str, typer.Option("--task", help="emotion or attributes.")]
Features = Annotated[
    list[str] | None, typer.Option(help="Use this front end instead of the task's. Repeat for several.")
]
Trials = Annotated[
    int | None, typer.Option(min=0, help="Search trials, instead of the task's `search.trials`.")
]


def folds(
    task: TaskName,
    count: Annotated[
        int, typer.Option("--folds", min=2, help="The number of folds. Speakers go to them in turn, by name.")
    ] = 6,
    fold: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SPEAKER,SPEAKER...", help="Name one fold's speakers yourself. Repeat for each fold."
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
    """Test across a task's corpora.

    It trains on each corpus alone and on all the corpora except each one, and tests on every corpus.
    """
    from timbrel.project.layout import Project

    project = Project.find()

    from timbrel.report.tables import plain_text
    from timbrel.studies.corpora import across_corpora

    matrices, folder = across_corpora(project, task, features or [], trials)
    for title, matrix in matrices.items():
        print(f"{title}, by the corpus tested on\n\n{plain_text(matrix)}\n")
    print(f"The figures, and the scores with their intervals, are in {folder}")
