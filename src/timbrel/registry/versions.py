"""Bundles as versions in MLflow's registry."""

import json
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from timbrel.project.layout import Project
from timbrel.registry import logged_models
from timbrel.support.errors import RegistryError
from timbrel.support.files import atomic
from timbrel.tasks.catalogue import TASKS, get_task, task_of
from timbrel.tasks.decisions import MAX_STORED_LENGTH
from timbrel.tasks.results import TargetScores
from timbrel.tracking.connection import explained, unless_it_exists, unless_it_is_gone
from timbrel.tracking.store import MAX_TEXT, Store

if TYPE_CHECKING:
    import pandas as pd

    from timbrel.tasks.bundle import Bundle

CHAMPION = "champion"
FORMAT_VERSION = 1
OWNER = "timbrel.project"
"""The tag of a registered model that names its project. Release 0.1.0 did not set it."""
LABELS = "labels.parquet"
"""The artifact of a final run that holds its corpus's labels."""
RESULTS = "results"
"""The artifact of a final run that holds its predictions and tables."""


@dataclass(frozen=True)
class Version:
    name: str
    number: int
    run_id: str
    created: float
    tags: dict[str, str]

    def __str__(self) -> str:
        return f"{self.name} v{self.number}"

    @property
    def hash(self) -> str:
        return self.tags.get("bundle_hash", "")

    @property
    def synthetic(self) -> bool:
        return self.tags.get("synthetic") == "true"


class Registry:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.store = Store(project)

    @property
    def client(self) -> Any:
        return self.store.client

    def names(self) -> list[str]:
        """This project's registered models, for every corpus that it has used."""
        prefix = f"{self.project.params.project}-"
        models = self.client.search_registered_models(f"name LIKE '{prefix}%'", max_results=1000)
        return [model.name for model in models if model.name.startswith(prefix)]

    def own_names(self, task: str) -> list[str]:
        """One task's registered models. Unlike `names`, it leaves out a project whose name starts alike."""
        endings = tuple(f"-{target}" for target in get_task(task).targets)
        return [name for name in self.names() if name.endswith(endings) and self._is_own(name, task)]

    def full_name(self, name: str) -> str:
        """A target such as `arousal` stands for its model on the configured corpus."""
        return self.project.model_name(task.name, name) if (task := task_of(name)) else name

    def versions(self, name: str) -> list[Version]:
        """Oldest first."""
        found = self.client.search_model_versions(f"name = '{name}'") if self._model(name) else []
        return sorted(map(_version, found), key=lambda version: version.number)

    def champion(self, name: str) -> Version | None:
        return self._aliased(name, CHAMPION)

    def champions(self, task: str | None = None) -> dict[str, Version]:
        """The champion of each target on the configured corpora.

        Champions of the demo corpus are left out as soon as any task uses real speech.
        """
        project = self.project
        real = [name for name in project.tasks if not project.is_demo(name)]
        if task and project.is_demo(task) and real:
            raise RegistryError(
                f"The {task} task is on the synthetic demo, whose models are left out once another task uses "
                f"real speech. Set tasks.{task}.corpus, or name a demo model with --model."
            )
        tasks = [task] if task else real or project.tasks
        names = {
            target: project.model_name(each, target) for each in tasks for target in get_task(each).targets
        }
        found = {target: version for target, name in names.items() if (version := self.champion(name))}
        if not found:
            refused = any(map(self.versions, names.values()))
            remedy = (
                "The gate promoted no version, but `timbrel models promote` can"
                if refused
                else "Run `dvc repro`"
            )
            raise RegistryError(f"There is no champion of {', '.join(names.values())} yet. {remedy}.")
        return found

    def resolve(self, reference: str) -> Version:
        """The version that `NAME@ALIAS` or `NAME@NUMBER` refers to. A bare `NAME` means its champion."""
        name, _, label = reference.removeprefix("models:/").partition("@")
        name, label = self.full_name(name), label or CHAMPION
        if not self._model(name):
            known = ", ".join(self.names()) or "none yet; run `dvc repro`"
            raise RegistryError(f"No model is registered as {name!r}. Registered: {known}.")
        if number := re.fullmatch(r"v?(\d+)", label):
            version = next((each for each in self.versions(name) if each.number == int(number[1])), None)
        else:
            version = self._aliased(name, label)
        if version is None:
            raise RegistryError(f"{name} has no version {label!r}. `timbrel models` lists its versions.")
        return version

    def resolve_all(self, references: Iterable[str]) -> list[Version]:
        """Like `resolve` for several references, where a task's name stands for all of its champions."""
        versions: dict[str, Version] = {}
        for reference in references:
            is_task = reference in TASKS and not task_of(reference)
            found = self.champions(reference).values() if is_task else [self.resolve(reference)]
            versions |= {str(version): version for version in found}
        return list(versions.values())

    def folder(self, version: Version) -> Path:
        """The version as an MLflow model on this machine, fetched once."""
        if not re.fullmatch(r"[0-9a-f]+", version.hash):
            raise RegistryError(f"{version} was not registered by Timbrel.")
        folder = self.project.cache / "models" / version.hash
        if not folder.is_dir():
            source = self.client.get_model_version_download_uri(version.name, str(version.number))
            try:
                with explained(), atomic(folder) as scratch:
                    scratch.mkdir()
                    self.store.repository(source).download_artifacts("", str(scratch))
                    if not (scratch / "MLmodel").is_file():
                        raise RegistryError(
                            f"The files of {version} are missing from the store. Restore mlruns/, or delete "
                            "mlflow.db too and run `dvc repro` to register the latest models again."
                        )
            except OSError:
                if not folder.is_dir():  # otherwise another process fetched it first
                    raise
            logged_models.share_weights(folder, folder.parent.glob("[0-9a-f]*"))
        return folder

    def bundle(self, version: Version) -> "Bundle[Any]":
        """The version's bundle, with the labels of its training corpus if its run has them."""
        from timbrel.tasks.bundle import Bundle

        bundle, labels = Bundle.load(self.folder(version)), self.labels(version.run_id)
        return bundle if labels is None else replace(bundle, labels=labels)

    def labels(self, run_id: str) -> "pd.DataFrame | None":
        import pandas as pd

        with tempfile.TemporaryDirectory() as scratch:
            path = self.store.fetch(run_id, LABELS, Path(scratch))
            return pd.read_parquet(path) if path else None

    def keep_labels(self, run_id: str, labels: "pd.DataFrame") -> None:
        """Store labels with the run. They stay out of the model's files, which are served and exported."""
        with tempfile.TemporaryDirectory() as scratch:
            labels.to_parquet(Path(scratch, LABELS), index=False)
            self.store.put(run_id, Path(scratch, LABELS))

    def find(self, name: str, bundle_hash: str) -> Version | None:
        return next((version for version in self.versions(name) if version.hash == bundle_hash), None)

    def register(
        self,
        name: str,
        bundle: "Bundle[Any]",
        run_id: str,
        scores: TargetScores | None,
        tags: Mapping[str, str],
        made_from: Version | None = None,
    ) -> Version:
        """The version that holds `bundle`, created only if there is none.

        A version that is `made_from` another, as by an enrolment, shows the scores of its source.
        """
        from timbrel.registry.card import CARD, inherited_scores, model_card

        if existing := self.find(name, bundle.hash):
            return existing
        about, card, metrics = bundle.about, model_card(bundle, scores), scores.metrics if scores else {}
        if made_from:
            card += inherited_scores((self.folder(made_from) / CARD).read_text("utf-8"), made_from.number)
            with unless_it_is_gone():
                logged = self.client.get_logged_model(self.model_id(made_from))
                metrics = {metric.key: metric.value for metric in logged.metrics or ()}
        logged = logged_models.create(self.store, bundle, card, run_id, metrics)
        if not self._model(name):
            with unless_it_exists():
                self.client.create_registered_model(
                    name, {"timbrel.format": str(FORMAT_VERSION), OWNER: self.project.params.project}
                )
        identity = {"bundle_hash": bundle.hash, "origin": about.origin, "data_hash": about.data_hash}
        identity |= {"task": about.task, "synthetic": str(about.synthetic).lower()}
        created = self.client.create_model_version(
            name,
            logged.artifact_location,  # MLflow would look a models:/ address up in its default store
            run_id,
            {**tags, **identity},
            description=card[:MAX_TEXT],
            model_id=logged.model_id,
        )
        logged_models.name_version(self.store, logged.model_id, name, int(created.version))
        return _version(created)

    def tag(self, version: Version, tags: Mapping[str, str]) -> None:
        for key, value in tags.items():
            self.client.set_model_version_tag(
                version.name, str(version.number), key, value[:MAX_STORED_LENGTH]
            )
            version.tags[key] = value[:MAX_STORED_LENGTH]

    def model_tags(self, name: str) -> dict[str, str]:
        return dict(model.tags) if (model := self._model(name)) else {}

    def tag_model(self, name: str, key: str, value: str) -> None:
        self.client.set_registered_model_tag(name, key, value)

    def set_champion(self, version: Version, predecessors: list[int]) -> None:
        """Move the alias. `predecessors` are the versions that rollbacks return to, the most recent last."""
        self.tag(version, {"predecessors": json.dumps(predecessors[-100:])})
        self.client.set_registered_model_alias(version.name, CHAMPION, str(version.number))

    def delete(self, version: Version) -> None:
        """Delete a version together with its files and tags, which MLflow itself would keep."""
        client, number, model_id = self.client, str(version.number), self.model_id(version)
        with explained():
            self.store.repository(
                client.get_model_version_download_uri(version.name, number)
            ).delete_artifacts()
        shutil.rmtree(self.project.cache / "models" / version.hash, ignore_errors=True)
        for key in version.tags:
            client.delete_model_version_tag(version.name, number, key)
        client.delete_model_version(version.name, number)
        with unless_it_is_gone():
            client.delete_logged_model(model_id)

    def model_id(self, version: Version) -> str:
        """The id of the version's logged model. A SQL store keeps it only in the path of the files."""
        source = self.client.get_model_version(version.name, str(version.number)).source
        return source.rstrip("/").split("/")[-2]

    def _is_own(self, name: str, task: str) -> bool:
        if owner := self.model_tags(name).get(OWNER):
            return owner == self.project.params.project
        # Release 0.1.0 did not tag its models, but their runs are in the project's experiment.
        for version in self.versions(name):
            with unless_it_is_gone():
                experiment = self.client.get_run(version.run_id).info.experiment_id
                return self.client.get_experiment(experiment).name == self.project.experiment(task)
        return any(name == self.full_name(target) for target in get_task(task).targets)

    def _model(self, name: str) -> Any:
        with unless_it_is_gone():
            return self.client.get_registered_model(name) if re.fullmatch(r"[\w.-]+", name) else None
        return None

    def _aliased(self, name: str, alias: str) -> Version | None:
        model = self._model(name)
        number = model.aliases.get(alias) if model else None
        return _version(self.client.get_model_version(name, str(number))) if number else None


def _version(found: Any) -> Version:
    created = found.creation_timestamp / 1000
    return Version(found.name, int(found.version), found.run_id or "", created, dict(found.tags))
