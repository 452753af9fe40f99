"""Keeping a registry in step with its project's amendments, such as enrolled speakers.

The registry holds a copy of the amendments' records, since a checkout may be old or on another branch.
"""

import json
from collections import defaultdict
from contextlib import suppress
from typing import Any

from timbrel.registry.versions import Registry, Version
from timbrel.support.errors import RegistryError
from timbrel.tasks.amendments import Amendments
from timbrel.tasks.bundle import Bundle
from timbrel.tracking.connection import unless_it_is_gone
from timbrel.tracking.store import MAX_TEXT

RECORD = "amendment."
"""Each record is split over a registered model's tags `amendment.<id>.<part>`, since a tag is short."""
IN_FORCE = "amendments"
"""The tag of a version that holds the label (a hash) of the amendments which the version includes."""


def received(registry: Registry, task: str) -> Amendments:
    """The project's amendments, together with any that only the registry has."""
    amendments = registry.project.amendments(task)
    for name in registry.own_names(task):
        amendments = amendments.receiving(_records(registry.model_tags(name)))
    return amendments


def share(registry: Registry, task: str, amendments: Amendments) -> None:
    """Store the amendments on this machine and in the registry, and delete the records that they cancel."""
    amendments.keep()
    for name in registry.own_names(task):
        tags = registry.model_tags(name)
        # Merge first, or a record that another machine has just added would be deleted as cancelled.
        held = _records(tags)
        records = amendments.receiving(held).records()
        for key in records.keys() - held.keys():
            text = json.dumps(records[key], separators=(",", ":"))
            for part, start in enumerate(range(0, len(text), MAX_TEXT)):
                registry.tag_model(name, f"{RECORD}{key}.{part:05}", text[start : start + MAX_TEXT])
        for tag in tags:
            if tag.startswith(RECORD) and tag.split(".")[1] in held.keys() - records.keys():
                with unless_it_is_gone():
                    registry.client.delete_registered_model_tag(name, tag)


def brought_up_to_date(
    registry: Registry, version: Version, change: str = "", require_all: bool = True
) -> Version:
    """`version` if it includes every amendment, or else a new version made from it that does.

    An amendment that this machine cannot apply, as when it lacks the enrolled audio, is an error with
    `require_all` and is otherwise left for later. `change` describes the new version in its tags.
    """
    task = version.tags.get("task")  # a version that Timbrel did not register has none
    if not task or not (amendments := received(registry, task)).label:
        return version
    stored = registry.bundle(version)
    amendments = amendments.recognising(stored)
    share(registry, task, amendments)
    if (lacking := amendments.lacking(stored)) and require_all:
        raise RegistryError(lacking)
    if (current := amendments.applied_to(stored)) is not stored:
        version = derived(registry, version, current, change or "brought up to date with the enrolments")
    if not lacking:
        registry.tag(version, {IN_FORCE: amendments.label})
    return version


def derived(registry: Registry, source: Version, bundle: Bundle[Any], change: str) -> Version:
    """Register `bundle`, which was made from `source`, with the source's score and verdict.

    A refusal is not copied, because its reason may name a speaker who is being forgotten.
    """
    verdict = ("gate.passed", "gate.reason") if source.tags.get("gate.passed") == "true" else ()
    kept = {
        key: source.tags[key]
        for key in ("commit", "dirty", "score", "promoted_by", *verdict)
        if key in source.tags
    }
    tags = kept | {"change": f"v{source.number}, {change}"}
    return registry.register(source.name, bundle, source.run_id, None, tags, made_from=source)


def _records(tags: dict[str, str]) -> dict[str, Any]:
    texts: dict[str, str] = defaultdict(str)
    for tag in sorted(tags):
        if tag.startswith(RECORD):
            texts[tag.split(".")[1]] += tags[tag]
    records = {}
    for key, text in texts.items():
        # A record with missing parts is still being written, or will be written again after a crash.
        with suppress(ValueError):
            records[key] = json.loads(text)
    return records
