"""Every way in which the alias `champion` moves: by the gate, by hand, by a rollback or by an amendment."""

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

REPLACED_BY_GATE = ", until the gate replaced it"
"""Ends the `served.` tag of a former champion that lost at the gate. It is stored, so it must not change."""


def challenge(
    registry: Registry, version: Version, judge: Callable[[Version | None], Verdict], terms: str
) -> Decision:
    """Put `version` through the gate, and promote it if it passes.

    `terms` is a hash of the test data and the settings. A version that was refused is judged again only
    when they have changed.
    """
    with lock(registry.project, "champions"):
        version = registry.resolve(f"{version.name}@{version.number}")  # its tags may have changed since
        champion = registry.champion(version.name)
        outcome = _outcome(registry, version, champion)
        if outcome == "champion" or (outcome == "replaced" and not _may_return(registry, version, champion)):
            return _decision(version, outcome, champion)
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
                return _act_on(registry, version, champion, verdict, terms)
        # A publisher on another machine moved the alias meanwhile, so there is another champion to beat.
        return challenge(registry, version, judge, terms)


def _act_on(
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
    # The terms are written last, so that a verdict which a crash left incomplete is reached again.
    registry.tag(version, tags | {"gate.terms": terms})
    if not verdict.passed:
        return _decision(version, "refused", champion)
    if not registry.project.may_promote:
        return _decision(version, "withheld", champion)
    _make_successor(registry, champion, version)
    if champion:
        registry.tag_model(version.name, _served_tag(champion), f"v{champion.number}{REPLACED_BY_GATE}")
    return _decision(version, "promoted", version)


def standing(registry: Registry, version: Version) -> Decision:
    """The current status of a version that the gate has judged, even if the alias has moved since."""
    champion = registry.champion(version.name)
    return _decision(version, _outcome(registry, version, champion), champion)


def promote(registry: Registry, version: Version) -> Version:
    """Make `version` the champion, whatever the gate said."""
    with lock(registry.project, "champions"):
        version = amendments.brought_up_to_date(registry, version)
        with lease(registry.client, version.name):
            champion = registry.champion(version.name)
            if not champion or champion.number != version.number:
                registry.tag(version, {"promoted_by": "hand"})
                _make_successor(registry, champion, version)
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
    """Call `edit`, which stores a new amendment, under the lock, and then apply it to the champions."""
    with lock(registry.project, "champions"):
        amendments.received(registry, task)
        edit()
        return bring_amendments_into_force(registry, task, change)


def bring_amendments_into_force(registry: Registry, task: str, change: str = "") -> list[Version]:
    """Apply the amendments to the task's champion on every corpus, without the gate.

    An amended version takes its source's place in the history, so a rollback does not undo the amendment.
    Returns the champions that were withdrawn because they cannot be amended and must not be served unamended.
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
                version = amendments.brought_up_to_date(registry, champion, change, require_all=False)
            except TrainingError as error:
                if current.forbids(registry.bundle(champion)):
                    registry.client.delete_registered_model_alias(champion.name, CHAMPION)
                    withdrawn.append(champion)
                note(f"The changes to the enrolled speakers cannot be applied to {champion}. {error}")
                continue
            except (BundleError, RegistryError) as error:  # the other champions must still be amended
                note(f"{champion} is left as it is until it can be opened. {error}")
                continue
            if version.number != champion.number:
                _replace(registry, champion, version, _predecessors(champion))
    return withdrawn


def substitute(registry: Registry, name: str, copy_of: Callable[[Version], Version | None]) -> None:
    """Replace the champion, and each version that a rollback can reach, by the result of `copy_of`.

    Where that is None, an earlier version drops out of the history, and the champion keeps its alias.
    """
    with lock(registry.project, "champions"):
        if champion := registry.champion(name):
            versions = {version.number: version for version in registry.versions(name)}
            earlier = (copy_of(versions[number]) for number in _predecessors(champion) if number in versions)
            numbers = [version.number for version in earlier if version]
            with lease(registry.client, name):
                _require_unchanged(registry, champion)
                registry.set_champion(copy_of(champion) or champion, numbers)


def _replace(registry: Registry, champion: Version, version: Version, predecessors: list[int]) -> None:
    with lease(registry.client, champion.name):
        _require_unchanged(registry, champion)
        _move_alias(registry, champion, version, predecessors)


def _require_unchanged(registry: Registry, champion: Version) -> None:
    if registry.resolve(champion.name).number != champion.number:
        raise RegistryError(f"Someone else replaced {champion} just now. Run the command again.")


def _make_successor(registry: Registry, champion: Version | None, version: Version) -> None:
    _move_alias(registry, champion, version, [*_predecessors(champion), champion.number] if champion else [])


def _move_alias(
    registry: Registry, champion: Version | None, version: Version, predecessors: list[int]
) -> None:
    if champion:
        # The tag is on the registered model, so that it remains if the version is deleted.
        registry.tag_model(version.name, _served_tag(champion), f"v{champion.number}")
    registry.set_champion(version, predecessors)


def _outcome(registry: Registry, version: Version, champion: Version | None) -> Outcome:
    """What the registry's tags say has become of `version`, or of any amended copy of it."""
    if champion and champion.tags.get("origin") == version.tags["origin"]:
        return "champion"
    if _served_tag(version) in registry.model_tags(version.name):
        return "replaced"
    return "withheld" if version.tags.get("gate.passed") == "true" else "refused"


def _may_return(registry: Registry, former: Version, champion: Version | None) -> bool:
    """Whether a former champion may go through the gate again.

    One that a user replaced may not, or the next run would undo the rollback. One that lost at the gate
    may if the user has gone back to its data, or to a setting that the champion does not follow.
    """
    if champion is None:
        return True
    if not registry.model_tags(former.name)[_served_tag(former)].endswith(REPLACED_BY_GATE):
        return False
    if former.tags.get("data_hash") != champion.tags.get("data_hash"):
        return True
    bundle = registry.bundle(former)
    return bool(bundle.task.outdated(bundle, registry.bundle(champion)))


def _served_tag(version: Version) -> str:
    """The registered model's tag which says that this trained model was once the champion."""
    return f"served.{version.tags.get('origin', '')[:12]}"


def _predecessors(version: Version) -> list[int]:
    return json.loads(version.tags.get("predecessors", "[]"))


def _decision(version: Version, outcome: Outcome, champion: Version | None, reason: str = "") -> Decision:
    reason = reason or version.tags.get("gate.reason", "")
    if outcome == "replaced":
        reason = "A former champion is not promoted again automatically."
    elif outcome == "champion" and version.tags.get("gate.passed") != "true":
        reason = "It was promoted by hand." + f" The gate had said: {reason}" * bool(reason)
    figures = GateFigures.from_text(version.tags.get("gate.figures", "{}"))
    return Decision(
        version.name, version.number, outcome, reason, figures, champion.number if champion else None
    )
