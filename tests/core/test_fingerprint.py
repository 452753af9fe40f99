import shutil

import pytest
from workspace import CHECKOUT

from timbrel import fingerprint as module
from timbrel.files import write_json
from timbrel.pipeline import fingerprints


@pytest.fixture
def changed_stages(untrained, tmp_path, monkeypatch):
    """Edits a copy of the source, and says which stages' fingerprints moved."""
    shutil.copytree(CHECKOUT / "src", tmp_path / "src")
    monkeypatch.setattr(module, "SOURCE_ROOT", tmp_path / "src")

    def snapshot():
        module.fingerprint.cache_clear()
        module._read.cache_clear()
        fingerprints.run(untrained.project)
        files = untrained.root.glob("outputs/fingerprints/*/*.json")
        return {(f"{path.stem}@{path.parent.name}", path.read_text()) for path in files}

    def edit(file, addition):
        before = snapshot()
        with (tmp_path / "src/timbrel" / file).open("a") as source:
            source.write(addition)
        return {stage for stage, _ in snapshot() - before}

    yield edit
    module.fingerprint.cache_clear()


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
    assert changed_stages("corpus/table.py", "ANSWER = 1\n") == {"prepare@attributes", "prepare@speaker"}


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
