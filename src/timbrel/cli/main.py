"""The `timbrel` command."""

import errno
import sys

import typer

from timbrel.errors import TimbrelError

app = typer.Typer(
    help="Speech emotion and speaker models, from a corpus to registered champions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def main() -> None:
    try:
        app()
    except TimbrelError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        sys.exit("Error: the disk is full. Free some space and run the command again; finished work is kept.")
