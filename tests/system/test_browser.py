import json
import re

import numpy as np
import pandas as pd
import pytest
import soundfile
from workspace import free_port

import timbrel
from timbrel.audio import decoding
from timbrel.audio.samples import SAMPLE_RATE

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)> $x$ & co"


def test_the_report_is_self_contained_and_shows_labels_as_text(workspace, page):
    manifest = workspace.root / "corpora/own/manifest.csv"
    rows = pd.read_csv(manifest).replace({"speaker": {"s01": MARKUP}, "emotion": {"sad": MARKUP}})
    rows.to_csv(manifest, index=False)
    workspace.repro()
    page.goto((workspace.root / "reports/index.html").as_uri())
    drawn = page.eval_on_selector_all("img", "images => images.map(image => [image.alt, image.naturalWidth])")
    assert all(width > 0 for _, width in drawn)
    assert {"Search history", "Learning curves", "Confusion matrix", "Accuracy by emotion"} <= dict(
        drawn
    ).keys()
    assert MARKUP in page.locator("body").text_content()
    assert page.blocked == []


@pytest.mark.parametrize("width", [390, 800, 1280])
def test_the_report_hides_nothing_and_plays_its_worst_clips(trained, page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((trained.root / "reports/index.html").as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    play = "async player => { player.muted = true; await player.play(); return player.duration; }"
    assert page.locator("audio").first.evaluate(play) > 0.5


def test_trials_compare_in_the_mlflow_ui(trained, page):
    trials = [run for run in trained.runs("attributes") if run.data.tags["kind"] == "trial"]
    url = f"http://127.0.0.1:{(port := free_port())}"
    runs, experiments = (
        json.dumps([run.info.run_id for run in trials]),
        json.dumps([trials[0].info.experiment_id]),
    )
    with trained.serving(f"{url}/health", "timbrel", "ui", "--port", port):
        page.goto(f"{url}/#/experiments/{trials[0].info.experiment_id}/runs?workflowType=machine_learning")
        page.get_by_text(re.compile(r"final .* own \(synthetic\)")).first.wait_for()
        page.goto(f"{url}/#/compare-runs?runs={runs}&experiments={experiments}")
        for text in ("Comparing 2 Runs", "trial-01 (synthetic)", "learning_rate", "dev_ccc_arousal"):
            page.get_by_text(text).first.wait_for(state="attached")
        assert page.locator(".js-plotly-plot").first.bounding_box()["width"] > 0
        (output, *_) = next(
            run for run in trained.runs("speaker") if run.outputs.model_outputs
        ).outputs.model_outputs
        experiment = trained.registry.client.get_logged_model(output.model_id).experiment_id
        page.goto(f"{url}/#/experiments/{experiment}/models/{output.model_id}")
        for text in ("timbrel-own-speaker", "test_accuracy", "false_accept_rate"):
            page.get_by_text(text).first.wait_for(state="attached")


@pytest.fixture(scope="module")
def server(trained):
    url = f"http://127.0.0.1:{(port := free_port())}"
    with trained.serving(f"{url}/health", "timbrel", "serve", "--port", port):
        yield url


@pytest.fixture
def conversation(trained, tmp_path):
    """Two speakers with a pause between them, in a file whose name is markup."""
    first, second = (
        decoding.load(trained.root / f"corpora/own/wav/{speaker}_t1_angry_1.wav")
        for speaker in ("s01", "s02")
    )
    path = tmp_path / f"{MARKUP}.wav"
    soundfile.write(path, np.concatenate([first, np.zeros(SAMPLE_RATE), second]), SAMPLE_RATE)
    return path


def predictions_on(page):
    page.locator("#result").wait_for()
    return dict(zip(*(page.locator(tag).all_text_contents() for tag in ("dt", "dd")), strict=True))


def test_the_servers_page_shows_a_chosen_clip_and_plays_its_turns(
    trained, server, page, conversation, monkeypatch
):
    monkeypatch.chdir(trained.root)
    models = timbrel.load()
    whole, turns = models.predict(conversation).iloc[0], models.predict(conversation, timeline=True)
    page.goto(server)
    page.set_input_files("#choose", conversation)
    shown = predictions_on(page)
    assert (shown["arousal"], shown["speaker"]) == (f"{whole['arousal']:.2f}", whole["speaker"])
    assert page.locator("#file").text_content() == conversation.name
    assert page.locator("#track button").all_text_contents() == list(turns["voice"]) and len(turns) == 2

    page.locator("#track button").nth(1).click()
    page.locator("tbody tr:nth-child(2).playing").wait_for()
    played_from = page.locator("#player").evaluate("player => player.played.start(0)")
    assert played_from == pytest.approx(turns["start"][1], abs=0.05)
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 390")
    assert page.blocked == []


def test_the_servers_page_takes_a_dropped_clip_and_shows_warnings_and_errors(server, page, tmp_path):
    def drop(data):
        script = """bytes => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([new Uint8Array(bytes)], "dropped.wav"));
            const event = new DragEvent("drop", {dataTransfer, bubbles: true});
            document.querySelector("#drop").dispatchEvent(event);
        }"""
        page.evaluate(script, list(data))

    soundfile.write(tmp_path / "silent.wav", np.zeros(8000), SAMPLE_RATE)
    page.goto(server)
    drop((tmp_path / "silent.wav").read_bytes())
    assert predictions_on(page) == {"speaker": "unknown"}
    assert page.locator("#warning").inner_text() == "It is silent."
    drop(b"not audio")
    page.get_by_role("alert").get_by_text("cannot be decoded").wait_for()
    assert page.locator("#result").is_hidden()


def test_the_servers_page_records_from_the_microphone(server, page, conversation, tmp_path):
    microphone = conversation.rename(tmp_path / "microphone.wav")
    page = page.reopened(
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={microphone}",
    )
    page.goto(server)
    page.get_by_role("button", name="Record", exact=True).click()
    page.get_by_text("Recording…").wait_for()
    page.wait_for_timeout(3000)
    page.get_by_role("button", name="Stop").click()
    assert 1 <= float(predictions_on(page)["arousal"]) <= 5
    page.get_by_role("button", name="Play").first.click()
    page.locator("tr.playing").wait_for()


def test_the_api_docs_work_without_the_internet(server, page, conversation):
    page.goto(f"{server}/docs")
    page.get_by_text("/predict").first.click()
    page.get_by_role("button", name="Try it out").click()
    page.locator("input[type=file]").first.set_input_files(conversation)
    page.get_by_role("button", name="Execute").click()
    page.locator(".live-responses-table").get_by_text("timbrel-own-arousal v1").wait_for()
    assert page.blocked == []
