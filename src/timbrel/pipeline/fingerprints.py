"""The first stage: checks the parameters, and writes what each later stage depends on besides its files."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from timbrel.features.cache import FeatureCache
from timbrel.features.catalogue import FRONT_ENDS, entry, parse_view
from timbrel.project.layout import Project
from timbrel.project.template import require_current
from timbrel.support.errors import SettingsError
from timbrel.support.files import hash_file, hash_json, read_json, write_json
from timbrel.support.fingerprint import fingerprint
from timbrel.tasks.catalogue import get_task


def run(project: Project) -> None:
    require_current(project.root)
    for task in project.tasks:
        # In an experiment's copy, DVC checks the corpus out after this stage.
        if not (project.is_demo(task) or project.is_experiment or project.corpus(task).is_dir()):
            raise SettingsError(
                f"params.yaml: tasks.{task}.corpus is {project.task(task).corpus!r}, which is not a folder. "
                "Correct it, or get the corpus with `dvc pull` or `timbrel fetch`."
            )
        project.split_file(task).parent.mkdir(parents=True, exist_ok=True)
        project.split_file(task).with_name(".gitkeep").touch()  # DVC warns of an empty dependency
        for described in project.outputs(task).features.glob("*/*/keys.json"):
            FeatureCache(project.cache).absorb(described.parent)
        for stage, inputs in _inputs(project, task).items():
            write_json(project.outputs(task).fingerprints / f"{stage}.json", inputs)
    write_json(project.outputs("").fingerprints / "demo.json", {"code": fingerprint("timbrel.corpus.demo")})


def _inputs(project: Project, task: str) -> dict[str, dict[str, Any]]:
    settings = project.task(task)
    views, task_code = settings.views(), type(get_task(task)).__module__
    front_ends = sorted({entry(parse_view(view)[0]).module for view in views})
    on_corpus = project.corpus_amendments(task)
    amendments, needs = project.amendments(task), {"needs": asdict(get_task(task).requirements)}

    def code(stage: str, *modules: str) -> dict[str, str]:
        return {"code": fingerprint(f"timbrel.pipeline.{stage}", *modules)}

    start = {"first_views": settings.start().views()}
    noise = _noise_hashes(project, task)
    return {
        "prepare": code("prepare", "timbrel.corpus.prepare", *(type(each).__module__ for each in on_corpus))
        | needs
        | {"name": project.corpus_name(task), "amendments": [each.inputs_of_clips() for each in on_corpus]}
        | {"elsewhere": _audio_elsewhere(project, task)},
        "validate": code("validate") | needs,
        "features": code("features", *front_ends)
        | {
            "views": views,
            "noise": noise,
            "weights": _weights(project, views),
        },
        "search": code("search", task_code) | start,
        "train": code("train", task_code) | start | {"amendments": amendments.label},
        "evaluate": code("evaluate", task_code),
    }


def _audio_elsewhere(project: Project, task: str) -> str:
    """DVC sees neither through a linked folder nor outside the corpus, so changes there show here."""
    corpus, listed = project.home / project.task(task).corpus, project.outputs(task).outside
    folders = (Path(parent, name) for parent, names, _ in os.walk(corpus) for name in names)
    files = [path for folder in folders if folder.is_symlink() for path in folder.rglob("*")]
    files += map(Path, read_json(listed)) if listed.exists() else []
    return hash_json(
        [
            (path.name, path.stat().st_size, path.stat().st_mtime_ns)
            for path in sorted(files)
            if path.is_file()
        ]
    )


def _noise_hashes(project: Project, task: str) -> list[str]:
    hashes: list[str] = []
    for folder in project.task(task).model.noise_folders():
        from timbrel.audio.finding import find_audio

        if not (project.home / folder).is_dir() or not (recordings := find_audio([project.home / folder])):
            raise SettingsError(
                f"params.yaml: the noise folder {folder!r} is missing or holds no recordings."
            )
        hashes += map(hash_file, recordings)
    return sorted(hashes)


def _weights(project: Project, views: list[str]) -> list[str]:
    """An encoder in a folder can change under the same name."""
    folders = [project.root / view for view in views if view not in FRONT_ENDS]
    return [hash_file(file) for folder in folders for file in sorted(folder.glob("*")) if file.is_file()]
