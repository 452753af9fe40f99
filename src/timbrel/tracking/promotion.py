"""Every way in which the alias `champion` moves: the gate, by hand, back, and for a changed roster."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from timbrel.enrolment import Enrolments
from timbrel.errors import RegistryError
from timbrel.project import Project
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
        versions = registry.versions(version.name)
        version = next(each for each in versions if each.number == version.number)
        champion = registry.champion(version.name)
        origin = version.tags["origin"]
        if champion and champion.tags.get("origin") == origin:
            return _decision(version, "champion", champion)
        if champion and any(each.tags.get("origin") == origin and "served" in each.tags for each in versions):
            return _decision(
                version, "replaced", champion, "It was champion before, so only you can restore it."
            )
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
        version = with_enrolments(registry, version)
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
        restored = with_enrolments(registry, versions[earlier[-1]])
        registry.tag(champion, {"served": "true"})
        _replace(registry, champion, restored, earlier[:-1])
        return restored


def amend(registry: Registry, champion: Version, bundle: "Bundle", change: str) -> Version:
    """Replace the champion by `bundle`, the same model with another roster. A rollback skips over both."""
    with lock(registry.project, "champions"):
        version = _derived(registry, champion, bundle, change)
        _replace(registry, champion, version, _predecessors(champion))
        return version


def bring_enrolments_into_force(registry: Registry) -> None:
    """For a list that came through git, from someone who enrolled or forgot a speaker in another store."""
    project = registry.project
    enrolments, name = Enrolments.of(project), project.model_name("speaker", "speaker")
    with lock(project, "champions"):
        if not (
            enrolments.listing.exists() and may_promote(project) and (champion := registry.champion(name))
        ):
            return
        # A list that was in force once is not applied again: an old checkout must not undo a later `forget`.
        if not any(_in_force(enrolments) in version.tags for version in registry.versions(name)):
            _replace(registry, champion, with_enrolments(registry, champion), _predecessors(champion))


def with_enrolments(registry: Registry, version: Version) -> Version:
    """`version`, or a new one made from it that knows the enrolled and not the forgotten."""
    project = registry.project
    if not _is_speaker_model(project, version):
        return version
    bundle = registry.bundle(version)
    current = bundle.holding(Enrolments.of(project).applied_to(bundle.model))
    return _derived(registry, version, current, "brought up to date with the enrolments")


def _derived(registry: Registry, source: Version, bundle: "Bundle", change: str) -> Version:
    tags = {"commit": source.tags.get("commit", ""), "change": f"v{source.number}, {change}"}
    return registry.register(source.name, bundle, source.run_id, {}, tags)


def _replace(registry: Registry, champion: Version, version: Version, predecessors: list[int]) -> None:
    with lease(registry.client, champion.name):
        if registry.resolve(champion.name).number != champion.number:
            raise RegistryError(f"Someone else replaced {champion} just now. Run the command again.")
        registry.crown(version, predecessors)
        if _is_speaker_model(registry.project, version):
            registry.tag(version, {_in_force(Enrolments.of(registry.project)): "in force"})


def _in_force(enrolments: Enrolments) -> str:
    return f"enrolments.{enrolments.hash[:12]}"


def _is_speaker_model(project: Project, version: Version) -> bool:
    return "speaker" in project.tasks and version.name == project.model_name("speaker", "speaker")


def _succeed(registry: Registry, champion: Version | None, version: Version) -> None:
    if champion:
        registry.tag(champion, {"served": "true"})  # it may have got the alias in MLflow's UI
    registry.crown(version, [*_predecessors(champion), champion.number] if champion else [])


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
