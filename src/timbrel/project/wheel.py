"""The installed Timbrel as a wheel, for models and new projects to carry. It is on no package index."""

import importlib.metadata
from pathlib import Path

from packaging.specifiers import SpecifierSet
from wheel.wheelfile import WheelFile

from timbrel.support.dependencies import dependencies
from timbrel.support.fingerprint import library_version

PACKAGE = Path(__file__).parent.parent
WHEEL_FILE = "Wheel-Version: 1.0\nGenerator: timbrel\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
PROJECT_EXTRAS = ("postgres", "s3")
"""What a project's requirements bring, for the services that its workflow uses."""


def write_wheel(folder: Path) -> Path:
    installed = importlib.metadata.distribution("timbrel")
    path = folder / f"timbrel-{installed.version}-py3-none-any.whl"
    folder.mkdir(parents=True, exist_ok=True)
    with WheelFile(path, "w") as wheel:
        for source in sorted(PACKAGE.rglob("*")):
            if source.is_file() and "__pycache__" not in source.parts:
                wheel.writestr(source.relative_to(PACKAGE.parent).as_posix(), source.read_bytes())
        for name in ("METADATA", "entry_points.txt"):
            wheel.writestr(f"{wheel.dist_info_path}/{name}", installed.read_text(name) or "")
        wheel.writestr(f"{wheel.dist_info_path}/WHEEL", WHEEL_FILE)
    return path


def pinned_requirements(*extras: str) -> list[str]:
    """Timbrel's dependencies, and those of `extras`, at the versions installed here."""
    requirements = dependencies("", *extras)
    for requirement in requirements:
        if (version := library_version(requirement.name)) != "absent":
            requirement.specifier = SpecifierSet(f"=={version}")
    return list(map(str, requirements))
