"""Read the YAML files that people edit, and say plainly where and why one is malformed."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.tokens import ScalarToken

from timbrel.support.errors import SettingsError

# These are looked for before parsing, since the parser blames another line or takes them for part of a key.
STRAY_TEXT = {
    r"^<{7}": "git has marked a merge conflict here. Keep one side, and delete the markers.",
    r"^ *\ufeff": "the line starts with an invisible byte-order mark. Delete the line and type it again.",
    r"^ *([\w.]+: *)?\xa0": "the line holds non-breaking spaces. Replace them with ordinary spaces.",
    r"^```": "this is a Markdown code fence, which is not part of the YAML. Delete the line.",
}
UNCLOSED_QUOTE = "a quote is opened and not closed. Add the closing quote."
MISSING_COLON = "the key needs a colon and a space after it. Write it as `key: value`."
# The keys are patterns for ruamel's description of the problem.
CAUSES = {
    r"character '\\t'": "YAML does not allow a tab here. Replace it with spaces.",
    "duplicate key": "this key is already set earlier in the same section. Keep one of the two.",
    "escape": "a backslash inside double quotes starts an escape. Use forward slashes or single quotes.",
    "block end|mapping values": (
        "the line does not fit into its section. Indent it like the section's other keys, or put its value "
        "in quotes if that holds a colon."
    ),
    "another document": "this starts a second YAML document. Delete the line.",
    "cannot start any token|undefined alias|for the tag|unhashable|sequence entries": (
        "YAML gives a character of this value a special meaning. Put the value in quotes."
    ),
}


def read_yaml(path: Path) -> Any:
    """Read a file as DVC does: as YAML 1.2 in UTF-8, with or without a byte-order mark."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        number = error.object.count(b"\n", 0, error.start) + 1
        raise SettingsError(
            f"{path.name} line {number} is not UTF-8 text, which DVC needs. Save the file as UTF-8."
        ) from None
    for pattern, cause in STRAY_TEXT.items():
        if found := re.search(pattern, text, re.MULTILINE):
            raise _malformed(path, text, found.start(), cause)
    try:
        return YAML(typ="safe", pure=True).load(text)
    except ReaderError as error:
        raise _malformed(path, text, error.position, "it holds a control character. Delete that.") from None
    except MarkedYAMLError as error:
        raise _malformed(path, text, *_diagnose(error, text)) from None
    except ValueError as error:  # ruamel takes a value such as 2024-13-45 for a date
        raise SettingsError(
            f"{path.name} has a value that YAML takes for a faulty date or number ({error}). Quote it."
        ) from None


def _diagnose(error: Any, text: str) -> tuple[int, str]:
    """The position in `text` to correct, which may lie before where the parser stopped, and the cause."""
    problem, context = error.problem or "", error.context or ""
    # After a missing quote or colon, the parser reads on as if in one long value and fails on a later line.
    with suppress(YAMLError):
        for token in YAML(typ="safe", pure=True).scan(text[: error.problem_mark.index]):
            start = token.start_mark
            if isinstance(token, ScalarToken) and token.end_mark.line > start.line:
                if token.style in ("'", '"'):
                    return start.index, UNCLOSED_QUOTE
                if token.plain and not text[start.index - start.column : start.index].strip():
                    return start.index, MISSING_COLON
    if "quoted" in context and ("end of" in problem or error.context_mark.line < error.problem_mark.line):
        return error.context_mark.index, UNCLOSED_QUOTE
    if "expected ','" in problem:
        return error.context_mark.index, "a closing bracket or a comma is missing. Add it."
    if "expected ':'" in problem:
        return error.context_mark.index, MISSING_COLON
    causes = (cause for pattern, cause in CAUSES.items() if re.search(pattern, problem))
    return error.problem_mark.index, next(causes, f"it is not valid YAML ({problem}). Correct it.")


def _malformed(path: Path, text: str, position: int, cause: str) -> SettingsError:
    index = text.count("\n", 0, position)
    line = text.split("\n")[index].strip(" ")
    return SettingsError(f"{path.name} line {index + 1} is {line[:80]!r}: {cause}")
