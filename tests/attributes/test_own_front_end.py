"""`features: [module:Class]`."""

import re
import sys

import numpy as np
import pytest
from workspace import CHECKOUT

from timbrel.features import own_code
from timbrel.features.catalogue import front_end
from timbrel.features.extraction import Extractor
from timbrel.features.view import View
from timbrel.project.params import read_params
from timbrel.support.errors import SettingsError

NAME = "my_features:BandEnergies"
EXAMPLE = re.search(
    r"```python\n(# my_features.py.*?)```", (CHECKOUT / "docs/attributes.md").read_text(), re.S
)[1]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(own_code, "_listed", {})
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_features.py").write_text(EXAMPLE)
    (tmp_path / "params.yaml").write_text(f"tasks: {{emotion: {{corpus: demo, features: ['{NAME}']}}}}")
    yield tmp_path
    front_end.cache_clear()
    sys.modules.pop("my_features", None)


def test_the_manuals_example_runs_once_params_names_it(project):
    read_params(project / "params.yaml")
    assert front_end(NAME)(np.random.default_rng(0).normal(size=8000)).shape == (1, 32)


def test_code_that_only_a_model_names_is_not_imported_until_allowed(project, monkeypatch):
    with pytest.raises(SettingsError, match=f"TIMBREL_ALLOW_CODE={NAME}"):
        front_end(NAME)
    assert "my_features" not in sys.modules
    monkeypatch.setenv("TIMBREL_ALLOW_CODE", NAME)
    front_end(NAME)
    with pytest.raises(SettingsError, match="TIMBREL_ALLOW_CODE"):
        front_end("my_features:np")


def test_its_code_and_the_modules_beside_it_that_it_imports_are_in_the_cache_key(project):
    (project / "my_features.py").write_text(EXAMPLE + "def unused():\n    import my_helpers\n")
    read_params(project / "params.yaml")

    def version(file, text):
        (project / file).write_text(text)
        front_end.cache_clear()
        return Extractor(project, project).version(View(NAME))

    first = version("my_helpers.py", "BANDS = 1")
    assert version("unrelated.py", "") == first
    assert len({first, version("my_helpers.py", "BANDS = 2"), version("my_features.py", EXAMPLE)}) == 3


@pytest.mark.parametrize("returned", ["samples[::100]", "[[1, 2], [3, 4]]", "[float('nan')]", "1 / 0"])
def test_a_wrong_output_names_the_front_end(project, returned):
    (project / "my_features.py").write_text(
        f"class BandEnergies:\n  def __call__(self, samples): return {returned}"
    )
    read_params(project / "params.yaml")
    with pytest.raises(SettingsError, match=NAME):
        for length in (800, 1600):
            front_end(NAME)(np.ones(length))
