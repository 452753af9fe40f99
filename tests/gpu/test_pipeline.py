import pytest
from workspace import Workspace

from timbrel.support.device import device, device_name


def test_a_project_trains_as_well_and_its_runs_name_the_device(on_both, tmp_path_factory):
    def scores():
        workspace = Workspace.create(tmp_path_factory.mktemp(device().type))
        workspace.run_stages()
        assert {run.data.tags["device"] for run in workspace.runs("speaker")} == {device_name()}
        return workspace.metrics("attributes")["test_ccc_mean"], workspace.metrics("speaker")["test_accuracy"]

    here, there = on_both(scores)
    assert there == pytest.approx(here, abs=0.1)
