"""Who has been enrolled or forgotten: a training input that outlives every model.

`enrolments/<corpus>.json` lists them and belongs in git. The audio is in `enrolments/<corpus>/`, under DVC.
"""

import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from timbrel.errors import TimbrelError
from timbrel.files import atomic, hash_file, hash_json, read_json, write_json
from timbrel.project import Project

if TYPE_CHECKING:
    import pandas as pd

    from timbrel.tasks.bundle import Bundle

FORMAT_VERSION = 1
STORED = ("revision", "enrolled", "forgotten")


@dataclass(frozen=True)
class Enrolments:
    listing: Path
    folder: Path
    cache: Path
    revision: int = 0
    """Counts the changes, so that a registry can tell an old checkout's list from a new one."""
    enrolled: dict[str, list[str]] = field(default_factory=dict)
    """By speaker, their files in `folder`, each named by its hash."""
    forgotten: list[str] = field(default_factory=list)
    """Enrolling one of these names again does not bring back its clips in the corpus."""

    @classmethod
    def of(cls, project: Project, task: str = "speaker") -> Self:
        name = f"enrolments/{project.corpus_name(task)}"
        empty = cls(project.root / f"{name}.json", project.home / name, project.cache)
        if not empty.listing.exists():
            return empty
        try:
            stored = read_json(empty.listing)
            if stored["format"] > FORMAT_VERSION:
                raise TimbrelError(f"{empty.listing} was written by a newer Timbrel. Upgrade to read it.")
            return replace(empty, **{key: stored[key] for key in STORED})
        except (ValueError, KeyError) as error:
            raise TimbrelError(f"{empty.listing} is damaged ({error}). Restore it from git.") from None

    @property
    def label(self) -> str:
        return f"{self.revision} {hash_json([self.enrolled, self.forgotten])}"

    def recordings(self, name: str) -> list[Path]:
        paths = [self.folder / file for file in self.enrolled.get(name, [])]
        if not all(path.is_file() for path in paths):
            raise TimbrelError(f"The enrolment audio of {name!r} is not in {self.folder}. Run `dvc pull`.")
        return paths

    def features(self, model: Any, recordings: list[Path]) -> dict[str, Any]:
        from timbrel.features.extraction import extract_folders

        return {view: extract_folders(view, recordings, self.cache) for view in model.views}

    def remembered(self, clips: "pd.DataFrame") -> "pd.DataFrame":
        return clips[~clips["speaker"].isin(self.forgotten)]

    def applied_to(self, bundle: "Bundle") -> "Bundle":
        """A speaker bundle with all of this in force. Someone whom the corpus has taught it is left alone."""
        import numpy as np

        model: Any = bundle.model
        names = sorted(set(self.enrolled) - (bundle.corpus_speakers - set(self.forgotten)))
        for name in sorted(set(self.forgotten) & set(model.roster)):
            model = model.forget(name)
        for name in names:
            model = model.enroll(name, self.features(model, self.recordings(name)))
        contents = [Path(file).stem for name in names for file in self.enrolled[name]]
        heard = {"enrolled": np.array(names, str), "enrolment": np.array(contents, str)}
        return replace(bundle, model=model, trained_on={**bundle.trained_on, **heard})

    def adding(self, name: str, recordings: list[Path]) -> Self:
        """Copies `recordings` in, beside any that `name` has already. Nothing is listed until `save`."""
        files = set(self.enrolled.get(name, []))
        for path in recordings:
            file = hash_file(path) + path.suffix.lower()
            with atomic(self.folder / file) as scratch:
                shutil.copyfile(path, scratch)
            files.add(file)
        enrolled = dict(sorted((self.enrolled | {name: sorted(files)}).items()))
        return replace(self, revision=self.revision + 1, enrolled=enrolled)

    def without(self, name: str) -> Self:
        enrolled = {other: files for other, files in self.enrolled.items() if other != name}
        forgotten = sorted({*self.forgotten, name})
        return replace(self, revision=self.revision + 1, enrolled=enrolled, forgotten=forgotten)

    def save(self) -> None:
        write_json(self.listing, {"format": FORMAT_VERSION} | {key: getattr(self, key) for key in STORED})
