"""Commands that add and remove speakers."""

from pathlib import Path
from typing import Annotated

import typer


def enroll(name: str, paths: Annotated[list[Path], typer.Argument(metavar="PATH...")]) -> None:
    """Add a speaker from a few recordings, as a new champion."""
    from timbrel.pipeline import roster
    from timbrel.project import Project

    version = roster.enroll(Project.find(), name, paths)
    print(f"Enrolled {name}. {version} is the champion. Commit enrolments/ to keep this.")


def forget(name: str) -> None:
    """Remove a speaker from the champion and from all later training."""
    from timbrel.pipeline import roster
    from timbrel.project import Project

    version, holders = roster.forget(Project.find(), name)
    older = ", ".join(f"v{holder.number}" for holder in holders) or "none"
    print(
        f"Forgot {name}. {version} is the champion. Commit enrolments/ to keep this.\n"
        f"Older versions that still hold the voiceprint: {older}. So do their exports.\n"
        "Recordings and features remain in the corpus, DVC's cache and remote, and .timbrel/cache.\n"
        "What else a corpus speaker's speech taught the champions stays until you promote retrained ones."
    )
