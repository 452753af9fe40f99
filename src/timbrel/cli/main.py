"""The `timbrel` command."""

import atexit
import gc
import io
import re
import sys

import typer

from timbrel.cli import (
    cache,
    corpus,
    enrolment,
    evaluate,
    models,
    predict,
    project,
    study_attributes,
    study_scores,
    study_speaker,
)
from timbrel.support.cores import respect_cpu_limit, use_huge_pages
from timbrel.support.dependencies import remedy_for_export
from timbrel.support.errors import TimbrelError

COLLECTION_THRESHOLDS = (50_000, 20, 20)

app = typer.Typer(
    help="Speech emotion and speaker models, from a corpus to registered champions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    project.init,
    project.upgrade,
    corpus.fetch,
    corpus.check,
    project.ui,
    evaluate.evaluate,
    predict.predict,
    predict.serve,
    enrolment.enroll,
    enrolment.forget,
    project.retrain,
):
    app.command()(command)
app.command(hidden=True)(project.stage)
app.add_typer(models.app, name="models")
study = typer.Typer(
    help="Cross-validate, test across corpora, or run a paper's experiments.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
study.command()(study_scores.folds)
study.command()(study_scores.corpora)
study.command()(study_attributes.attributes)
study.command()(study_speaker.speaker)
app.add_typer(study, name="study")
app.add_typer(cache.app, name="cache")


def main() -> None:
    # By default, garbage collection takes a third of the time to import the large libraries and to exit.
    gc.set_threshold(*COLLECTION_THRESHOLDS)
    atexit.register(gc.freeze)
    respect_cpu_limit()
    use_huge_pages()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe's encoding may lack a speaker's name
    try:
        app()
    except TimbrelError as error:
        sys.exit(f"Error: {error}")
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and (remedy := remedy_for_export(error.name)):
            sys.exit(f"Error: {remedy}")
        # The system, SQLite and NumPy each report a full disk in their own words.
        if re.search(r"No space left|disk is full|requested and \d+ written", str(error)):
            sys.exit(
                "Error: the disk is full. Free some space and run the command again; finished work is kept."
            )
        if isinstance(error, OSError) and error.filename:
            sys.exit(f"Error: {error.filename}: {error.strerror}.")
        raise
