"""The installed Timbrel as a wheel, for models and new projects to carry. It is on no package index."""

import importlib.metadata
from collections.abc import Collection
from email import message_from_string
from email.message import Message
from pathlib import Path

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from wheel.wheelfile import WheelFile

from timbrel.support.dependencies import TRAINING, dependencies
from timbrel.support.files import hash_bytes, hash_json
from timbrel.support.fingerprint import library_version

PACKAGE = Path(__file__).parent.parent
WHEEL_FILE = "Wheel-Version: 1.0\nGenerator: timbrel\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
PROJECT_EXTRAS = ("postgres", "s3")
"""The extras in a new project's requirements.txt, for the services that its workflow uses."""


def write_wheel(folder: Path, requiring: Collection[str] | None = None) -> Path:
    """Build a wheel of the installed Timbrel in `folder`.

    With `requiring`, the wheel requires only those libraries, at their installed versions, and the other
    dependencies move to an extra.
    """
    installed = importlib.metadata.distribution("timbrel")
    files = {
        source.relative_to(PACKAGE.parent).as_posix(): source.read_bytes()
        for source in sorted(PACKAGE.rglob("*"))
        if source.is_file() and "__pycache__" not in source.parts
    }
    metadata, version = installed.read_text("METADATA") or "", installed.version
    if requiring is not None:
        narrowed = _narrowed(message_from_string(metadata), requiring)
        # PyPI refuses versions with a plus sign, so this one cannot resolve to someone else's package.
        content = hash_json([narrowed.get_all("Requires-Dist"), *map(hash_bytes, files.values())])
        version = f"{version.partition('+')[0]}+export.h{content[:8]}"
        narrowed.replace_header("Version", version)
        metadata = narrowed.as_string()
    path = folder / f"timbrel-{version}-py3-none-any.whl"
    folder.mkdir(parents=True, exist_ok=True)
    with WheelFile(path, "w") as wheel:
        described = {
            "METADATA": metadata,
            "entry_points.txt": installed.read_text("entry_points.txt") or "",
            "WHEEL": WHEEL_FILE,
        }
        for name, data in files.items():
            wheel.writestr(name, data)
        for name, text in described.items():
            wheel.writestr(f"{wheel.dist_info_path}/{name}", text)
    return path


def pinned_requirements(*extras: str) -> list[str]:
    """Timbrel's dependencies, and those of `extras`, at the versions installed here."""
    return [str(_pinned(requirement)) for requirement in dependencies("", TRAINING, *extras)]


def _pinned(requirement: Requirement) -> Requirement:
    if (version := library_version(requirement.name)) != "absent":
        requirement.specifier = SpecifierSet(f"=={version}")
    return requirement


def _narrowed(metadata: Message, requiring: Collection[str]) -> Message:
    requirements = [_pinned(Requirement(name)) for name in sorted(requiring)]
    for requirement in map(Requirement, metadata.get_all("Requires-Dist", [])):
        if requirement.marker or requirement.name not in requiring:
            requirement.marker = requirement.marker or Marker(f'extra == "{TRAINING}"')
            requirements.append(requirement)
    del metadata["Requires-Dist"]
    for requirement in requirements:
        metadata["Requires-Dist"] = str(requirement)
    metadata["Provides-Extra"] = TRAINING
    return metadata
