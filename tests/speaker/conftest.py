import pytest

from timbrel.corpus.demo import generate
from timbrel.corpus.prepare import prepare
from timbrel.corpus.settings import DataSettings
from timbrel.features.extraction import Extractor
from timbrel.features.view import View
from timbrel.tasks.catalogue import get_task
from timbrel.tasks.dataset import Dataset
from timbrel.tasks.speaker.model import SpeakerModel
from timbrel.tasks.speaker.settings import SpeakerSettings


def splits(corpus, scratch):
    clips = prepare(
        corpus, get_task("speaker").requirements, DataSettings(), scratch / "split.csv", scratch, 0
    ).clips
    views = [*SpeakerSettings().training_views(), View("mfcc"), View("mfcc40")]
    everything = Dataset(clips, Extractor(corpus, scratch).features(views, clips))
    return everything.where(clips["split"] != "test"), everything.where(clips["split"] == "test")


@pytest.fixture(scope="session")
def voices(tmp_path_factory):
    """Development and test clips of six generated speakers."""
    scratch = tmp_path_factory.mktemp("voices")
    generate(scratch / "corpus", speakers=6, sentences=4)
    return splits(scratch / "corpus", scratch)


@pytest.fixture(scope="session")
def small():
    return SpeakerSettings(mixtures=8, depth=2, width=32, paper={"mixtures": 4, "channels": 8, "epochs": 1})


@pytest.fixture(scope="session")
def emodb(corpora, tmp_path_factory):
    return splits(corpora / "emodb", tmp_path_factory.mktemp("emodb"))


@pytest.fixture(scope="session")
def emodb_model(emodb):
    return SpeakerModel.fit(emodb[0], SpeakerSettings(), 0)
