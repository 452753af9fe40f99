"""The speaker paper's experiments on a project's corpus: every system, clean and under interference."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from timbrel.audio.finding import find_audio
from timbrel.corpus.manifest import data_hash
from timbrel.project.datasets import extract_dataset, extractor_for
from timbrel.project.layout import Project
from timbrel.report.speaker_figures import draw_accuracy, draw_interference
from timbrel.report.tables import write_table
from timbrel.studies import speaker_tables as tables
from timbrel.studies.corpus import usable_corpus
from timbrel.studies.speaker_interference import babble, interfered, recorded
from timbrel.support.errors import SettingsError
from timbrel.support.files import hash_bytes, hash_file, hash_json
from timbrel.support.fingerprint import fingerprint
from timbrel.support.progress import note
from timbrel.support.records import RunRecord, measured
from timbrel.tasks.dataset import Dataset
from timbrel.tasks.speaker.evaluation import columns_of, emotion_metrics, ranking_metrics, variants
from timbrel.tasks.speaker.settings import DEFAULT_SYSTEM, SpeakerSettings, System
from timbrel.tasks.speaker.systems import fit_identifier
from timbrel.tasks.speaker.training_set import TrainingSet, utterances
from timbrel.tracking.lineage import lineage_tags
from timbrel.tracking.store import Store

TASK = "speaker"
CASCADES = ["gmm-dnn", "gmm-cnn"]


def conduct(project: Project, systems: Sequence[System], interference: Path | None) -> Path:
    """Fit each system on train and dev, score the test split, and return the folder of tables and figures."""
    settings, seed = project.task(TASK).start(), project.params.seed
    noise_files = _noise_files(project, settings, interference)
    prepared, root = usable_corpus(project, TASK), project.corpus(TASK)
    clips, chosen = prepared.clips, {system: settings.changed({"system": system}) for system in systems}
    views = list(dict.fromkeys(view for each in chosen.values() for view in each.views()))
    training_views = [view for each in chosen.values() for view in each.training_views()]
    development = extract_dataset(project, TASK, clips[clips["split"] != "test"], training_views)
    test = extract_dataset(project, TASK, clips[clips["split"] == "test"], views)
    noise = recorded(noise_files) if noise_files else babble(test.clips, root, seed)
    tests = {"test": test, "test_distorted": interfered(test.clips, root, noise, views, seed)}

    tags = lineage_tags(project, TASK, data_hash(clips), prepared.info.synthetic)
    tags |= {"kind": "study", "interference": interference.resolve().name if interference else "babble"}
    features = [extractor_for(project, TASK).version(view) for view in training_views]
    code = fingerprint(__name__)
    key = hash_json(
        [tags["data_hash"], hash_bytes(noise.data), features, code, settings.flat(), systems, seed]
    )
    parent = RunRecord(
        key, f"{project.experiment(TASK)}-study", f"study {project.corpus_name(TASK)}", tags=tags
    )

    # The paper's systems read the same view, and share their tags through one training set.
    training_sets = {each.views()[0]: TrainingSet.of(development, each, seed) for each in chosen.values()}

    answers = {condition: test.clips[tables.LABELS].copy() for condition in tests}
    store, folder = Store(project), project.reports / "studies" / TASK / project.corpus_name(TASK)
    with store.following(parent) as send, measured(parent):
        for system, own in chosen.items():
            run = RunRecord(f"{key}-{system}", parent.experiment, system, key, own.flat(), tags=dict(tags))
            with measured(run):
                _run_system(training_sets[own.views()[0]], own, tests, run, answers)
            note(f"{system}: {run.metrics['test_accuracy']:.1%} of the clean test clips")
            send(run)
        _write(folder, tags, prepared.info.synthetic, *answers.values())
    store.put(store.run_id(key), folder)
    return folder


def _noise_files(project: Project, settings: SpeakerSettings, interference: Path | None) -> list[Path]:
    if interference is None:
        return []
    if not (files := find_audio([interference])):
        raise SettingsError(
            f"There are no recordings in {interference}. Name a folder of noise, or none to use babble."
        )
    trained_on = {
        hash_file(file) for file in find_audio(project.root / name for name in settings.folders().named())
    }
    if shared := [file for file in files if hash_file(file) in trained_on]:
        raise SettingsError(
            f"{shared[0]} is also used to augment the training clips, as in noise.folder. "
            "Test with recordings that training does not use."
        )
    return files


def _run_system(
    training_set: TrainingSet,
    settings: SpeakerSettings,
    tests: Mapping[str, Dataset],
    run: RunRecord,
    answers: Mapping[str, pd.DataFrame],
) -> None:
    """Adds the system's metrics to `run`, and its column to each table of `answers`."""
    identifier = fit_identifier(
        training_set, settings, lambda epoch, loss, _: run.observe(epoch, {"train_loss": loss})
    )
    for condition, test in tests.items():
        frames, speakers = utterances(test, settings.views()), columns_of(training_set.roster, test.clips)
        for name, variant in variants(settings.system, identifier).items():
            scores = variant.scores(frames)
            answers[condition][name] = np.array(training_set.roster)[scores.argmax(1)]
            if variant is identifier:
                metrics = ranking_metrics(speakers, scores) | emotion_metrics(
                    test.clips, scores.argmax(1) == speakers
                )
                run.metrics |= {f"{condition}_{metric}": value for metric, value in metrics.items()}


def _write(
    folder: Path, tags: Mapping[str, str], synthetic: bool, clean: pd.DataFrame, distorted: pd.DataFrame
) -> None:
    found = {
        "accuracy": tables.accuracy(clean),
        "significance": tables.significance(clean, [*CASCADES, DEFAULT_SYSTEM]),
        "interference": tables.interference(clean, distorted),
        "mask": tables.mask(clean, "gmm", CASCADES),
    }
    for name, table in found.items():
        write_table(table.assign(corpus=tags["corpus"]) if synthetic else table, folder / name)
    draw_accuracy(found["accuracy"], f"Accuracy by emotion: {tags['corpus']}", folder / "accuracy")
    overall = found["interference"][found["interference"]["emotion"] == tables.ALL]
    draw_interference(
        overall, f"Interference at 2:1 ({tags['interference']}): {tags['corpus']}", folder / "interference"
    )
