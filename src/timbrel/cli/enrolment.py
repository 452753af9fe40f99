"""Commands that add and remove speakers."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from timbrel.registry.versions import Registry, Version
    from timbrel.tasks.erasure import Person, Trace


def enroll(name: str, paths: Annotated[list[Path], typer.Argument(metavar="PATH...")]) -> None:
    """Enrol a speaker from a few recordings, and register the result as the new champion."""
    from timbrel.cli.models import open_registry
    from timbrel.pipeline.reporting import refresh_report
    from timbrel.registry.promotion import amend
    from timbrel.tasks.speaker.task import SPEAKER

    registry = open_registry()

    def store() -> None:
        champion = registry.bundle(registry.resolve(SPEAKER.name))
        SPEAKER.amendments(registry.project.places).enroll(champion, name, paths)

    amend(registry, SPEAKER.name, store, "with a speaker enrolled")
    champion = registry.resolve(SPEAKER.name)
    print(f"Enrolled {name}. {champion} is the champion. Commit enrolments/ to share this.")
    refresh_report(registry)


def forget(
    name: str,
    erase: Annotated[
        bool,
        typer.Option(
            "--erase",
            help="Also delete the stored models, features and records that hold their data. "
            "They are listed first, for you to confirm.",
        ),
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Erase without asking.")] = False,
) -> None:
    """Remove a speaker from the champion and from all later training."""
    from timbrel.cli.models import open_registry
    from timbrel.pipeline.reporting import refresh_report
    from timbrel.project.traces import current_labels, remove_from_splits
    from timbrel.registry import amendments, erasure
    from timbrel.registry.promotion import amend
    from timbrel.tasks.catalogue import TASKS
    from timbrel.tasks.speaker.forgetting import Forgotten
    from timbrel.tasks.speaker.task import SPEAKER

    registry = open_registry()
    project = registry.project
    amendments.received(registry, SPEAKER.name)
    models = erasure.stored_models(registry, list(TASKS) if erase else [SPEAKER.name])
    corpus = project.corpus_name(SPEAKER.name if SPEAKER.name in project.tasks else project.tasks[0])
    forgotten = Forgotten.of(
        name,
        SPEAKER.amendments(project.places),
        corpus,
        current_labels(project),
        [each for _, each in models],
    )
    holders = erasure.holders(registry, models, forgotten.person)
    traces = _traces(registry, holders, forgotten.person) if erase else []
    if traces:
        print(f"Erasing {name} deletes, for good:", *(f"  {trace.description}" for trace in traces), sep="\n")
        if not yes:
            typer.confirm("Go on?", abort=True)

    withdrawn = amend(registry, SPEAKER.name, forgotten.save, "with a speaker forgotten")
    remove_from_splits(project, forgotten.person)
    for trace in traces:
        trace.erase()
    champion = registry.champion(registry.full_name(SPEAKER.name)) if SPEAKER.name in project.tasks else None
    serving = f"{champion} is the champion. " if champion else ""
    lines = [f"Forgot {name}. {serving}Commit enrolments/ and splits/."]
    lines += [f"{version} is no longer a champion. Run `dvc repro` for a new one." for version in withdrawn]
    lines += [
        f"{other} may be someone else, and is not forgotten. If it is the same person, "
        f"run `timbrel forget {shlex.quote(other)}`."
        for other in forgotten.namesakes
    ]
    if erase:
        erasure.compact(registry)
        lines.append(
            "Their traces are erased. Exports, other clones, git's history and the corpus are untouched."
        )
    else:
        older = ", ".join(f"v{holder.number}" for holder in holders) or "none"
        lines += [
            f"Older versions that still hold the voiceprint: {older}. Any exports of them hold it too.",
            "Add --erase to delete those versions, and their traces in the runs, the caches and DVC.",
        ]
    if forgotten.person.speakers:
        lines.append("Whatever else the models learnt from their speech stays until you run `dvc repro`.")
    print(*lines, sep="\n")
    refresh_report(registry)


def _traces(registry: "Registry", holders: list["Version"], person: "Person") -> list["Trace"]:
    from timbrel.project.dvc_traces import dvc_traces
    from timbrel.project.traces import cache_traces, output_traces
    from timbrel.registry.erasure import registry_traces

    project = registry.project
    # The registry is erased last. It holds the person's former names, which a second attempt needs if this
    # one is interrupted.
    return [
        *dvc_traces(project, person),
        *output_traces(project, person),
        *cache_traces(project, person),
        *registry_traces(registry, holders, person),
    ]
