import shutil

import pytest
from workspace import CHECKOUT

from timbrel.features.extraction import Extractor
from timbrel.features.view import View
from timbrel.pipeline import fingerprints
from timbrel.support import fingerprint as module
from timbrel.support.files import write_json


def forget_sources():
    module.fingerprint.cache_clear()
    module._read.cache_clear()


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A copy of the package, from which fingerprints are taken."""
    shutil.copytree(CHECKOUT / "src", tmp_path / "src")
    monkeypatch.setattr(module, "SOURCE_ROOT", tmp_path / "src")
    yield tmp_path / "src/timbrel"
    forget_sources()


@pytest.fixture
def changed_stages(untrained, source):
    """Edits the source, and says which stages' fingerprints moved."""

    def snapshot():
        forget_sources()
        fingerprints.run(untrained.project)
        files = untrained.root.glob("outputs/fingerprints/*/*.json")
        return {(f"{path.stem}@{path.parent.name}", path.read_text()) for path in files}

    def edit(file, addition):
        before = snapshot()
        with (source / file).open("a") as text:
            text.write(addition)
        return {stage for stage, _ in snapshot() - before}

    return edit


def test_comments_and_the_report_retrain_nothing(changed_stages):
    assert changed_stages("report/page.py", "# a comment\nANSWER = 1\n") == set()
    assert changed_stages("models/gmm.py", '# a comment\n"""A docstring."""\n') == set()


def test_code_reruns_only_the_stages_that_import_it(changed_stages):
    assert changed_stages("models/gmm.py", "ANSWER = 1\n") == {
        "search@speaker",
        "train@speaker",
        "evaluate@speaker",
    }
    assert changed_stages("features/smile.py", "ANSWER = 1\n") == {"features@attributes"}
    assert changed_stages("corpus/table.py", "ANSWER = 1\n") == {
        "prepare@attributes",
        "prepare@emotion",
        "prepare@speaker",
    }


def test_audio_behind_a_link_or_outside_the_corpus_is_watched(untrained, tmp_path):
    linked, outside, corpus = tmp_path / "linked/1.wav", tmp_path / "2.wav", untrained.root / "corpus"
    for folder in (linked.parent, corpus):
        folder.mkdir()
    (corpus / "wav").symlink_to(linked.parent)
    untrained.set({"tasks.speaker.corpus": "corpus"})
    outputs, seen = untrained.project.outputs("speaker"), set()
    write_json(outputs.outside, [str(outside)])
    for path, content in [(linked, "a"), (outside, "a"), (linked, "bb"), (outside, "bb")]:
        path.write_text(content)
        fingerprints.run(untrained.project)
        seen.add((outputs.fingerprints / "prepare.json").read_text())
    assert len(seen) == 4


@pytest.mark.parametrize(
    ("file", "old", "new", "is_stale"),
    [
        ("features/computing.py", "SAMPLE_RATE * speed", "SAMPLE_RATE / speed", True),
        ("audio/samples.py", "samples[first:last]", "samples[first:]", True),
        ("audio/decoding.py", "BLOCK = 2**16", "BLOCK = 2**15", True),
        ("audio/speech.py", "LEVEL = 0.05", "LEVEL = 0.06", True),
        ("audio/decoding.py", "Check the path.", "Look again.", False),
        ("audio/decoding.py", "it cannot be decoded", "it is no audio", False),
        ("features/smile.py", "research only", "research alone", False),
    ],
)
def test_the_cache_key_follows_what_computes_a_feature_and_no_message(source, file, old, new, is_stale):
    def key():
        forget_sources()
        return Extractor(source, source).version(View("is13", "speech"))

    before, text = key(), (source / file).read_text()
    assert old in text
    (source / file).write_text(text.replace(old, new))
    assert (key() != before) == is_stale
