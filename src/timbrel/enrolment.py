"""Who has been enrolled or forgotten: a training input that outlives every model.

`enrolments/<corpus>.json` lists them and belongs in git. The audio is in `enrolments/<corpus>/`, under DVC.
"""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from timbrel.errors import TimbrelError
from timbrel.files import atomic, hash_file, hash_json, read_json, write_json
from timbrel.project import Project

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Enrolments:
    listing: Path
    folder: Path
    cache: Path
    enrolled: dict[str, list[str]]
    """By speaker, the names of their files in `folder`."""
    forgotten: list[str]

    @classmethod
    def of(cls, project: Project) -> Self:
        name = f"enrolments/{project.corpus_name('speaker')}"
        empty = cls(project.root / f"{name}.json", project.home / name, project.cache, {}, [])
        if not empty.listing.exists():
            return empty
        try:
            stored = read_json(empty.listing)
            if stored["format"] > FORMAT_VERSION:
                raise TimbrelError(f"{empty.listing} was written by a newer Timbrel. Upgrade to read it.")
            return replace(empty, enrolled=stored["enrolled"], forgotten=stored["forgotten"])
        except (ValueError, KeyError) as error:
            raise TimbrelError(f"{empty.listing} is damaged ({error}). Restore it from git.") from None

    @property
    def hash(self) -> str:
        return hash_json([self.enrolled, self.forgotten])

    def recordings(self, name: str) -> list[Path]:
        paths = [self.folder / file for file in self.enrolled.get(name, [])]
        if not all(path.is_file() for path in paths):
            raise TimbrelError(f"The enrolment audio of {name!r} is not in {self.folder}. Run `dvc pull`.")
        return paths

    def features(self, model: Any, recordings: list[Path]) -> dict[str, Any]:
        from timbrel.features.extraction import extract_folders

        return {view: extract_folders(view, recordings, self.cache) for view in model.views}

    def applied_to(self, model: Any) -> Any:
        """A speaker model with all of this in force."""
        for name in set(self.forgotten) & set(model.roster):
            model = model.forget(name)
        for name in sorted(self.enrolled):
            model = model.enroll(name, self.features(model, self.recordings(name)))
        return model

    def adding(self, name: str, recordings: list[Path]) -> Self:
        """Copies `recordings` in, beside any that `name` has already. Nothing is listed until `save`."""
        files = set(self.enrolled.get(name, []))
        for path in recordings:
            file = hash_file(path) + path.suffix.lower()
            with atomic(self.folder / file) as scratch:
                shutil.copyfile(path, scratch)
            files.add(file)
        forgotten = [other for other in self.forgotten if other != name]
        return replace(self, enrolled=self.enrolled | {name: sorted(files)}, forgotten=forgotten)

    def without(self, name: str) -> Self:
        enrolled = {other: files for other, files in self.enrolled.items() if other != name}
        return replace(self, enrolled=enrolled, forgotten=sorted({*self.forgotten, name}))

    def save(self) -> None:
        enrolled = dict(sorted(self.enrolled.items()))
        write_json(
            self.listing, {"format": FORMAT_VERSION, "enrolled": enrolled, "forgotten": self.forgotten}
        )
