"""A Kaldi data folder: `wav.scp`, and `utt2spk` and `segments` where it has them."""

from pathlib import Path

import pandas as pd

from timbrel.corpus.manifest import Finding
from timbrel.corpus.table import Table, read_text
from timbrel.support.errors import CorpusError

RECORDINGS = "wav.scp"


def read_kaldi(path: Path, name: str) -> Table:
    """`path` is `wav.scp`, and `name` is its path from the corpus folder."""
    recordings, findings = _entries(path, name), []
    folder = name.removesuffix(path.name)
    speakers = _entries(path.with_name("utt2spk"), folder + "utt2spk")
    segments = _entries(path.with_name("segments"), folder + "segments")
    commands = {key for key, (_, file) in recordings.items() if file.endswith("|")}
    for origin, command in (recordings[key] for key in sorted(commands)):
        message = (
            f'{origin} is a command, "{command}", and Timbrel runs none. Give the recording\'s path instead; '
            "Timbrel converts the audio itself."
        )
        findings.append(Finding("error", "command", message))
    rows = []
    for utterance, (origin, text) in (segments or recordings).items():
        recording, *stretch = (text.split() or [""]) if segments else [utterance]
        if segments and (recording not in recordings or len(stretch) not in (2, 3)):
            message = f'{origin} is "{text}", expected a recording of {name}, a start and an end. Correct it.'
            findings.append(Finding("error", "bad segment", message))
        elif recording not in commands:
            row = dict(zip(("start", "end", "channel"), stretch, strict=False))
            if row.get("end", "").partition(".")[0] == "-1":  # in Kaldi, -1 is the end of the recording
                del row["end"]
            if speakers:
                row["speaker"] = speakers.get(utterance, ("", ""))[1]
            rows.append({"origin": origin, "file": recordings[recording][1], **row})
    return Table(pd.DataFrame(rows or {"origin": [], "file": []}, dtype=str), findings, [])


def _entries(path: Path, name: str) -> dict[str, tuple[str, str]]:
    """The origin and the rest of each line, by its first word."""
    entries: dict[str, tuple[str, str]] = {}
    for number, line in enumerate(read_text(path).splitlines() if path.is_file() else [], 1):
        if words := line.split(maxsplit=1):
            entry = (f"{name} line {number}", "".join(words[1:]).strip())
            if (first := entries.setdefault(words[0], entry))[1] != entry[1]:
                raise CorpusError(f"{entry[0]} lists {words[0]} again, after {first[0]}. Keep one.")
    return entries
