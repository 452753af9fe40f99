"""`timbrel study speaker`."""

from pathlib import Path
from typing import Annotated, get_args

import typer

from timbrel.support.errors import SettingsError


def speaker(
    interference: Annotated[
        Path | None,
        typer.Option(
            exists=True, help="Recordings to mix into the test clips, instead of the corpus's babble."
        ),
    ] = None,
    system: Annotated[
        list[str] | None, typer.Option(help="Run only this system. Repeat for several.")
    ] = None,
) -> None:
    """Compare the GMM-DNN paper's systems, a GMM-UBM and Timbrel's own on this project's corpus."""
    from timbrel.project.layout import Project
    from timbrel.tasks.speaker.settings import System

    known = get_args(System)
    if unknown := [name for name in system or [] if name not in known]:
        raise SettingsError(f"There is no system {unknown[0]!r}. The systems are: {', '.join(known)}.")
    project = Project.find()

    from timbrel.studies.speaker import conduct

    folder = conduct(project, [name for name in known if not system or name in system], interference)
    print((folder / "accuracy.md").read_text("utf-8"))
    print(f"The figures and tables are in {folder}")
