"""Commands that use the models."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from timbrel.support.device import Choice, choose

Models = Annotated[
    list[str] | None,
    typer.Option(
        "--model",
        metavar="NAME@ALIAS|DIR",
        help="Use this registered or exported model instead of the champions. Repeat it for several.",
    ),
]
Device = Annotated[Choice | None, typer.Option(help="The device on which pretrained speech encoders run.")]


def predict(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Recordings, or folders of them.")],
    task: Annotated[str | None, typer.Option(help="Use only this task's models.")] = None,
    model: Models = None,
    timeline: Annotated[bool, typer.Option("--timeline", help="Give a row for each turn of speech.")] = False,
    channels: Annotated[bool, typer.Option("--channels", help="Score each channel separately.")] = False,
    output_format: Annotated[
        Literal["csv", "json", "rttm"],
        typer.Option("--format", help="The output format. rttm needs --timeline and a speaker model."),
    ] = "csv",
    output: Annotated[
        Path | None, typer.Option(help="Write to this file instead of standard output.", dir_okay=False)
    ] = None,
    device: Device = None,
) -> None:
    """Score recordings with the champions. The exit status is 1 if any could not be scored."""
    from timbrel.audio.finding import AUDIO_SUFFIXES
    from timbrel.serving.loading import load
    from timbrel.serving.timeline import to_rttm
    from timbrel.support.errors import TimbrelError
    from timbrel.support.progress import note
    from timbrel.support.spreadsheet import to_csv

    if output and output.suffix.lower() in AUDIO_SUFFIXES:
        raise TimbrelError(
            f"--output {output} has the extension of a recording. Name a .csv, .json or .rttm file."
        )
    if output:
        output.parent.mkdir(parents=True, exist_ok=True)
    choose(device, overrides=True)
    predictor = load(*model or (), task=task)
    note(f"Models: {', '.join(predictor.labels.values())}")
    if output_format == "rttm" and not (timeline and predictor.marker):
        raise TimbrelError("RTTM says who speaks when, so it needs --timeline and a speaker model.")
    rows = predictor.predict(paths, timeline, channels)
    if output_format == "csv":
        text = to_csv(rows)
    else:
        records: list[Any] = rows.astype(object).where(rows.notna(), None).to_dict("records")
        text = to_rttm(records) if output_format == "rttm" else json.dumps(records, indent=1) + "\n"
    if output_format == "rttm":  # RTTM has no field for errors and warnings
        for file, reason in (
            (row["file"], row["error"] or row["warning"]) for row in records if row["start"] is None
        ):
            note(f"{file}: {reason}")
    data = text.encode(errors="surrogateescape")  # a file's name may not be valid text
    if output:
        output.write_bytes(data)
    else:
        sys.stdout.buffer.write(data)
    if failed := rows.loc[rows["error"] != "", "file"].nunique():
        where = "the lines above say" if output_format == "rttm" else "the error column says"
        raise TimbrelError(f"{failed} of the recordings could not be scored; {where} why.")


def serve(
    host: Annotated[
        str,
        typer.Option(
            help="The address to listen on. The server has no login, so expose it only through a proxy."
        ),
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    model: Models = None,
    max_megabytes: Annotated[float | None, typer.Option(min=0.01, help="Refuse larger uploads.")] = None,
    max_seconds: Annotated[float | None, typer.Option(min=0.01, help="Refuse longer recordings.")] = None,
    max_requests: Annotated[
        int | None,
        typer.Option(min=2, help="The most requests in progress or waiting. Further ones get status 503."),
    ] = None,
    device: Device = None,
) -> None:
    """Serve the champions over HTTP, and switch to a new champion when one is promoted."""
    from timbrel.support.services import require_free_port

    require_free_port(host, port)

    import uvicorn

    from timbrel.serving.loading import locator
    from timbrel.serving.server import Current, create_app
    from timbrel.serving.uploads import Limits
    from timbrel.support.progress import note

    choose(device, overrides=True)
    current = Current(locator(*model or ()))
    limits = Limits(
        max_megabytes or Limits.megabytes, max_seconds or Limits.seconds, max_requests or Limits.requests
    )
    address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    note(f"Serving {', '.join(current.predictor.labels.values())}")
    note(f"Open {address} in a browser, or try: curl -F audio=@clip.wav {address}/predict")
    uvicorn.run(create_app(current, limits), host=host, port=port, log_level="warning")
