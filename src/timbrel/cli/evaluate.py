"""`timbrel evaluate`."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from timbrel.cli.options import Columns, corpus_and_changes, pairs, surrounding_project, with_changes
from timbrel.cli.predict import Models
from timbrel.support.errors import CorpusError, TimbrelError

if TYPE_CHECKING:
    from timbrel.corpus.manifest import Prepared
    from timbrel.project.layout import Project
    from timbrel.studies.evaluation import Scored
    from timbrel.tasks.bundle import Bundle

SUFFIXES = (".csv", ".json", ".md", ".tex")
Repeated = list[str] | None


def evaluate(
    corpus: Annotated[Path, typer.Argument(help="A labelled corpus folder, or the table in one.")],
    model: Models = None,
    task: Annotated[str | None, typer.Option(help="Score only this task's models.")] = None,
    by: Annotated[
        Repeated, typer.Option(metavar="COLUMN", help="Also give a score for each value of this column.")
    ] = None,
    where: Annotated[Repeated, typer.Option(metavar="COLUMN=VALUE", help="Score only these clips.")] = None,
    scale: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW HIGH", help="The ends of the corpus's rating scale."),
    ] = None,
    merge: Annotated[
        Repeated, typer.Option(metavar="LABEL=CLASS", help="Count the corpus's emotion LABEL as CLASS.")
    ] = None,
    column: Columns = None,
    output: Annotated[
        list[Path] | None,
        typer.Option(dir_okay=False, help="Write a .csv, .json, .md or .tex file. Repeat for several."),
    ] = None,
) -> None:
    """Score the champions, or each --model, on any labelled corpus.

    A model's training clips are left out of its score, and so are its training speakers unless it identifies
    speakers.
    """
    root, changes = corpus_and_changes(corpus, column)
    for path in output or []:
        if path.suffix.lower() not in SUFFIXES:
            raise TimbrelError(f"--output {path} must end in one of {', '.join(SUFFIXES)}.")
        if path.resolve().is_relative_to(root.resolve()) and path.suffix.lower() == ".csv":
            raise TimbrelError(
                f"--output {path} is in the corpus, where it could replace a table. Write it elsewhere."
            )

    from timbrel.corpus.selection import merges
    from timbrel.corpus.slices import matching
    from timbrel.corpus.summary import printable
    from timbrel.features.extraction import Extractor
    from timbrel.metrics.bootstrap import MIN_BOOTSTRAP_GROUPS
    from timbrel.report.tables import plain_text
    from timbrel.studies import evaluation

    project = surrounding_project()
    wanted: dict[str, Any] = {}
    for name, value in pairs("--where", where):
        wanted.setdefault(name, []).append(value)
    merged, models = merges(dict(pairs("--merge", merge))), _models(model or [], task)
    with tempfile.TemporaryDirectory() as scratch:
        cache = project.cache if project else Path(scratch)
        read = _read(root, changes | ({"scale": scale} if scale else {}), project, cache)
        clips = read.clips.assign(emotion=read.clips["emotion"].replace(merged))
        read = replace(read, clips=clips[matching(clips, wanted)])
        scored = evaluation.evaluate(models, read, Extractor(root, cache), by or [])
        if len(scored.scores):
            print(f"{plain_text(scored.scores if by else scored.scores.drop(columns='slice'))}\n")
        for label, notes in scored.notes.items():
            print(*(printable(f"{label}: {note}") + "\n" for note in notes), sep="", end="")
        if scored.scores.empty:
            raise TimbrelError("No model could be scored on this corpus, for the reasons above.")
        print(
            "`low` and `high` are the ends of a 95% confidence interval. It comes from resampling speakers, "
            f"or clips for a score that covers fewer than {MIN_BOOTSTRAP_GROUPS} speakers."
        )
        for path in [*(output or []), Path(scratch, "run", "scores.json")]:
            _write(scored, path)
        if project:
            options = {
                "corpus": str(corpus),
                "models": list(models),
                "where": where,
                "scale": scale,
                "merge": merge,
            }
            _log(project, read, scored, options, Path(scratch, "run"))


def _models(named: list[str], task: str | None) -> dict[str, "Bundle[Any]"]:
    from timbrel.serving.loading import locator
    from timbrel.tasks.bundle import Bundle

    models: dict[str, Bundle[Any]] = {}
    for label, folder in locator(*named, task=task)():
        bundle = Bundle.load(folder)
        if task in (None, bundle.about.task):
            mark = " (synthetic)" if bundle.about.synthetic else ""
            # Two exports may be in folders of the same name, so the second goes by its path.
            models[f"{folder if label + mark in models else label}{mark}"] = bundle
    if not models:
        raise TimbrelError(f"None of the named models is for the {task} task.")
    return models


def _read(root: Path, changes: dict[str, Any], project: "Project | None", cache: Path) -> "Prepared":
    """Read the whole corpus, with the project's settings for it if the project trains on it."""
    from timbrel.corpus.manifest import has_errors
    from timbrel.corpus.prepare import read_whole
    from timbrel.corpus.settings import DataSettings
    from timbrel.corpus.summary import list_findings
    from timbrel.project.datasets import still_allowed
    from timbrel.support.progress import note

    configured = (
        [found for task in project.tasks if (found := project.corpus_at(task, root))] if project else []
    )
    name, data = (configured[0].name, configured[0].data) if configured else ("", DataSettings())
    read = read_whole(root, with_changes(data, changes), cache)
    if has_errors(read.findings) or read.clips.empty:
        raise CorpusError(f"{root} cannot be scored.\n{list_findings(read.findings)}")
    if dropped := [finding for finding in read.findings if finding.severity == "dropped"]:
        note(list_findings(dropped, 5))
    clips = still_allowed(project, name, read.clips) if project and name else read.clips
    return replace(read, clips=clips, info=replace(read.info, name=name))


def _write(scored: "Scored", path: Path) -> None:
    from timbrel.report.tables import latex, markdown
    from timbrel.support.files import atomic
    from timbrel.support.spreadsheet import to_csv

    if path.suffix.lower() == ".json":
        rows = json.loads(scored.scores.to_json(orient="records"))
        result = {"scores": rows, "clips_left_out": scored.left_out, "notes": scored.notes}
        text = json.dumps(result, indent=1) + "\n"
    else:
        text = {".csv": to_csv, ".md": markdown, ".tex": latex}[path.suffix.lower()](scored.scores)
    with atomic(path) as scratch:
        scratch.write_text(text, "utf-8", newline="")


def _log(
    project: "Project", corpus: "Prepared", scored: "Scored", options: dict[str, Any], files: Path
) -> None:
    from timbrel.corpus.manifest import data_hash
    from timbrel.studies.record import log_run
    from timbrel.support.records import RunRecord

    name, experiment = (
        corpus.info.name or Path(options["corpus"]).resolve().name,
        project.experiment("evaluations"),
    )
    tags = {"kind": "evaluation", "corpus": name, "data_hash": data_hash(corpus.clips)}
    tags["synthetic"] = str(corpus.info.synthetic).lower()
    params = {key: value for key, value in options.items() if value}
    log_run(
        project,
        RunRecord("", experiment, f"evaluate {name}", params=params, tags=tags),
        scored.scores,
        ["model"],
        files,
    )
    print(f"Logged in MLflow's experiment {experiment}.")
