import pytest
from pipeline.small import DENSE, Small


@pytest.fixture(scope="session")
def small_template(tmp_path_factory):
    small = Small.create(tmp_path_factory.mktemp("small") / "project")
    small.run_stages()
    small.commit()
    return small


@pytest.fixture
def small(small_template, tmp_path):
    return small_template.copy(tmp_path / "project")


@pytest.fixture(scope="session")
def rated_template(small_template, tmp_path_factory):
    """With the attributes task too."""
    rated = small_template.copy(tmp_path_factory.mktemp("rated") / "project")
    rated.set({"tasks.attributes": DENSE})
    rated.run_stages()
    rated.commit()
    return rated


@pytest.fixture
def rated(rated_template, tmp_path):
    return rated_template.copy(tmp_path / "project")
