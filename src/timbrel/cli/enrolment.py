"""Commands that add and remove speakers."""

from pathlib import Path
from typing import Annotated

import typer


def enroll(name: str, paths: Annotated[list[Path], typer.Argument(metavar="PATH...")]) -> None:
    """Add a speaker from a few recordings, as a new champion."""
    from timbrel.project.layout import Project
    from timbrel.registry.promotion import amend
    from timbrel.registry.versions import Registry
    from timbrel.tasks.speaker.task import SPEAKER

    project = Project.find()
    places = project.places(SPEAKER.name)
    version = amend(
        Registry(project),
        SPEAKER.name,
        lambda champion: SPEAKER.amendments(places).enroll(champion, name, paths),
        f"with {name} enrolled",
    )
    print(f"Enrolled {name}. {version} is the champion. Commit enrolments/ to keep this.")


def forget(name: str) -> None:
    """Remove a speaker from the champion and from all later training."""
    from timbrel.project.layout import Project
    from timbrel.registry.promotion import amend
    from timbrel.registry.versions import Registry
    from timbrel.support.errors import TimbrelError
    from timbrel.tasks.speaker.task import SPEAKER

    registry = Registry(Project.find())
    places, model = registry.project.places(SPEAKER.name), registry.resolve(SPEAKER.name).name
    holders = [each for each in registry.versions(model) if name in registry.bundle(each).model.roster]
    if not holders and name not in SPEAKER.amendments(places).enrolled:
        raise TimbrelError(f"No version of {model} knows {name!r}. Names are case-sensitive.")
    version = amend(
        registry,
        model,
        lambda champion: SPEAKER.amendments(places).forget(champion, name),
        "with a speaker forgotten",
    )
    older = ", ".join(f"v{holder.number}" for holder in holders) or "none"
    print(
        f"Forgot {name}. {version} is the champion. Commit enrolments/ to keep this.\n"
        f"Older versions that still hold the voiceprint: {older}. So do their exports.\n"
        "Recordings and features remain in the corpus, DVC's cache and remote, and .timbrel/cache.\n"
        "What else a corpus speaker's speech taught the champions stays until you promote retrained ones."
    )
