"""`timbrel models`: the registry."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from timbrel.registry.versions import Registry, Version

app = typer.Typer(rich_markup_mode=None)

Name = Annotated[str, typer.Argument(help="A registered name, or a target such as arousal or speaker.")]


@app.callback(invoke_without_command=True)
def models(context: typer.Context) -> None:
    """List the registered versions with their lineage; promote, roll back or export them."""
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
    from timbrel.pipeline.reporting import refresh_report
    from timbrel.registry import promotion

    registry = open_registry()
    print(f"{promotion.promote(registry, registry.resolve(f'{name}@{version}'))} is the champion.")
    refresh_report(registry)


@app.command()
def rollback(name: Name) -> None:
    """Return to the previous champion. `dvc repro` does not undo this."""
    from timbrel.pipeline.reporting import refresh_report
    from timbrel.registry import promotion

    registry = open_registry()
    print(f"{promotion.rollback(registry, name)} is the champion.")
    refresh_report(registry)


@app.command()
def export(
    names: Annotated[
        list[str], typer.Argument(metavar="NAME...", help="NAME, NAME@ALIAS, NAME@VERSION or a task.")
    ],
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    output_format: Annotated[
        Literal["python", "onnx"], typer.Option("--format", help="onnx writes one file for ONNX Runtime.")
    ] = "python",
    encoder: Annotated[
        bool, typer.Option(help="Include any pretrained encoder, so that the export works offline.")
    ] = True,
) -> None:
    """Export models to a new folder, from which they predict without this project or its registry."""
    import shlex

    from timbrel.registry.card import CARD
    from timbrel.serving.export import export_onnx, export_python
    from timbrel.serving.loading import open_models
    from timbrel.support.errors import TimbrelError
    from timbrel.support.files import atomic

    if folder.is_file() or any(folder.glob("*")):
        raise TimbrelError(f"{folder} is not empty. Choose a new folder.")
    if output_format == "onnx" and not encoder:
        raise TimbrelError("An ONNX file always holds its encoder. Leave out --no-encoder.")
    registry = open_registry()
    located = [(str(version), registry.folder(version)) for version in registry.resolve_all(names)]
    predictor = open_models(located)
    card = "\n".join((stored / CARD).read_text("utf-8") for _, stored in located)
    with atomic(folder.absolute()) as scratch:
        if output_format == "onnx":
            export_onnx(predictor, card, scratch)
        else:
            export_python(predictor, card, scratch, encoder)
    print(f"Exported {', '.join(label for label, _ in located)}. {folder / 'README.md'} says how to use it.")
    if output_format == "python":
        print(f"Try it here with: timbrel predict --model {shlex.quote(str(folder))} PATH")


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
        "commit": tags.get("commit", "")[:8] + "+dirty" * (tags.get("dirty") == "true"),
        "data": tags.get("data_hash", "")[:8],
        "notes": "; ".join(filter(None, notes)),
    }
