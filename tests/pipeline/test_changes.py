"""The gate, the lineage and the runs, as a project's labels and settings change."""

import re

import numpy as np
import pytest
import torch
from pipeline.small import DENSE, NAMES

from timbrel.pipeline import train
from timbrel.support.errors import TrainingError
from timbrel.tasks.speaker.task import SPEAKER


def test_a_podcasts_host_does_not_keep_a_model_from_the_title(small):
    rows = small.rows()
    guests = rows["speaker"].isin(["Bea", "Cleo", "Dan", "Eve"]) & rows["emotion"].eq("neutral")
    small.save(rows[guests | rows["speaker"].eq("Adam")])
    small.set({"project": "podcast"})
    small.run_stages()
    assert small.verdict()[0] and "against 0.500 for a trivial predictor" in small.verdict()[1]


def test_corrected_names_replace_the_champion_and_spoiled_ones_do_not(small):
    rows = small.rows()
    small.rename({"Adam": "Bea", "Bea": "Adam"})
    small.run_stages()
    assert small.verdict()[0]
    small.save(rows)
    small.run_stages()
    assert small.champions() == {"speaker": 1}
    small.timbrel("models", "rollback", "speaker")
    small.run_stages()
    assert small.champions() == {"speaker": 2}
    small.timbrel("models", "promote", "speaker", 1)

    # Spoiled in training alone, and then throughout.
    tested = rows["file"].isin(small.clips("speaker", "test")["file"])
    for spoiled in (~tested & (rows.index % 4 == 0), rows.index >= 0):
        shuffled = np.random.default_rng(0).permutation(rows["speaker"])
        small.save(rows.assign(speaker=rows["speaker"].mask(spoiled, shuffled)))
        small.run_stages()
        assert not small.verdict()[0], small.verdict()


def test_a_few_corrected_training_labels_need_no_sure_gain(small):
    rows = small.rows()
    trains = rows["file"].isin(small.clips("speaker", "development")["file"])
    wrong = rows.index[trains & rows["speaker"].eq("Adam")][:2]
    small.save(rows.assign(speaker=rows["speaker"].mask(rows.index.isin(wrong), "Bea")))
    small.set({"project": "mislabelled"})
    small.run_stages()
    small.save(rows)
    small.run_stages()
    assert small.verdict()[0] and "the champion was trained on 2 labels" in small.verdict()[1]


def test_swapped_headers_are_no_other_scale_and_a_real_one_is(rated):
    rated.set({"tasks.speaker": ...})
    rows = rated.rows()
    rated.save(rows.assign(arousal=rows["valence"] / 2 + 2, valence=rows["arousal"]))
    rated.set({"project": "swapped"})
    rated.run_stages()
    rated.save(rows.assign(valence=rows["valence"] / 2 + 2))
    rated.run_stages()
    assert rated.verdict("arousal")[0] and rated.verdict("valence")[0]

    shuffled = np.random.default_rng(0).permutation(rows["valence"] / 2 + 2)
    rated.save(rows.assign(arousal=1.5 * rows["arousal"] - 0.5, valence=shuffled))
    rated.run_stages()
    assert not rated.verdict("arousal")[0] and "different rating scales" in rated.verdict("arousal")[1]
    assert not rated.verdict("valence")[0]


def test_pseudonyms_and_new_paths_leave_the_gate_its_test_clips(rated):
    tested = {task: set(rated.clips(task, "test")["sound"]) for task in rated.project.tasks}
    rows = rated.rows()
    (rated.corpus / "wav").rename(rated.corpus / "audio")
    rated.save(rows.assign(file=rows["file"].str.replace("wav/", "audio/"), sentence="x" + rows["sentence"]))
    rated.rename({name: f"p{9 - number}" for number, name in enumerate(NAMES.values())})
    rated.set({"seed": 1})
    rated.run_stages()
    assert {task: set(rated.clips(task, "test")["sound"]) for task in tested} == tested
    assert rated.verdict()[0] and "p9" in rated.roster()
    assert '"left_out":0' in rated.latest("arousal").tags["gate.figures"]

    rated.set({"tasks.attributes": ..., "tasks.speaker.model.mixtures": 1})
    rows = rated.rows()
    noisy = rows["speaker"].mask(
        ~rows["file"].isin(rated.clips("speaker", "test")["file"]) & (rows.index % 4 > 1)
    )
    rated.save(rows.assign(speaker="again " + noisy.fillna(rows["speaker"].shift(20)).fillna("p4")))
    rated.run_stages()
    assert not rated.verdict()[0], rated.verdict()


def test_the_summary_says_when_a_baseline_beats_the_champion(rated, capsys):
    rated.set({"tasks.speaker": ..., "tasks.attributes.model.learning_rate": 1e-9})
    rated.run_stages()
    rated.timbrel("models", "promote", "arousal", 2)
    capsys.readouterr()
    rated.run_stages()
    for text in (capsys.readouterr().out, (rated.root / "reports/summary.md").read_text()):
        assert re.search(r"arousal: the baseline \S+ beats the champion", text)


def test_a_version_from_uncommitted_settings_says_so_and_can_be_rebuilt(small, tmp_path):
    assert small.latest().tags["dirty"] == "true"  # the template's settings were not yet committed
    small.set({"tasks.speaker.model.relevance": 6})
    small.commit()
    small.run_stages()
    assert small.latest().tags["dirty"] == "false"

    small.set({"tasks.speaker.model.relevance": 7})
    (small.root / "dvc.lock").write_text("schema: '2.0'\nstages: {}\n")
    small.run_stages()
    version, commit = small.latest(), small.git("rev-parse", "--short=8", "HEAD").strip()
    assert f"{commit}+dirty" in small.timbrel("models").splitlines()[-1]
    assert small.registry.client.get_run(version.run_id).data.tags["uncommitted"] == "params.yaml"

    small.set({"tasks.speaker.gate": {"margin": 0.1}, "seed": 0})
    small.run_stages()
    sources = small.registry.store.fetch(version.run_id, "sources", tmp_path)
    assert (sources / "dvc.lock").is_file() and "margin" not in (sources / "params.yaml").read_text()
    small.git("checkout", ".")
    small.run("cp", "-r", f"{sources}/.", ".")
    small.run_stages("train")
    assert version.hash in (small.project.outputs("speaker").models / "speaker/bundle.json").read_text()


def test_very_long_labels_are_published(small):
    small.set({"tasks.emotion": DENSE | {"scoring": {"conditions": [], "by": ["speaker"]}}})
    long = {"angry": "cross " * 50 + "a", "sad": "cross " * 50 + "b"}
    small.save(small.rows().replace({"emotion": long, "speaker": {"Adam": "Adam" * 80}}))
    small.run_stages()
    (final,) = (run for run in small.runs("speaker") if run.info.run_id == small.latest().run_id)
    assert sum("cross" in key for key in final.data.metrics) == 2
    assert set(long.values()) < set(small.champion("emotion").model.classes)


def test_a_network_too_large_for_memory_ends_in_advice(small, monkeypatch):
    monkeypatch.setattr(SPEAKER, "train", lambda *_: torch.empty(2**60, dtype=torch.int8))
    with pytest.raises(TrainingError, match=r"does not fit in memory.*tasks.speaker.model"):
        train.run(small.project, "speaker")
