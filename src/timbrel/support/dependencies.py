"""What the installed Timbrel declares that it needs."""

import importlib.metadata

from packaging.requirements import Requirement

TRAINING = "training"
"""The extra in which an export's wheel lists the libraries that prediction does not need."""


def dependencies(*extras: str) -> list[Requirement]:
    """The requirements of these extras, without their markers. The extra `""` is Timbrel itself."""
    found = []
    for requirement in map(Requirement, importlib.metadata.requires("timbrel") or []):
        marker, requirement.marker = requirement.marker, None
        if any(marker.evaluate({"extra": extra}) if marker else not extra for extra in extras):
            found.append(requirement)
    return found


def remedy_for_export(module: str | None) -> str:
    """The message for a missing module if this Timbrel was installed from an export, or else empty."""
    if not dependencies(TRAINING):
        return ""
    return (
        f"{module} is not installed, since this Timbrel came with an export and only predicts and serves. "
        "Name the export with --model, or install the whole of Timbrel in another environment."
    )
