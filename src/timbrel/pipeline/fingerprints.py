"""The first stage: checks the parameters, and writes what each later stage depends on besides its files."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from timbrel.features.cache import FeatureCache
from timbrel.features.catalogue import OWN, entry, pretrained
from timbrel.features.own_code import code_hash
from timbrel.features.view import PROFILE
from timbrel.project.layout import Project
from timbrel.project.template import require_current
from timbrel.support.errors import SettingsError, Wording
from timbrel.support.files import hash_file, hash_json, read_json, write_json
from timbrel.support.fingerprint import fingerprint, library_version
from timbrel.tasks.catalogue import get_task

NO_CORPUS: Wording = (
    "params.yaml: {} {!r}, which is not a folder. "
    "Correct it, or get the corpus with `dvc pull` or `timbrel fetch`."
)


def run(project: Project) -> None:
    require_current(project.root)
    for task in project.tasks:
        # In an experiment's copy of the project, DVC checks the corpus out after this stage.
        if not (project.is_demo(task) or project.is_experiment or project.corpus(task).is_dir()):
            raise SettingsError(NO_CORPUS.format(f"tasks.{task}.corpus is", project.task(task).corpus))
        for more in project.corpora(task)[1:]:
            if not more.root.is_dir():
                raise SettingsError(NO_CORPUS.format(f"tasks.{task}.more_corpora has", more.folder))
        project.split_file(task).parent.mkdir(parents=True, exist_ok=True)
        project.split_file(task).with_name(".gitkeep").touch()  # DVC warns of an empty dependency
        for described in project.outputs(task).features.glob("*/*/keys.json"):
            FeatureCache(project.cache).absorb(described.parent)
        for stage, inputs in _inputs(project, task).items():
            write_json(project.outputs(task).fingerprints / f"{stage}.json", inputs)
    write_json(project.outputs("").fingerprints / "demo.json", {"code": fingerprint("timbrel.corpus.demo")})


def _inputs(project: Project, task: str) -> dict[str, dict[str, Any]]:
    settings = project.task(task)
    views, task_code = settings.views("development"), type(get_task(task)).__module__
    names = sorted({view.front_end for view in views} - {PROFILE.front_end})
    front_ends = sorted({entry(name).module for name in names})
    corpora = project.corpora(task)
    on_corpus = project.all_amendments()
    amendments, needs = project.amendments(task), {"needs": asdict(get_task(task).requirements)}

    def code(stage: str, *modules: str) -> dict[str, str]:
        return {"code": fingerprint(f"timbrel.pipeline.{stage}", *modules)}

    start = {"first_views": list(map(str, settings.start().views()))}
    training, scoring = _folder_hashes(project, task)
    return {
        "prepare": code(
            "prepare",
            "timbrel.corpus.prepare",
            "timbrel.corpus.joining",
            *(type(each).__module__ for each in on_corpus),
        )
        | needs
        | {"name": project.corpus_name(task), "amendments": [each.inputs_of_clips() for each in on_corpus]}
        | {"elsewhere": _audio_elsewhere(project, task)}
        | {"more_corpora": [[more.name, more.data.flat()] for more in corpora[1:]]},
        "validate": code("validate") | needs | {"slices": [*settings.scoring.by, *settings.gate.by]},
        "features": code("features", *front_ends)
        | {
            "views": hash_json(list(map(asdict, views))),
            "folders": training,
            "weights": _weights(project, names),
            "own_code": [code_hash(name) for name in names if entry(name).module == OWN],
            "detector": library_version("silero-vad"),
        },
        "search": code("search", task_code) | start,
        "train": code("train", task_code)
        | start
        | {"amendments": amendments.label, "merge": settings.data.merge, "emotions": settings.data.emotions},
        "evaluate": code("evaluate", task_code)
        | {"conditions": list(map(asdict, settings.test_conditions())), "folders": scoring}
        | {"by": settings.scoring.by},
    }


def _audio_elsewhere(project: Project, task: str) -> str:
    """A hash of the names, sizes and times of the files that DVC does not track for this task.

    They are the files in linked folders and further corpora, and those that the manifest lists by full path.
    """
    corpus, listed = project.home / project.task(task).corpus, project.outputs(task).outside
    folders = (Path(parent, name) for parent, names, _ in os.walk(corpus) for name in names)
    files = [path for folder in folders if folder.is_symlink() for path in folder.rglob("*")]
    for more in project.corpora(task)[1:]:
        files += [
            Path(parent, name) for parent, _, names in os.walk(more.root, followlinks=True) for name in names
        ]
    files += map(Path, read_json(listed)) if listed.exists() else []
    return hash_json(
        [
            (path.name, path.stat().st_size, path.stat().st_mtime_ns)
            for path in sorted(files)
            if path.is_file()
        ]
    )


def _folder_hashes(project: Project, task: str) -> tuple[str, str]:
    """Hashes of the noise and impulse responses for augmentation, and of those for the test conditions."""
    settings = project.task(task)
    named = settings.training_folders(), settings.scoring.folders().named()
    if not any(named):
        return "", ""
    from timbrel.features.sources import recordings_in

    training, scoring = ([recordings_in(project.home / folder) for folder in folders] for folders in named)
    in_training = {content for recordings in training for content in recordings}
    if shared := [path for each in scoring for content, path in each.items() if content in in_training]:
        raise SettingsError(
            f"params.yaml: tasks.{task}.scoring uses {shared[0]}, which is also used to augment the training "
            "clips. Use different recordings for scoring and for training."
        )
    return hash_json([list(each) for each in training]), hash_json([list(each) for each in scoring])


def _weights(project: Project, names: list[str]) -> list[str]:
    """Hashes of the local encoders' files, which can change while their names stay the same."""
    paths = [project.home / weights for name in names if (weights := pretrained(name))]
    return [hash_file(file) for path in paths for file in [path, *sorted(path.glob("*"))] if file.is_file()]
