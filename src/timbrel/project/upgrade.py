"""Bring a project's generated files up to the installed Timbrel, without losing anything that its user wrote.

A project carries the wheel that made it, and that wheel holds the files as they were generated. So a file
that differs from the wheel's copy is one that the user has edited.
"""

import re
import subprocess
import tempfile
import zipfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from timbrel.project.template import TEMPLATE, pipeline_version, template_files
from timbrel.project.wheel import PROJECT_EXTRAS, pinned_requirements, write_wheel
from timbrel.support.errors import TimbrelError
from timbrel.support.files import atomic

USERS_OWN = "params.yaml"
"""This file is never upgraded, since every release can read that of an earlier one."""
TEMPLATE_IN_WHEELS = (f"timbrel/project/{TEMPLATE.name}/", "timbrel/template/")
WHEEL_LINE = re.compile(r"^(\S*wheels/)timbrel-[^\s\[]*\.whl")


def upgrade(root: Path) -> Iterator[str]:
    """Yields a sentence for each change, and for each thing that is left to the user."""
    carried = sorted(root.glob("wheels/timbrel-*.whl"), key=_version_of)
    if carried and _version_of(carried[-1]) > Version(version("timbrel")):
        raise TimbrelError(
            f"This project is from Timbrel {_version_of(carried[-1])}, which is newer than this one. "
            "Install the project's own with `pip install -r requirements.txt`."
        )
    generated = _generated_by(carried[0]) if carried else {}
    for name, current in template_files().items():
        if name != USERS_OWN:
            yield from _upgrade_file(root / name, name, generated.get(name), current)
    # The wheel goes last, so that an interrupted upgrade can still tell what the user has edited.
    yield from _upgrade_installation(root, carried)


def _upgrade_file(path: Path, name: str, generated: bytes | None, current: bytes) -> Iterator[str]:
    present = path.read_bytes().replace(b"\r\n", b"\n") if path.exists() else None
    beside = path.with_name(f"{path.name}.new")
    stops_the_pipeline = name == "dvc.yaml" and pipeline_version(present or b"") < pipeline_version(current)
    if present == current:
        return
    if present == generated or (present is None and stops_the_pipeline):
        _write(path, current)
        yield f"{'Added' if present is None else 'Updated'} {name}."
    elif present is None:
        return  # the user has deleted it
    elif beside.exists():
        yield f"{name}.new is still waiting to replace {name}. Check it, then rename it to {name}."
    elif generated not in (None, current) or stops_the_pipeline:
        merged, conflicts = _merge(present, generated, current) if generated != current else (current, 0)
        _write(beside, merged)
        holds = "your edits merged into the new version" if merged != current else "the new version"
        check = "Settle the conflicts marked in it" if conflicts else "Check it"
        yield f"Kept your edited {name}. {name}.new has {holds}. {check}, then rename it to {name}."


def _merge(edited: bytes, generated: bytes | None, current: bytes) -> tuple[bytes, int]:
    """Merge the user's edits with the new version. Returns the text and the number of conflicts in it."""
    if generated is None:
        return current, 0
    with tempfile.TemporaryDirectory() as scratch:
        sides = {"yours": edited, "generated": generated, "new": current}
        for name, content in sides.items():
            Path(scratch, name).write_bytes(content)
        merged = subprocess.run(["git", "merge-file", "--stdout", *sides], cwd=scratch, capture_output=True)
    return merged.stdout or current, merged.returncode


def _upgrade_installation(root: Path, carried: list[Path]) -> Iterator[str]:
    """Replace the project's wheel and pins, unless it installs Timbrel another way, as a checkout does."""
    listing = root / "requirements.txt"
    lines = listing.read_text("utf-8-sig").splitlines() if listing.exists() else []
    if not any(map(WHEEL_LINE.match, lines)):
        return
    with tempfile.TemporaryDirectory() as scratch:
        built = write_wheel(Path(scratch))
        wheel = root / "wheels" / built.name
        if wheel not in carried or _contents(wheel) != _contents(built):
            _write(wheel, built.read_bytes())
            yield f"Wrote wheels/{wheel.name}."
    updated, changes = _repinned([WHEEL_LINE.sub(rf"\g<1>{wheel.name}", line) for line in lines])
    if updated != lines:
        _write(listing, ("\n".join(updated) + "\n").encode())
        yield f"Updated requirements.txt: {', '.join([wheel.name, *changes])}."
    for old in carried:
        if old != wheel:
            old.unlink()
            yield f"Removed wheels/{old.name}."


def _repinned(lines: list[str]) -> tuple[list[str], list[str]]:
    """The updated lines, and the pins that changed. Only pins written as `name==version` are replaced."""
    pins = {canonicalize_name(Requirement(pin).name): pin for pin in pinned_requirements(*PROJECT_EXTRAS)}
    updated, changes = [], []
    for line in lines:
        written = line.partition(" #")[0].strip()
        try:
            listed = Requirement(written)
        except InvalidRequirement:  # a comment, an option or a path
            updated.append(line)
            continue
        pin = pins.pop(canonicalize_name(listed.name), None)
        is_plain = re.fullmatch(r"[^=;]+==[\w.]+", written)
        if pin and is_plain and "==" in pin and listed.extras == Requirement(pin).extras and pin != written:
            line = line.replace(written, pin, 1)
            changes.append(pin)
        updated.append(line)
    return [*updated, *pins.values()], [*changes, *pins.values()]


def _generated_by(wheel: Path) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(wheel) as archive:
            folders = (zipfile.Path(archive, at) for at in TEMPLATE_IN_WHEELS)
            return next((template_files(folder) for folder in folders if folder.exists()), {})
    except zipfile.BadZipFile:
        raise TimbrelError(f"{wheel} is damaged. Restore it from git, or delete it.") from None


def _contents(wheel: Path) -> dict[str, int]:
    """The checksum of each file in a wheel. Unlike the wheel's bytes, it ignores the time of the build."""
    with zipfile.ZipFile(wheel) as archive:
        return {entry.filename: entry.CRC for entry in archive.infolist()}


def _version_of(wheel: Path) -> Version:
    return parse_wheel_filename(wheel.name)[1]


def _write(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)
