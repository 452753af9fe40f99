from workspace import Workspace


def test_emodb_gives_a_speaker_champion_on_unseen_sentences(corpora, tmp_path):
    workspace = Workspace.create(tmp_path, quick=False)
    workspace.set(
        {"tasks.attributes": ..., "tasks.emotion": ..., "tasks.speaker.corpus": str(corpora / "emodb")}
    )
    assert "synthetic" not in workspace.repro().text
    assert workspace.metrics("speaker")["test_accuracy"] >= 0.95
    assert workspace.champions() == {"speaker": 1}
