"""Commands that add and remove speakers."""

import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from timbrel.project.layout import Project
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
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")] = False,
) -> None:
    """Remove a speaker from the champion and from all later training."""
    from timbrel.cli.models import open_registry
    from timbrel.corpus.headers import header_key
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
    # A script has nobody to answer the question, so it needs --yes only to erase.
    is_final = bool(forgotten.person.speakers) and _on_a_terminal()
    if is_final:
        corpora = ", ".join(sorted(forgotten.person.speakers))
        print(f"The clips of {name} in {corpora} will never be used again. This cannot be undone.")
    if (traces or is_final) and not yes:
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
            "Their data is erased from the registry, the runs, the studies, the caches and DVC's copies of "
            "the outputs. The corpus, exports, files written with --output, git's history and other clones "
            "are untouched."
        )
        if any("speaker" in map(header_key, project.task(task).scoring.by) for task in project.tasks):
            lines.append("The pipeline's scores for each speaker stay in its metrics files and final runs.")
    else:
        older = ", ".join(f"v{holder.number}" for holder in holders) or "none"
        lines += [
            f"Older versions that still hold the voiceprint: {older}. Any exports of them hold it too.",
            "Add --erase to delete those versions, and their data in the runs, studies, caches and DVC.",
        ]
    if forgotten.person.speakers:
        lines.append("Whatever else the models learnt from their speech stays until you run `dvc repro`.")
    print(*lines, sep="\n")
    refresh_report(registry)


def upgrade_forgettings(project: "Project") -> Iterator[str]:
    """Record the audio of the people whom 0.1.0 forgot by name alone, for `timbrel upgrade`."""
    from timbrel.project.traces import current_labels
    from timbrel.tasks.speaker.forgetting import record_clips
    from timbrel.tasks.speaker.task import SPEAKER

    if count := record_clips(SPEAKER.amendments(project.places), lambda: current_labels(project)):
        yield f"Recorded the hashes of {count} clips of forgotten people in enrolments/."


def _on_a_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def _traces(registry: "Registry", holders: list["Version"], person: "Person") -> list["Trace"]:
    from timbrel.project.dvc_traces import dvc_traces
    from timbrel.project.traces import cache_traces, output_traces
    from timbrel.registry.erasure import registry_traces
    from timbrel.studies.erasure import study_traces

    project = registry.project
    # The registry is erased last. It holds the person's former names, which a second attempt needs if this
    # one is interrupted.
    return [
        *dvc_traces(project, person),
        *output_traces(project, person),
        *cache_traces(project, person),
        *study_traces(registry.store, person),
        *registry_traces(registry, holders, person),
    ]
