"""Keeping a registered model in step with its project's amendments, such as enrolled speakers."""

from typing import Any

from timbrel.registry.versions import Registry, Version
from timbrel.support.errors import RegistryError
from timbrel.tasks.amendments import Amendments
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.catalogue import get_task

IN_FORCE = "enrolments"
"""The registered model's tag that holds the label of the amendments that its champion follows."""

BEHIND = "The champion has changes that this checkout's list in enrolments/ lacks. Run `git pull` first."


def is_behind(registry: Registry, name: str) -> bool:
    """An old checkout must not move the alias: it would bring back someone who has been forgotten since."""
    in_force = registry.model_tags(name).get(IN_FORCE)
    amendments = _of_model(registry, name)
    return bool(in_force and amendments and amendments.revision < int(in_force.split()[0]))


def require_current(registry: Registry, name: str) -> None:
    if is_behind(registry, name):
        raise RegistryError(BEHIND)


def is_ahead(registry: Registry, name: str) -> bool:
    amendments = _of_model(registry, name)
    differs = (
        amendments and amendments.revision and amendments.label != registry.model_tags(name).get(IN_FORCE)
    )
    return bool(differs) and not is_behind(registry, name)


def mark_in_force(registry: Registry, name: str) -> None:
    if (amendments := _of_model(registry, name)) and amendments.revision:
        registry.tag_model(name, IN_FORCE, amendments.label)


def brought_up_to_date(registry: Registry, version: Version) -> Version:
    """`version`, or a new one made from it with every amendment in force."""
    require_current(registry, version.name)
    if not (amendments := _of_model(registry, version.name)) or not amendments.revision:
        return version
    stored = registry.bundle(version)
    current = amendments.applied_to(stored)
    # Another release or processor rounds a voiceprint differently, so the weights cannot be compared.
    if _taught(current) == _taught(stored):
        return version
    return derived(registry, version, current, "brought up to date with the enrolments")


def derived(registry: Registry, source: Version, bundle: Bundle[Any], change: str) -> Version:
    tags = {"commit": source.tags.get("commit", ""), "change": f"v{source.number}, {change}"}
    return registry.register(source.name, bundle, source.run_id, None, tags)


def _taught(bundle: Bundle[Any]) -> tuple[set[str], dict[str, list[Any]]]:
    """Whom a model knows, and from which audio."""
    record = {name: values.tolist() for name, values in bundle.trained_on.items()}
    return bundle.task.classes(bundle.model), record


def _of_model(registry: Registry, name: str) -> Amendments | None:
    """None for a model of a corpus that the project no longer uses."""
    project = registry.project
    for task in project.tasks:
        if any(name == project.model_name(task, target) for target in get_task(task).targets):
            return project.amendments(task)
    return None
