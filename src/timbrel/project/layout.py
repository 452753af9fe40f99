"""A project folder: its parameters, its names, and where everything lives."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from timbrel.corpus.settings import DataSettings
from timbrel.project.params import Params, read_params
from timbrel.support.errors import SettingsError
from timbrel.support.files import hash_bytes
from timbrel.tasks.amendments import Amendments, Places
from timbrel.tasks.catalogue import TASKS, get_task
from timbrel.tasks.settings import TaskParams

DEMO = "demo"


class Outputs:
    """The files that pass between one task's stages, as `dvc.yaml` names them."""

    def __init__(self, root: Path, task: str) -> None:
        work, reports = root / "outputs" / task, root / "reports" / task
        self.fingerprints = root / "outputs" / "fingerprints" / task
        self.development = work / "development.parquet"
        self.test = work / "test.parquet"
        self.corpus = work / "corpus.json"
        self.outside = work / "outside.json"
        self.findings = work / "findings.json"
        self.expectations = work / "expectations.json"
        self.features = work / "features"
        self.feature_expectations = work / "feature-expectations.json"
        self.chosen = work / "chosen.json"
        self.search_runs = work / "search-runs.json"
        self.models = work / "models"
        self.train_run = work / "train-run.json"
        self.importance = work / "importance.json"
        self.evaluation = work / "evaluation"
        # These files are for people to read. No stage reads them.
        self.trials = reports / "trials.csv"
        self.importance_table = reports / "importance.csv"
        self.curves = reports / "curves.csv"
        self.metrics = reports / "metrics.json"
        self.predictions = reports / "predictions.csv"
        self.tables = reports / "tables"


@dataclass(frozen=True)
class TaskCorpus:
    """One of a task's corpora."""

    name: str
    folder: str
    """The path as it is written in `params.yaml`."""
    root: Path
    data: DataSettings
    split_file: Path

    @property
    def other_split_files(self) -> list[Path]:
        """The task's other split files. One may be this corpus's own, from before its folder was moved."""
        return sorted(set(self.split_file.parent.glob("*.csv")) - {self.split_file})


@dataclass(frozen=True)
class Project:
    root: Path

    @classmethod
    def find(cls) -> Self:
        """The project that holds the working directory."""
        for folder in (Path.cwd(), *Path.cwd().parents):
            if (folder / "params.yaml").is_file():
                return cls(folder)
        raise SettingsError(
            f"There is no params.yaml in {Path.cwd()} or above it. "
            "Go to a project, or make one with `timbrel init DIR`."
        )

    @cached_property
    def params(self) -> Params:
        return read_params(self.root / "params.yaml")

    @property
    def tasks(self) -> list[str]:
        return [name for name, task in self.params.tasks if task]

    def task(self, name: str) -> TaskParams[Any]:
        if name not in self.tasks:
            raise SettingsError(f"params.yaml has no task {name!r}. Its tasks are: {', '.join(self.tasks)}.")
        return getattr(self.params.tasks, name)

    @property
    def is_experiment(self) -> bool:
        return "DVC_EXP_BASELINE_REV" in os.environ

    @property
    def may_promote(self) -> bool:
        pull_request = os.environ.get("GITHUB_EVENT_NAME", "").startswith(("pull_request", "merge_group"))
        return not (self.is_experiment or pull_request or os.environ.get("TIMBREL_PROMOTE") == "false")

    @property
    def home(self) -> Path:
        """The real project folder, even when DVC runs an experiment in a copy without the stores or noise."""
        return Path(os.environ.get("DVC_ROOT", self.root)) if self.is_experiment else self.root

    @property
    def state(self) -> Path:
        return self.home / ".timbrel"

    @property
    def cache(self) -> Path:
        return Path(os.environ.get("TIMBREL_CACHE") or self.state / "cache").absolute()

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    def outputs(self, task: str) -> Outputs:
        return Outputs(self.root, task)

    def corpus(self, task: str) -> Path:
        return self.root / self.task(task).corpus

    def corpora(self, task: str) -> list[TaskCorpus]:
        """`corpus`, then `more_corpora`. Those inherit `merge` and `emotions` unless they set their own."""
        settings = self.task(task)
        found = [
            TaskCorpus(
                self.corpus_name(task),
                settings.corpus,
                self.corpus(task),
                settings.data,
                self.split_file(task),
            )
        ]
        for more in settings.more_corpora:
            name = more.name or self._name_of(more.corpus)
            if name in (each.name for each in found):
                raise SettingsError(
                    f"params.yaml: tasks.{task} has two corpora called {name}. "
                    "Remove one, or give it another `name`."
                )
            data = more.data.changed(
                {key: getattr(more.data, key) or getattr(settings.data, key) for key in ("merge", "emotions")}
            )
            split_file = self.split_file(task).with_name(f"{name}.csv")
            # In an experiment's copy DVC checks out only the first corpus, so the others are read from the
            # real project.
            found.append(TaskCorpus(name, more.corpus, self.home / more.corpus, data, split_file))
        return found

    def corpus_at(self, task: str, root: Path) -> TaskCorpus | None:
        return next((each for each in self.corpora(task) if each.root.resolve() == root.resolve()), None)

    def is_demo(self, task: str) -> bool:
        return self._normalised(self.task(task).corpus) == DEMO

    def corpus_name(self, task: str) -> str:
        """The name of the task's first corpus, which is part of its models' names."""
        return self.task(task).name or self._name_of(self.task(task).corpus)

    def experiment(self, task: str) -> str:
        return f"{self.params.project}-{task}"

    def model_name(self, task: str, target: str) -> str:
        return f"{self.params.project}-{self.corpus_name(task)}-{target}"

    def split_file(self, task: str) -> Path:
        return self.root / "splits" / task / f"{self.corpus_name(task)}.csv"

    def amendments(self, task: str) -> Amendments:
        return get_task(task).amendments(self.places)

    def all_amendments(self) -> list[Amendments]:
        """The amendments of every task, configured or not, since no model may train on a forgotten person."""
        return [self.amendments(task) for task in TASKS]

    @property
    def places(self) -> Places:
        return Places(self.root, self.home, self.state, self.cache)

    def _name_of(self, folder: str) -> str:
        """A corpus's name: `demo`, `data`, the NAME of `corpora/NAME`, or else its folder and a hash."""
        path = self._normalised(folder)
        if usual := re.fullmatch(r"(demo|data)|corpora/(?!demo$|data$)([a-z0-9][a-z0-9_-]*)", path):
            return usual[1] or usual[2]
        stem = re.sub(r"[^A-Za-z0-9]+", "-", Path(path).name).strip("-") or "corpus"
        return f"{stem}.{hash_bytes(path.encode())[:8]}"

    def _normalised(self, folder: str) -> str:
        path = Path(os.path.normpath(self.home / folder))
        return (path.relative_to(self.home) if path.is_relative_to(self.home) else path).as_posix()
