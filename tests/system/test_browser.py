import json

import pandas as pd
import pytest
from workspace import free_port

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


def test_trials_compare_in_the_mlflow_ui(trained, page):
    trials = [run for run in trained.runs("attributes") if run.data.tags["kind"] == "trial"]
    url = f"http://127.0.0.1:{(port := free_port())}"
    runs, experiments = (
        json.dumps([run.info.run_id for run in trials]),
        json.dumps([trials[0].info.experiment_id]),
    )
    with trained.serving(f"{url}/health", "timbrel", "ui", "--port", port):
        page.goto(f"{url}/#/experiments/{trials[0].info.experiment_id}/runs?workflowType=machine_learning")
        page.get_by_text("final own (synthetic)").first.wait_for()
        page.goto(f"{url}/#/compare-runs?runs={runs}&experiments={experiments}")
        for text in ("Comparing 2 Runs", "trial-01 (synthetic)", "learning_rate", "dev_ccc_arousal"):
            page.get_by_text(text).first.wait_for(state="attached")
        assert page.locator(".js-plotly-plot").first.bounding_box()["width"] > 0
