import json
from urllib.parse import unquote

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from mlflow.models import Model
from typer.testing import CliRunner

from timbrel.cli.main import app
from timbrel.corpus.demo import generate
from timbrel.report.readable import readable
from timbrel.support.services import ui_address


def page_of(workspace):
    return BeautifulSoup((workspace.root / "reports/index.html").read_text("utf-8"), "html.parser")


def card_of(workspace, target):
    (card,) = (each for each in page_of(workspace).select(".model") if target in each.h4.text)
    return card.get_text(" ", strip=True)


def command(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def test_the_top_gives_each_models_scores_front_end_baseline_and_verdict(trained):
    metrics, card = trained.metrics("attributes"), card_of(trained, "valence")
    assert f"As recorded CCC {metrics['test_ccc_valence']:.3f}" in card
    assert f"Under conditions {metrics['test_ccc_valence_under_conditions']:.3f}" in card
    assert all(words in card for words in ("Front end acoustic", "Best baseline", "Promoted to champion"))
    page = page_of(trained)
    assert f"/runs/{trained.registry.resolve('valence').run_id}?" in page.select_one(".origin a")["href"]
    for style in page.select("style"):
        style.decompose()
    assert "test_" not in page.text and "The corpus is clean" in page.text


def test_errors_by_emotion_and_the_worst_clips_follow_from_the_predictions(trained):
    rows = pd.read_csv(trained.project.outputs("attributes").predictions)
    errors = pd.read_csv(trained.root / "reports/attributes/tables/errors.csv").set_index(["model", "slice"])
    missed = rows["valence"] - rows["true_valence"]
    expected = missed[rows["true_emotion"] == "happy"].pow(2).mean() ** 0.5
    assert errors.loc[("valence", "emotion: happy"), "rmse"] == pytest.approx(expected, abs=1e-4)
    worst = page_of(trained).find("summary", string="Valence").parent.audio["src"]
    played = (trained.root / "reports" / unquote(worst)).resolve()
    assert played == trained.root / "corpora/own" / rows["file"][missed.abs().idxmax()]


def test_a_column_has_one_format_and_an_interval_one_column():
    table = pd.DataFrame(
        {"ccc": [1.0, 0.004], "low": [0.5, 0], "high": [1.0, 0.25], "learning_rate": [0.03, 0.00125]}
    )
    assert readable(table.assign(clips=[12.0, None]), ["learning_rate"]).to_dict("list") == {
        "CCC": ["1.000", "0.004"],
        "95% interval": ["0.500 to 1.000", "0.000 to 0.250"],
        "Learning rate": ["0.03000", "0.00125"],
        "Clips": ["12", ""],
    }


def test_the_link_to_a_teams_server_holds_no_login(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "https://ada:se@cret@mlflow.example:8443/team/")
    assert ui_address() == "https://mlflow.example:8443/team"


def test_mlflow_links_a_model_to_its_version_run_metrics_and_outputs(trained):
    registry, version = trained.registry, trained.registry.resolve("speaker")
    (output,) = registry.client.get_run(version.run_id).outputs.model_outputs
    model = registry.client.get_logged_model(output.model_id)
    assert json.loads(model.tags["mlflow.modelVersions"]) == [{"name": version.name, "version": 1}]
    assert {each.key: each.value for each in model.metrics}["test_accuracy"] == trained.metrics("speaker")[
        "test_accuracy"
    ]
    assert model.params["system"] == "adapted-cascade"
    outputs = Model.load(registry.folder(version)).signature.outputs.input_names()
    assert outputs == ["speaker", "nearest_speaker", "speaker_score", "warning", "error"]
    logged = {each.path for each in registry.client.list_artifacts(version.run_id, "results")}
    assert {"results/predictions.csv", "results/errors.csv"} <= logged
    (search,) = (run for run in trained.runs("speaker") if run.data.tags["kind"] == "search")
    assert search.data.tags["best_trial_speaker"] in ("trial-00", "trial-01")


def test_the_report_and_the_cards_follow_enrolments_and_moves_by_hand(workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(workspace.root)
    images = [image["src"] for image in page_of(workspace).select("img")]
    generate(tmp_path / "other", 5, speakers=1, sentences=2)
    command("enroll", "Zoe", tmp_path / "other/wav")
    assert "Is the champion as v2" in card_of(workspace, "speaker")
    assert [image["src"] for image in page_of(workspace).select("img")] == images
    first, second = workspace.registry.versions("timbrel-own-speaker")
    assert all(first.tags[tag] == second.tags[tag] for tag in ("score", "gate.reason"))
    card = (workspace.registry.folder(second) / "MODEL_CARD.md").read_text()
    assert "measured on v1" in card and f"As recorded: {first.tags['score']}" in card

    workspace.set(
        {"tasks.attributes.model.epochs": 1, "tasks.attributes.search.trials": 0, "tasks.speaker": ...}
    )
    workspace.run_stages()
    assert "Refused; v1 stays" in card_of(workspace, "valence")
    command("models", "promote", "valence", 2)
    assert "Is the champion. It was promoted by hand." in card_of(workspace, "valence")
    command("models", "rollback", "valence")
    assert "Was the champion earlier; v1 stays" in card_of(workspace, "valence")


def test_a_command_leaves_the_report_alone_while_the_pipeline_is_half_run(small):
    page = (small.root / "reports/index.html").read_text()
    small.save(small.rows().query("emotion != 'sad'"))
    small.run_stages("prepare")
    small.timbrel("enroll", "Ada", *small.voice(7))
    assert (small.root / "reports/index.html").read_text() == page
