"""What the commands that read any corpus have in common."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from timbrel.support.errors import SettingsError

if TYPE_CHECKING:
    from timbrel.corpus.settings import DataSettings
    from timbrel.project.layout import Project

Columns = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=HEADER", help="Read the column NAME from this header, as `data.columns` does."
    ),
]


def corpus_and_changes(corpus: Path, columns: list[str] | None) -> tuple[Path, dict[str, Any]]:
    """The folder, and the `data` settings that the command line gives."""
    root, changes = (corpus.parent, {"table": corpus.name}) if corpus.is_file() else (corpus, {})
    return root, changes | {f"columns.{name}": header for name, header in pairs("--column", columns)}


def pairs(option: str, written: list[str] | None) -> list[tuple[str, str]]:
    if lone := [text for text in written or [] if "=" not in text]:
        raise SettingsError(f"{option} {lone[0]} lacks a value. Write it as {option} {lone[0]}=VALUE.")
    return [(name, value) for name, _, value in (text.partition("=") for text in written or [])]


def with_changes(settings: "DataSettings", changes: dict[str, Any]) -> "DataSettings":
    from pydantic import ValidationError

    from timbrel.corpus.columns import TABLE_COLUMNS
    from timbrel.support.settings import reason_for

    try:
        return settings.changed(changes)
    except ValidationError as failure:
        error = failure.errors()[0]
        if error["loc"][0] == "scale":
            raise SettingsError(f"--scale: {reason_for(error)}") from None
        raise SettingsError(
            f"--column names {error['input']!r}. Use one of {', '.join(TABLE_COLUMNS)}."
        ) from None


def surrounding_project() -> "Project | None":
    """The project that holds the working directory, if there is one and its parameters can be read."""
    from timbrel.project.layout import Project
    from timbrel.support.progress import note

    project = None
    try:
        project = Project.find()
        return project if project.tasks else None
    except SettingsError as error:
        if project:
            note(f"{error}\nThis command goes on with the default settings instead of the project's.")
        return None
