"""`timbrel cache`: the feature cache."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from timbrel.features.cache import FeatureCache

app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def cache(context: typer.Context) -> None:
    """Show what the feature cache holds, or prune it."""
    if context.invoked_subcommand:
        return
    from collections import defaultdict
    from datetime import date

    from tabulate import tabulate

    features, views = _open(), defaultdict(list)
    for view, _, status in features.entries():
        views[view].append(status)
    rows = [
        (
            view,
            len(files),
            sum(f.st_size for f in files) / 1e6,
            date.fromtimestamp(max(f.st_mtime for f in files)),
        )
        for view, files in sorted(views.items())
    ]
    print(
        features.root,
        tabulate(rows, ["front end and version", "clips", "MB", "last used"], floatfmt=".1f"),
        sep="\n",
    )


@app.command()
def prune(
    days: Annotated[
        float, typer.Option(min=0, help="Keep what was used within this many days. 0 removes everything.")
    ] = 30,
) -> None:
    """Remove features that have not been used lately. They are extracted again when needed."""
    count, size = _open().prune(days)
    print(f"Removed {count} entries, {size / 1e6:.1f} MB.")


def _open() -> "FeatureCache":
    from timbrel.features.cache import FeatureCache
    from timbrel.project.layout import Project

    return FeatureCache(Project.find().cache)
