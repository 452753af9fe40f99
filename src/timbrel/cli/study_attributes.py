"""`timbrel study attributes`."""

from dataclasses import replace
from typing import Annotated, Literal

import typer


def attributes(
    grid: Annotated[
        Literal["reduced", "full"],
        typer.Option(help="A laptop finishes the reduced grid; the full one is for a GPU."),
    ] = "reduced",
    seeds: Annotated[
        int | None,
        typer.Option(
            min=1, max=64, help="Seeds per setting. By default the reduced grid has 1 and the full one 4."
        ),
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(min=1, help="Epochs per network. The default is the paper's 200.")
    ] = None,
    estimate: Annotated[bool, typer.Option("--estimate", help="Only say how long it would take.")] = False,
) -> None:
    """Run the five experiments of the dense-network paper on this project's corpus. It resumes if stopped."""
    from timbrel.project.layout import Project

    project = Project.find()

    from timbrel.studies.attributes import Study
    from timbrel.studies.attributes_grid import GRIDS

    chosen = GRIDS[grid]
    study = Study(project, replace(chosen, seeds=seeds or chosen.seeds, epochs=epochs or chosen.epochs))
    print(study.estimate(), flush=True)
    if not estimate:
        print(f"The figures and tables are in {study.conduct()}")
