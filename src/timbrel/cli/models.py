"""`timbrel models`: the registry."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from timbrel.registry.versions import Registry, Version

app = typer.Typer(rich_markup_mode=None)

Name = Annotated[str, typer.Argument(help="A registered name, or a target such as arousal or speaker.")]


@app.callback(invoke_without_command=True)
def models(context: typer.Context) -> None:
    """List the registered versions with their lineage; promote, roll back or export one."""
    if context.invoked_subcommand:
        return
    from tabulate import tabulate

    registry, rows = open_registry(), []
    for name in registry.names():
        champion = registry.champion(name)
        for version in registry.versions(name):
            rows.append(_row(version, bool(champion and champion.number == version.number)))
    print(tabulate(rows, "keys", disable_numparse=True) if rows else "No models yet. Run `dvc repro`.")


@app.command()
def promote(name: Name, version: int) -> None:
    """Make a version the champion, whatever the gate said."""
    from timbrel.registry import promotion

    registry = open_registry()
    print(f"{promotion.promote(registry, registry.resolve(f'{name}@{version}'))} is the champion.")


@app.command()
def rollback(name: Name) -> None:
    """Return to the previous champion. `dvc repro` does not undo this."""
    from timbrel.registry import promotion

    print(f"{promotion.rollback(open_registry(), name)} is the champion.")


@app.command()
def export(
    model: Annotated[str, typer.Argument(help="NAME, NAME@ALIAS or NAME@VERSION.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
) -> None:
    """Copy a model to a new folder, which predicts without this project or its store."""
    import shutil

    from timbrel.support.errors import TimbrelError
    from timbrel.support.files import atomic

    if folder.is_file() or any(folder.glob("*")):
        raise TimbrelError(f"{folder} is not empty. Choose a new folder.")
    registry = open_registry()
    version = registry.resolve(model)
    with atomic(folder.absolute()) as scratch:
        shutil.copytree(registry.folder(version), scratch)
    print(f"Exported {version}. Use it with: timbrel predict --model {folder} PATH")


def open_registry() -> "Registry":
    from timbrel.project.layout import Project
    from timbrel.registry.versions import Registry

    return Registry(Project.find())


def _row(version: "Version", is_champion: bool) -> dict[str, str]:
    from datetime import datetime

    tags = version.tags
    gate = {"true": "passed", "false": "refused"}.get(tags.get("gate.passed", ""), "")
    notes = [
        gate,
        "promoted by hand" * ("promoted_by" in tags),
        tags.get("change"),
        "synthetic" * version.synthetic,
    ]
    return {
        "model": version.name,
        "version": str(version.number),
        "alias": "champion" * is_champion,
        "test": tags.get("score", ""),
        "created": f"{datetime.fromtimestamp(version.created):%Y-%m-%d %H:%M}",
        "run": version.run_id[:8],
        "commit": tags.get("commit", "")[:8],
        "data": tags.get("data_hash", "")[:8],
        "notes": "; ".join(filter(None, notes)),
    }
