"""Keeping a registered speaker model in step with the list of the enrolled and the forgotten."""

from typing import TYPE_CHECKING

from timbrel.enrolment import Enrolments
from timbrel.errors import RegistryError
from timbrel.tracking.registry import Registry, Version

if TYPE_CHECKING:
    from timbrel.tasks.bundle import Bundle

IN_FORCE = "enrolments"
"""The registered model's tag that holds the revision and hash of the list that its champion follows."""

BEHIND = (
    "Speakers were enrolled or forgotten since this checkout's list in enrolments/. Run `git pull` first."
)


def is_behind(registry: Registry, name: str) -> bool:
    """An old checkout must not move the alias: it would bring back someone who has been forgotten since."""
    enrolments = _enrolments(registry, name)
    return bool(
        enrolments and enrolments.revision < int(registry.model_tags(name).get(IN_FORCE, "0").split()[0])
    )


def require_current(registry: Registry, name: str) -> None:
    if is_behind(registry, name):
        raise RegistryError(BEHIND)


def is_ahead(registry: Registry, name: str) -> bool:
    enrolments = _enrolments(registry, name)
    differs = (
        enrolments and enrolments.revision and enrolments.label != registry.model_tags(name).get(IN_FORCE)
    )
    return bool(differs) and not is_behind(registry, name)


def mark_in_force(registry: Registry, name: str) -> None:
    if (enrolments := _enrolments(registry, name)) and enrolments.revision:
        registry.tag_model(name, IN_FORCE, enrolments.label)


def with_enrolments(registry: Registry, version: Version) -> Version:
    """`version`, or a new one made from it that knows the enrolled and not the forgotten."""
    if not (enrolments := _enrolments(registry, version.name)):
        return version
    require_current(registry, version.name)
    current = enrolments.applied_to(registry.bundle(version))
    return derived(registry, version, current, "brought up to date with the enrolments")


def derived(registry: Registry, source: Version, bundle: "Bundle", change: str) -> Version:
    tags = {"commit": source.tags.get("commit", ""), "change": f"v{source.number}, {change}"}
    return registry.register(source.name, bundle, source.run_id, {}, tags)


def _enrolments(registry: Registry, name: str) -> Enrolments | None:
    project = registry.project
    configured = "speaker" in project.tasks and name == project.model_name("speaker", "speaker")
    return Enrolments.of(project) if configured else None
