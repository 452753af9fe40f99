"""Every way in which the alias `champion` moves: the gate, by hand, back, and for an amendment."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from timbrel.registry import amendments
from timbrel.registry.lease import lease
from timbrel.registry.versions import Registry, Version
from timbrel.support.errors import RegistryError
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.decisions import Decision, GateFigures, Outcome, Verdict
from timbrel.tracking.connection import lock


def challenge(
    registry: Registry, version: Version, judge: Callable[[Version | None], Verdict], terms: str
) -> Decision:
    """Put `version` through the gate, unless it had its answer on these `terms`: test data and settings."""
    with lock(registry.project, "champions"):
        version = registry.resolve(f"{version.name}@{version.number}")  # its tags may have changed since
        champion = registry.champion(version.name)
        origin = version.tags["origin"]
        if champion and champion.tags.get("origin") == origin:
            return _decision(version, "champion", champion)
        if champion and _served(version) in registry.model_tags(version.name):
            return _decision(
                version, "replaced", champion, "It was champion before, so only you can restore it."
            )
        if amendments.is_behind(registry, version.name):
            return _decision(version, "refused", champion, amendments.BEHIND)
        if version.tags.get("gate.terms") == terms and version.tags.get("gate.passed") == "false":
            return _decision(version, "refused", champion)

        verdict = judge(champion)
        with lease(registry.client, version.name):
            latest = registry.champion(version.name)
            if (latest and latest.number) == (champion and champion.number):
                return _apply(registry, version, champion, verdict, terms)
        # A publisher on another machine moved the alias meanwhile, so there is another champion to beat.
        return challenge(registry, version, judge, terms)


def _apply(
    registry: Registry, version: Version, champion: Version | None, verdict: Verdict, terms: str
) -> Decision:
    figures = verdict.figures and replace(
        verdict.figures, against_version=champion.number if champion else None
    )
    tags = {
        "gate.passed": str(verdict.passed).lower(),
        "gate.reason": verdict.reason,
        "gate.figures": figures.to_text() if figures else "{}",
    }
    registry.tag(version, tags | {"gate.terms": terms})  # the terms go last: they mark the verdict as whole
    if not verdict.passed:
        return _decision(version, "refused", champion)
    if not registry.project.may_promote:
        return _decision(version, "withheld", champion)
    _succeed(registry, champion, version)
    return _decision(version, "promoted", version)


def promote(registry: Registry, version: Version) -> Version:
    """Make `version` the champion, whatever the gate said."""
    with lock(registry.project, "champions"):
        version = amendments.brought_up_to_date(registry, version)
        with lease(registry.client, version.name):
            champion = registry.champion(version.name)
            if not champion or champion.number != version.number:
                registry.tag(version, {"promoted_by": "hand"})
                _succeed(registry, champion, version)
        return version


def rollback(registry: Registry, name: str) -> Version:
    """Return to the champion before this one."""
    with lock(registry.project, "champions"):
        champion = registry.resolve(name)
        versions = {version.number: version for version in registry.versions(champion.name)}
        earlier = [number for number in _predecessors(champion) if number in versions]
        if not earlier:
            raise RegistryError(
                f"{champion} has no earlier champion. `timbrel models promote` takes any version."
            )
        restored = amendments.brought_up_to_date(registry, versions[earlier[-1]])
        _replace(registry, champion, restored, earlier[:-1])
        return restored


def amend(registry: Registry, name: str, edit: Callable[[Bundle[Any]], Bundle[Any]], change: str) -> Version:
    """Replace the champion by what `edit` makes of it, with no gate. A rollback skips over both.

    `edit` also stores its change in the project's amendments, so it runs while no one else can.
    """
    with lock(registry.project, "champions"):
        champion = registry.resolve(name)
        amendments.require_current(registry, champion.name)
        version = amendments.derived(registry, champion, edit(registry.bundle(champion)), change)
        _replace(registry, champion, version, _predecessors(champion))
        return version


def bring_amendments_into_force(registry: Registry, name: str) -> None:
    """For those that came through git, from someone who made them in another store."""
    with lock(registry.project, "champions"):
        due = registry.project.may_promote and amendments.is_ahead(registry, name)
        if due and (champion := registry.champion(name)):
            _replace(
                registry, champion, amendments.brought_up_to_date(registry, champion), _predecessors(champion)
            )


def _replace(registry: Registry, champion: Version, version: Version, predecessors: list[int]) -> None:
    with lease(registry.client, champion.name):
        if registry.resolve(champion.name).number != champion.number:
            raise RegistryError(f"Someone else replaced {champion} just now. Run the command again.")
        _crown(registry, champion, version, predecessors)


def _succeed(registry: Registry, champion: Version | None, version: Version) -> None:
    _crown(registry, champion, version, [*_predecessors(champion), champion.number] if champion else [])


def _crown(registry: Registry, champion: Version | None, version: Version, predecessors: list[int]) -> None:
    if champion:
        # On the registered model, so that it outlives the version.
        registry.tag_model(version.name, _served(champion), f"v{champion.number}")
    registry.crown(version, predecessors)
    amendments.mark_in_force(registry, version.name)


def _served(version: Version) -> str:
    return f"served.{version.tags.get('origin', '')[:12]}"


def _predecessors(version: Version) -> list[int]:
    return json.loads(version.tags.get("predecessors", "[]"))


def _decision(version: Version, outcome: Outcome, champion: Version | None, reason: str = "") -> Decision:
    reason = reason or version.tags.get("gate.reason", "")
    if outcome == "champion" and version.tags.get("gate.passed") != "true":
        reason = "It is the champion without a verdict of the gate in its favour."
    figures = GateFigures.from_text(version.tags.get("gate.figures", "{}"))
    return Decision(
        version.name, version.number, outcome, reason, figures, champion.number if champion else None
    )
