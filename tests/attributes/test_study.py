from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from timbrel.corpus.demo import generate
from timbrel.project.layout import Project
from timbrel.studies.attributes import Study
from timbrel.studies.attributes_grid import DENSE_ELU, EXPERIMENTS, GRIDS, SHARES
from timbrel.studies.attributes_runs import Runner
from timbrel.studies.attributes_tables import compare
from timbrel.support.errors import CorpusError
from timbrel.tracking.store import Store

TINY = replace(GRIDS["reduced"], widths=(8,), depths=(2,), epochs=3)


@pytest.fixture
def project(tmp_path):
    generate(tmp_path / "demo", speakers=5, sentences=2, seconds=0.5)
    (tmp_path / "params.yaml").write_text("tasks: {attributes: {corpus: demo, features: [mfcc-stats]}}")
    return Project(tmp_path)


def test_the_full_grid_is_the_papers():
    grid = GRIDS["full"]
    assert grid.sizes(11_750) == [1000, 5500, 9000, 11_750]
    first = [grid.arm(arm, grid.sizes(11_750, SHARES), "is13") for arm in EXPERIMENTS[0].arms.values()]
    assert sum(3 * job.settings.seeds for arm in first for job in arm) == 576
    assert len(grid.stacks(11_750, "is13")) == 5 * 24 + 8
    assert GRIDS["reduced"].sizes(200_000)[-1] == 1000


def test_arms_are_compared_in_matched_pairs():
    elu = np.array([0.3, 0.5, 0.7, 0.9])
    relu = elu - [0.010, 0.012, 0.011, 0.013]
    shared = DENSE_ELU | {"attribute": "arousal", "width": 8, "clips": 9, "seed": 0, "depth": [2, 6, 12, 20]}
    arms = [
        pd.DataFrame(shared | {"activation": name, "ccc": x}) for name, x in (("elu", elu), ("relu", relu))
    ]
    table = compare(pd.concat([arms[0], arms[1][::-1]]), EXPERIMENTS[1]).set_index("level")
    assert table.loc["all", "p"] == pytest.approx(stats.ttest_rel(elu, relu).pvalue)
    assert table.loc["all", "difference"] == pytest.approx(0.0115)
    assert table.loc["all", "significant"]
    assert not table.loc["2", "significant"]


def test_a_killed_study_resumes_and_every_network_is_one_run(project, monkeypatch):
    run, trained = Runner.run, []

    def killed_once(runner, job):
        trained.append(job)
        if len(trained) == 4:
            raise KeyboardInterrupt
        return run(runner, job)

    monkeypatch.setattr(Runner, "run", killed_once)
    with pytest.raises(KeyboardInterrupt):
        Study(project, TINY).conduct()
    study = Study(project, TINY)
    stacks = len(study.jobs) - len(TINY.sizes(len(study.runner.development.clips)))
    assert study.estimate().startswith(f"{stacks - 3} stacks")
    folder = study.conduct()
    assert len(trained) == len(study.jobs) + 1

    for name in ("1-batch-norm", "2-activation", "3-residual", "4-training-size", "5-augmentation"):
        assert {path.suffix for path in folder.glob(f"{name}.*")} == {".csv", ".md", ".tex", ".png", ".pdf"}
        assert "synthetic" in (folder / f"{name}.md").read_text()
    assert set(pd.read_csv(folder / "4-training-size.csv")["system"]) == {"2 layers", "SVR"}
    store = Store(project)
    runs = store.client.search_runs([store.experiment_id(study.run.experiment)])
    assert {run.info.status for run in runs} == {"FINISHED"}
    logged = [run.data.metrics["test_ccc"] for run in runs if run.data.tags.get("system") == "network"]
    assert len(logged) == 3 * stacks
    assert sorted(logged) == pytest.approx(sorted(pd.read_csv(folder / "networks.csv")["ccc"]), abs=1e-6)


def test_a_corpus_without_ratings_is_refused(project):
    manifest = project.root / "demo" / "manifest.csv"
    pd.read_csv(manifest)[["file", "speaker"]].to_csv(manifest, index=False)
    with pytest.raises(CorpusError, match="cannot use this corpus"):
        Study(project, TINY)
