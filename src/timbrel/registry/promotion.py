"""Every way in which the alias `champion` moves: the gate, by hand, back, and for an amendment."""

import json
from collections.abc import Callable
from dataclasses import replace

from timbrel.registry import amendments
from timbrel.registry.lease import lease
from timbrel.registry.versions import CHAMPION, Registry, Version
from timbrel.support.errors import BundleError, RegistryError, TrainingError
from timbrel.support.progress import note
from timbrel.tasks.decisions import Decision, GateFigures, Outcome, Verdict
from timbrel.tracking.connection import lock

BEATEN = ", until the gate replaced it"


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
        if champion and _may_not_return(registry, version, champion):
            return _decision(version, "replaced", champion)
        if version.tags.get("gate.terms") == terms and version.tags.get("gate.passed") == "false":
            return _decision(version, "refused", champion)

        verdict = judge(champion)
        if verdict.passed and registry.project.may_promote:
            try:  # someone may have been forgotten since it was trained
                version = amendments.brought_up_to_date(registry, version)
            except (RegistryError, TrainingError) as error:
                return _decision(version, "refused", champion, str(error))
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
    if champion:
        registry.tag_model(version.name, _served(champion), f"v{champion.number}{BEATEN}")
    return _decision(version, "promoted", version)


def standing(registry: Registry, version: Version) -> Decision:
    """Where a version that has met the gate stands now, whatever has moved the alias since."""
    champion = registry.champion(version.name)
    if champion and champion.tags.get("origin") == version.tags.get("origin"):
        return _decision(version, "champion", champion)
    if _served(version) in registry.model_tags(version.name):
        return _decision(version, "replaced", champion)
    return _decision(
        version, "withheld" if version.tags.get("gate.passed") == "true" else "refused", champion
    )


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


def amend(registry: Registry, task: str, edit: Callable[[], None], change: str) -> list[Version]:
    """Let `edit` store a change in the task's amendments while no one else can, and bring it into force."""
    with lock(registry.project, "champions"):
        amendments.received(registry, task)
        edit()
        return bring_amendments_into_force(registry, task, change)


def bring_amendments_into_force(registry: Registry, task: str, change: str = "") -> list[Version]:
    """In the task's champion on every corpus, with no gate. A rollback skips over the change.

    Returns the champions that had to be withdrawn, since they can neither be served nor amended.
    """
    withdrawn = []
    with lock(registry.project, "champions"):
        current = amendments.received(registry, task)
        if not current.label:
            return []
        amendments.share(registry, task, current)
        for champion in filter(None, map(registry.champion, registry.own_names(task))):
            if champion.tags.get(amendments.IN_FORCE) == current.label:
                continue
            try:
                version = amendments.brought_up_to_date(registry, champion, change, whole=False)
            except TrainingError as error:
                if current.forbids(registry.bundle(champion)):
                    registry.client.delete_registered_model_alias(champion.name, CHAMPION)
                    withdrawn.append(champion)
                note(f"{champion} cannot follow the enrolments. {error}")
                continue
            except (BundleError, RegistryError) as error:  # it must not keep the others from following
                note(f"{champion} is left as it is until it can be opened. {error}")
                continue
            if version.number != champion.number:
                _replace(registry, champion, version, _predecessors(champion))
    return withdrawn


def substitute(registry: Registry, name: str, copy_of: Callable[[Version], Version | None]) -> None:
    """Put what `copy_of` gives in place of the champion and of each version that a rollback can reach."""
    with lock(registry.project, "champions"):
        if champion := registry.champion(name):
            versions = {version.number: version for version in registry.versions(name)}
            earlier = (copy_of(versions[number]) for number in _predecessors(champion) if number in versions)
            numbers = [version.number for version in earlier if version]
            with lease(registry.client, name):
                _require_unchanged(registry, champion)
                registry.crown(copy_of(champion) or champion, numbers)


def _replace(registry: Registry, champion: Version, version: Version, predecessors: list[int]) -> None:
    with lease(registry.client, champion.name):
        _require_unchanged(registry, champion)
        _crown(registry, champion, version, predecessors)


def _require_unchanged(registry: Registry, champion: Version) -> None:
    if registry.resolve(champion.name).number != champion.number:
        raise RegistryError(f"Someone else replaced {champion} just now. Run the command again.")


def _succeed(registry: Registry, champion: Version | None, version: Version) -> None:
    _crown(registry, champion, version, [*_predecessors(champion), champion.number] if champion else [])


def _crown(registry: Registry, champion: Version | None, version: Version, predecessors: list[int]) -> None:
    if champion:
        # On the registered model, so that it outlives the version.
        registry.tag_model(version.name, _served(champion), f"v{champion.number}")
    registry.crown(version, predecessors)


def _may_not_return(registry: Registry, version: Version, champion: Version) -> bool:
    """A rollback lasts. One that the gate replaced may return with its data, as when a slip is undone."""
    served = registry.model_tags(version.name).get(_served(version))
    has_other_data = version.tags.get("data_hash") != champion.tags.get("data_hash")
    return served is not None and not (served.endswith(BEATEN) and has_other_data)


def _served(version: Version) -> str:
    return f"served.{version.tags.get('origin', '')[:12]}"


def _predecessors(version: Version) -> list[int]:
    return json.loads(version.tags.get("predecessors", "[]"))


def _decision(version: Version, outcome: Outcome, champion: Version | None, reason: str = "") -> Decision:
    reason = reason or version.tags.get("gate.reason", "")
    if outcome == "replaced":
        reason = "It was champion before, so only you can restore it."
    elif outcome == "champion" and version.tags.get("gate.passed") != "true":
        reason = "It was promoted by hand." + f" The gate had said: {reason}" * bool(reason)
    figures = GateFigures.from_text(version.tags.get("gate.figures", "{}"))
    return Decision(
        version.name, version.number, outcome, reason, figures, champion.number if champion else None
    )
