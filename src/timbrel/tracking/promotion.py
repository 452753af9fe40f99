"""Every way in which the alias `champion` moves: the gate, by hand, back, and for a changed roster."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from timbrel.errors import RegistryError
from timbrel.project import Project
from timbrel.tracking import rosters
from timbrel.tracking.connection import lock
from timbrel.tracking.lease import lease
from timbrel.tracking.registry import Registry, Version

if TYPE_CHECKING:
    from timbrel.tasks.bundle import Bundle
    from timbrel.tracking.gate import Verdict


@dataclass(frozen=True)
class Decision:
    """Where one published model stands, for the summary and the report."""

    name: str
    version: int
    outcome: Literal["promoted", "champion", "refused", "withheld", "replaced"]
    """`champion` was promoted before; `withheld` passed where no alias may move; `replaced` has served."""
    reason: str
    figures: dict[str, Any]
    champion: int | None


def may_promote(project: Project) -> bool:
    pull_request = os.environ.get("GITHUB_EVENT_NAME", "").startswith(("pull_request", "merge_group"))
    return not (project.is_experiment or pull_request or os.environ.get("TIMBREL_PROMOTE") == "false")


def challenge(
    registry: Registry, version: Version, judge: Callable[[Version | None], "Verdict"], terms: str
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
        if rosters.is_behind(registry, version.name):
            return _decision(version, "refused", champion, rosters.BEHIND)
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
    registry: Registry, version: Version, champion: Version | None, verdict: "Verdict", terms: str
) -> Decision:
    figures = _compact(verdict.figures | {"against_version": champion and champion.number})
    tags = {
        "gate.passed": str(verdict.passed).lower(),
        "gate.reason": verdict.reason,
        "gate.figures": figures,
    }
    registry.tag(version, tags | {"gate.terms": terms})  # the terms go last: they mark the verdict as whole
    if not verdict.passed:
        return _decision(version, "refused", champion)
    if not may_promote(registry.project):
        return _decision(version, "withheld", champion)
    _succeed(registry, champion, version)
    return _decision(version, "promoted", version)


def promote(registry: Registry, version: Version) -> Version:
    """Make `version` the champion, whatever the gate said."""
    with lock(registry.project, "champions"):
        version = rosters.with_enrolments(registry, version)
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
        restored = rosters.with_enrolments(registry, versions[earlier[-1]])
        _replace(registry, champion, restored, earlier[:-1])
        return restored


def amend(registry: Registry, champion: Version, bundle: "Bundle", change: str) -> Version:
    """Replace the champion by `bundle`, the same model with another roster. A rollback skips over both."""
    with lock(registry.project, "champions"):
        version = rosters.derived(registry, champion, bundle, change)
        _replace(registry, champion, version, _predecessors(champion))
        return version


def bring_enrolments_into_force(registry: Registry) -> None:
    """For a list that came through git, from someone who enrolled or forgot a speaker in another store."""
    name = registry.full_name("speaker")
    with lock(registry.project, "champions"):
        if (
            may_promote(registry.project)
            and rosters.is_ahead(registry, name)
            and (champion := registry.champion(name))
        ):
            _replace(registry, champion, rosters.with_enrolments(registry, champion), _predecessors(champion))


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
    rosters.mark_in_force(registry, version.name)


def _served(version: Version) -> str:
    return f"served.{version.tags.get('origin', '')[:12]}"


def _predecessors(version: Version) -> list[int]:
    return json.loads(version.tags.get("predecessors", "[]"))


def _decision(version: Version, outcome: Any, champion: Version | None, reason: str = "") -> Decision:
    reason = reason or version.tags.get("gate.reason", "")
    if outcome == "champion" and version.tags.get("gate.passed") != "true":
        reason = "It is the champion without a verdict of the gate in its favour."
    figures = json.loads(version.tags.get("gate.figures", "{}"))
    return Decision(
        version.name, version.number, outcome, reason, figures, champion.number if champion else None
    )


def _compact(figures: dict[str, Any]) -> str:
    """MLflow limits a tag's length, so digits and, with very many emotions, their rows give way."""
    rounded = json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 4))
    text = json.dumps(rounded, separators=(",", ":"))
    return text if len(text) < 5000 else _compact(figures | {"emotions": {}})
