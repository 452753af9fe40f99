"""Several corpora through the real stages, and their champions on other corpora."""

import json
import shutil
from dataclasses import replace

import pandas as pd
import pytest
from typer.testing import CliRunner
from workspace import Workspace

from timbrel.cli.main import app
from timbrel.corpus.demo import generate
from timbrel.support.errors import TimbrelError
from timbrel.tasks.bundle import Bundle

SMALL = {"search": {"trials": 0}, "model": {"epochs": 15, "seeds": 1, "copies": 0, "width": 64}}
SMALL |= {"features": ["acoustic"], "scoring": {"conditions": [], "by": ["language"]}}


def corpus(folder, seed, speakers, edit=lambda rows: rows):
    generate(folder, seed, speakers=speakers, sentences=2)
    (folder / "SYNTHETIC.txt").unlink()
    rows = pd.read_csv(folder / "manifest.csv")
    rows = rows.assign(language=rows["sentence"].map({"t1": "Danish", "t2": "=English"}))
    edit(rows).to_csv(folder / "manifest.csv", index=False)


def categories_only(rows):
    return rows.drop(columns=["arousal", "valence", "dominance"])


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    workspace = Workspace.create(tmp_path_factory.mktemp("several"), quick=False)
    folder = workspace.root / "corpora"
    corpus(folder / "one", 1, 6)
    corpus(folder / "two", 2, 4, categories_only)
    corpus(
        folder / "new",
        3,
        5,
        lambda rows: rows.assign(arousal=(rows["arousal"] - 1) * 25).drop(columns="valence"),
    )
    section = SMALL | {"corpus": "corpora/one", "more_corpora": ["corpora/two"], "data": {"scale": [1, 5]}}
    workspace.set({"tasks": {"attributes": section, "emotion": section | {"gate": {"by": ["language"]}}}})
    workspace.run_stages()
    return workspace


@pytest.fixture
def home(built, monkeypatch):
    monkeypatch.chdir(built.root)
    return built


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def evaluated(tmp_path, *arguments):
    run("evaluate", *arguments, "--output", tmp_path / "scores.json")
    result = json.loads((tmp_path / "scores.json").read_text())
    return pd.DataFrame(result["scores"]).set_index(["model", "measure", "slice"]).sort_index(), result


def test_scores_are_given_for_each_corpus_and_slice_and_columns_reach_the_predictions(home):
    outputs = home.project.outputs("emotion")
    table = pd.read_csv(outputs.tables / "by_slice.csv").set_index("slice")
    assert list(table.index) == [
        "all",
        "corpus: one",
        "corpus: two",
        "language: =English",
        "language: Danish",
    ]
    assert (table["low"] <= table["value"]).all() and (table["value"] <= table["high"]).all()
    rows = pd.read_csv(outputs.predictions)
    own = rows[rows["corpus"] == "two"]
    recall = (own["emotion"] == own["true_emotion"]).groupby(own["true_emotion"]).mean().mean()
    assert home.metrics("emotion")["test_uar_corpus_two"] == pytest.approx(recall, abs=1e-5)
    assert set(rows["language"]) == {"Danish", "'=English"}
    assert sorted(path.name for path in home.root.glob("splits/emotion/*.csv")) == ["one.csv", "two.csv"]


def test_a_corpus_of_categories_teaches_the_attributes_and_is_not_tested_on(home):
    outputs = home.project.outputs("attributes")
    assert pd.read_parquet(outputs.development)["corpus"].eq("two").sum() == 32
    assert set(pd.read_parquet(outputs.test)["corpus"]) == {"one"}


def test_a_change_in_a_further_corpus_reruns_its_preparation(home, tmp_path):
    copy = home.copy(tmp_path / "copy")

    def fingerprint():
        copy.run_stages(until="fingerprints")
        return (copy.project.outputs("emotion").fingerprints / "prepare.json").read_text()

    before = fingerprint()
    assert fingerprint() == before
    corpus(copy.root / "corpora/two", 2, 5, categories_only)
    assert fingerprint() != before


def test_speakers_of_the_same_id_in_another_corpus_are_new_and_scales_are_mapped(home, tmp_path):
    scores, result = evaluated(tmp_path, "corpora/new", "--scale", 0, 100, "--by", "language")
    assert set(result["clips_left_out"].values()) == {0}
    assert scores.loc[("timbrel-one-arousal v1", "CCC", "all"), "value"] > 0.6
    assert scores.loc[("timbrel-one-emotion v1", "UAR", "language: Danish"), "clips"] == 20
    assert scores.loc[("timbrel-one-valence v1", "AUC, happy against angry and sad", "all"), "value"] > 0.8
    assert scores[["low", "high"]].notna().all(axis=None)
    (logged, *_) = home.runs("evaluations")
    assert logged.data.metrics["timbrel-one-emotion_v1_UAR"] == pytest.approx(
        scores.loc[("timbrel-one-emotion v1", "UAR", "all"), "value"]
    )


def test_without_a_scale_only_the_correlation_is_given(home, tmp_path):
    scores, result = evaluated(tmp_path, "corpora/new", "--model", "arousal")
    assert list(scores.index.get_level_values("measure")) == ["Pearson's r"]
    assert "--scale" in result["notes"]["timbrel-one-arousal v1"][0]


def test_what_a_model_has_heard_is_left_out_wherever_the_corpus_lies(home, tmp_path):
    moved = shutil.copytree(home.root / "corpora/two", tmp_path / "moved")
    tested = pd.read_parquet(home.project.outputs("emotion").test)["corpus"].eq("two").sum()
    for folder in ("corpora/two", moved):
        scores, result = evaluated(tmp_path, folder, "--task", "emotion")
        assert set(scores["clips"]) == {tested} and list(result["clips_left_out"].values()) == [32 - tested]
    with pytest.raises(TimbrelError, match="No model could be scored"):
        run("evaluate", moved, "--model", "arousal")


def test_a_single_clip_is_refused_with_the_reason(home):
    one = [f"--where={each}" for each in ("speaker=s01", "emotion=sad", "sentence=t1")]
    result = CliRunner().invoke(app, ["evaluate", "corpora/new", "--task", "emotion", *one])
    assert isinstance(result.exception, TimbrelError) and "at least 2 clips" in result.stdout


def test_two_synthetic_models_in_folders_of_one_name_are_both_scored(home, tmp_path):
    bundle = Bundle.load(home.project.outputs("emotion").models / "emotion")
    synthetic = replace(bundle, about=replace(bundle.about, synthetic=True))
    for parent in "ab":
        synthetic.save(tmp_path / parent / "m")
    scores, _ = evaluated(tmp_path, "corpora/new", "--model", tmp_path / "a/m", "--model", tmp_path / "b/m")
    assert {"m (synthetic)", f"{tmp_path / 'b/m'} (synthetic)"} <= set(scores.index.get_level_values("model"))


def test_classes_are_shared_merged_or_refused(home, tmp_path):
    names = {"angry": "cross", "happy": "glad", "neutral": "flat"}
    corpus(tmp_path / "other", 3, 3, lambda rows: rows.replace({"emotion": names}))
    with pytest.raises(TimbrelError):
        run("evaluate", tmp_path / "other", "--task", "emotion")
    scores, result = evaluated(tmp_path, tmp_path / "other", "--task", "emotion", "--merge", "cross=angry")
    assert set(scores["clips"]) == {12}
    assert "among the 2 shared classes" in " ".join(*result["notes"].values())


def test_two_models_get_a_paired_difference_in_every_format(home, tmp_path):
    files = [tmp_path / f"scores.{suffix}" for suffix in ("csv", "md", "tex")]
    models = "--model", "emotion", "--model", home.project.outputs("emotion").models / "emotion"
    written = [word for file in files for word in ("--output", file)]
    scores, _ = evaluated(tmp_path, "corpora/new", *models, "--where", "language=danish", *written)
    same = scores.loc[("timbrel-one-emotion v1 minus emotion", "UAR", "all")]
    assert list(same) == [0, 0, 0, 20]
    assert all("minus" in file.read_text() for file in files)


def test_the_studies_score_only_unseen_speakers(home):
    assert "UAR of emotion" in run("study", "corpora")
    cells = pd.read_csv(home.root / "reports/studies/corpora/emotion/scores.csv")
    assert cells.set_index(["trained on", "tested on"])["clips"].to_dict() == {
        ("one", "one"): 16,
        ("one", "two"): 32,
        ("two", "one"): 48,
        ("two", "two"): 8,
    }
    assert (home.root / "reports/studies/corpora/emotion/emotion.png").exists()
    run("study", "folds", "--task", "attributes", "--fold", "s01,s02", "--fold", "s03")
    rows = pd.read_csv(home.root / "reports/studies/folds/attributes-one/predictions.csv")
    assert rows.groupby("true_speaker")["fold"].max().to_dict() == {"s01": 1, "s02": 1, "s03": 2}


def test_leaving_out_a_class_replaces_a_champion_that_still_gives_it(home, tmp_path):
    copy = home.copy(tmp_path / "copy")
    copy.set({"tasks.attributes": ..., "tasks.emotion.data": {"emotions": ["angry", "happy", "sad"]}})
    copy.run_stages()
    champion = copy.registry.resolve("emotion")
    assert copy.registry.bundle(champion).model.classes == ["angry", "happy", "sad"]
    assert {"corpus: one", "language: Danish"} <= set(json.loads(champion.tags["gate.figures"])["emotions"])


def test_cross_validation_also_scores_under_each_condition(home, tmp_path, monkeypatch):
    copy = home.copy(tmp_path / "copy")
    copy.set({"tasks.emotion.scoring": {"conditions": ["gain", "noise"], "most_clips": 12}})
    monkeypatch.chdir(copy.root)
    run("study", "folds", "--task", "emotion", "--folds", "2", "--trials", "0")
    scores = pd.read_csv(next(copy.root.glob("reports/studies/folds/emotion-*/scores.csv"))).set_index(
        "slice"
    )
    assert scores["clips"][["under gain", "under noise"]].tolist() == [12, 12]
    assert scores["clips"].iloc[0] > 12 and scores.loc["under gain", "value"] > 0.4
