"""What the installed Timbrel declares that it needs."""

import importlib.metadata

from packaging.requirements import Requirement


def dependencies(*extras: str) -> list[Requirement]:
    """The requirements of these extras, without their markers. The extra `""` is Timbrel itself."""
    found = []
    for requirement in map(Requirement, importlib.metadata.requires("timbrel") or []):
        marker, requirement.marker = requirement.marker, None
        if any(marker.evaluate({"extra": extra}) if marker else not extra for extra in extras):
            found.append(requirement)
    return found
