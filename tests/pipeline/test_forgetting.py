"""Nobody who is forgotten comes back, and nobody who is enrolled is lost."""

import json
import shutil
import unicodedata

import pandas as pd
import pytest
from pipeline.small import NAMES, files_naming

from timbrel.cli.enrolment import upgrade_forgettings
from timbrel.corpus.demo import generate
from timbrel.corpus.splits.assignments import copy_assignments
from timbrel.pipeline import publish
from timbrel.project.datasets import prepare_corpus
from timbrel.project.upgrade_splits import upgrade_splits
from timbrel.support.errors import RegistryError, TimbrelError
from timbrel.support.files import hash_file
from timbrel.tasks.speaker.changes import Enrolment, read_changes, write_changes

EVERYONE = set(NAMES.values())


def speakers(small, task="speaker"):
    return set(prepare_corpus(small.project, task).clips["speaker"])


def test_a_forgotten_person_stays_so_under_any_spelling_or_pseudonym(small):
    assert "v1" in small.timbrel("forget", "DAN")
    assert not files_naming("Dan", small.root / "enrolments", small.root / "splits")
    for before, after in (("Dan", "dan"), ("dan", "Dan."), ("Dan.", "p17")):
        small.rename({before: after})
        assert speakers(small) == EVERYONE - {"Dan"}
    small.run_stages()
    assert small.verdict()[0] and "forgotten" in small.verdict()[1]
    small.timbrel("models", "promote", "speaker", 1)
    assert small.roster() == EVERYONE - {"Dan"}


def test_a_rollback_does_not_bring_someone_back_under_their_former_name(small):
    small.rename({"Dan": "Daniel"})
    small.run_stages()
    assert small.roster() == EVERYONE - {"Dan"} | {"Daniel"}
    small.timbrel("forget", "Daniel")
    small.timbrel("models", "rollback", "speaker")
    assert small.roster() == EVERYONE - {"Dan"}


def test_a_combining_accent_is_the_same_person(small):
    composed, combining = "Zoë", unicodedata.normalize("NFD", "Zoë")
    small.timbrel("enroll", combining, *small.voice(7)[:4])
    small.timbrel("enroll", composed, *small.voice(7)[4:])
    assert small.roster() == EVERYONE | {composed}
    assert len(small.champion().trained_on["enrolment"]) == 8
    with pytest.raises(TimbrelError, match="a speaker of the corpus"):
        small.timbrel("enroll", "adam", *small.voice(8))
    small.timbrel("forget", combining.lower())
    assert small.roster() == EVERYONE


def test_both_follow_a_corpus_that_moves_but_reach_no_other(small):
    small.timbrel("forget", "Dan")
    small.timbrel("enroll", "Zoe", *small.voice(7))
    small.move("corpora/moved")
    small.run_stages()
    assert small.registry.resolve("speaker").name == "timbrel-moved-speaker"
    assert small.roster() == EVERYONE - {"Dan"} | {"Zoe"}
    small.timbrel("forget", "Eve")
    assert "Eve" not in small.champion("timbrel-own-speaker").model.roster

    generate(small.root / "corpora/other", seed=9, speakers=4, sentences=3, seconds=0.8)
    small.set({"tasks.speaker.corpus": "corpora/other"})
    small.rename(NAMES)
    small.run_stages()
    assert small.roster() == {"Adam", "Bea", "Cleo", "Dan"}


def test_forgetting_between_training_and_publishing_holds(small):
    small.rename({"Adam": "Bea", "Bea": "Adam"})
    small.run_stages("evaluate")
    small.timbrel("forget", "Dan")
    publish.run(small.project)
    assert small.verdict()[0]
    assert small.roster() == EVERYONE - {"Dan"}


def test_a_deleted_branch_blocks_nothing(small):
    small.git("switch", "--create", "trial")
    small.timbrel("enroll", "Zoe", *small.voice(7))
    small.commit()
    small.git("switch", "main")
    small.git("branch", "--delete", "--force", "trial")
    shutil.rmtree(small.root / "enrolments")
    small.rename({"Adam": "Bea", "Bea": "Adam"})
    small.run_stages()
    assert small.verdict()[0] and "Zoe" in small.roster()
    small.timbrel("models", "rollback", "speaker")
    assert "Zoe" in small.roster()

    # Like a teammate's machine, which shares the registry and never had her recordings.
    shutil.rmtree(small.root / ".timbrel")
    with pytest.raises(RegistryError, match=r"`dvc pull`.*`timbrel forget`"):
        small.timbrel("models", "promote", "speaker", 1)
    small.timbrel("forget", "Zoe")
    assert small.roster() == EVERYONE
    shutil.rmtree(small.root / ".timbrel")
    shutil.rmtree(small.root / "enrolments")
    small.timbrel("models", "promote", "speaker", 2)
    assert small.roster() == EVERYONE


def test_two_clones_enrolments_merge(small, tmp_path):
    other = small.copy(tmp_path / "clone")
    for clone, name, voice, forgotten in ((small, "Yan", 7, "Dan"), (other, "Zoe", 8, "Eve")):
        clone.timbrel("enroll", name, *clone.voice(voice))
        clone.timbrel("forget", forgotten)
        clone.commit()
    small.git("pull", "--no-rebase", "--no-edit", other.root, "main")
    publish.run(small.project)
    assert small.roster() == EVERYONE - {"Dan", "Eve"} | {"Yan"}
    shutil.copytree(other.root / ".dvc/cache", small.root / ".dvc/cache", dirs_exist_ok=True)
    small.run("dvc", "checkout", *small.root.glob("enrolments/*.dvc"))
    publish.run(small.project)
    assert small.roster() == EVERYONE - {"Dan", "Eve"} | {"Yan", "Zoe"}


def test_a_pull_requests_changes_do_not_last(small, tmp_path, monkeypatch):
    author = small.copy(tmp_path / "author")
    author.timbrel("forget", "Dan")
    shutil.copytree(author.root / "enrolments", small.root / "enrolments")
    with monkeypatch.context() as patch:
        patch.setenv("GITHUB_EVENT_NAME", "pull_request")
        publish.run(small.project)
    shutil.rmtree(small.root / "enrolments")
    publish.run(small.project)
    assert small.roster() == EVERYONE


@pytest.mark.parametrize("split", ["dev", "test"])
def test_forgetting_a_splits_only_speakers_refills_it(rated, split):
    before = prepare_corpus(rated.project, "attributes").clips
    gone = set(before.loc[before["split"] == split, "speaker"])
    for name in gone:
        rated.timbrel("forget", name)
        assert not files_naming(name, rated.root / "splits")
    rated.run_stages("validate")
    after = prepare_corpus(rated.project, "attributes").clips
    assert set(after["speaker"]) == EVERYONE - gone and set(after["split"]) == {"train", "dev", "test"}
    assert set(before.query("split == 'test'")["id"]).isdisjoint(after.query("split != 'test'")["id"])


def test_a_champion_that_cannot_forget_is_withdrawn(small):
    small.set({"tasks.speaker.model": {"system": "gmm", "paper": {"mixtures": 2}}})
    small.run_stages()
    small.timbrel("models", "promote", "speaker", 2)
    assert "no longer a champion" in small.timbrel("forget", "Dan")
    assert small.registry.champion("timbrel-own-speaker") is None
    small.run_stages()
    assert small.roster() == EVERYONE - {"Dan"}


def test_a_list_of_format_1_is_read_and_then_names_nobody_who_is_forgotten(small):
    folder = small.root / "enrolments/own"
    folder.mkdir(parents=True)
    enrolled = {
        name: [shutil.copyfile(path, folder / f"{hash_file(path)}.wav").name for path in small.voice(voice)]
        for name, voice in (("Yan", 7), ("Zoe", 8))
    }
    stored = {"format": 1, "revision": 3, "enrolled": enrolled, "forgotten": ["Dan"]}
    folder.with_suffix(".json").write_text(json.dumps(stored))
    small.move("corpora/moved")
    small.run_stages()
    assert small.roster() == EVERYONE - {"Dan"} | {"Yan", "Zoe"}
    small.timbrel("forget", "Zoe")
    assert small.roster() == EVERYONE - {"Dan"} | {"Yan"}
    assert {path.name for path in folder.iterdir()} == set(enrolled["Yan"])
    assert not [path for name in ("Dan", "Zoe") for path in files_naming(name, folder.parent)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<<<<<<< HEAD\n{}", "keep the speakers of both sides"),
        ("{}", "damaged .format"),
        ("[]", "no JSON object"),
        ('{"format": 3}', "newer"),
        ('{"format": 2, "kind": "Enrol"}', "kind is 'Enrol'"),
        ('{"format": 2, "kind": "corpus", "id": "a", "corpus": null, "audio": []}', "corpus: .*string"),
        ('{"format": 2, "kind": "corpus", "id": "../a", "corpus": "own", "audio": []}', "plain file name"),
        ('{"format": 1, "enrolled": {}, "forgotten": "Dan"}', "forgotten: .*list"),
        ('{"format": 1, "enrolled": {}, "forgotten": ["Dan"], "forgotten": []}', '"forgotten" appears twice'),
    ],
)
def test_an_unreadable_record_is_named(tmp_path, text, message):
    (tmp_path / "own.json").write_text(text)
    with pytest.raises(TimbrelError, match=f"own.json.*{message}"):
        read_changes(tmp_path)


def test_a_record_saved_on_windows_reads_the_same(tmp_path):
    enrolment, path = Enrolment("a1", "own", "Zoë", ["b2.wav"], "a1", ["c3"], []), tmp_path / "a1.json"
    write_changes(tmp_path, [enrolment])
    path.write_text(path.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    assert read_changes(tmp_path) == {path: [enrolment]}


def test_a_served_model_holds_no_labels_and_only_the_names_that_it_predicts(rated):
    rated.timbrel("forget", "Dan")
    registry = rated.registry
    arousal, speaker = (registry.folder(registry.resolve(target)) for target in ("arousal", "speaker"))
    assert not [path for name in EVERYONE for path in files_naming(name, arousal)]
    assert files_naming("Adam", speaker) and not files_naming("Dan", speaker)
    for target in ("arousal", "speaker"):
        assert set(rated.champion(target).trained_on) == {"clip", "sound"}


def test_erasing_shows_first_and_takes_one_persons_traces_alone(small, tmp_path):
    def objects():
        stores = (small.root / ".dvc/cache/files", remote)
        return {path for store in stores for path in store.rglob("*") if path.is_file()}

    def features():
        return {path.stem for path in small.project.cache.glob("features/*/*/*")}

    remote, name = tmp_path / "remote", "Dankwart"
    small.run("dvc", "remote", "add", "--default", "store", remote)
    small.rename({"Dan": name})
    small.timbrel("enroll", "Yannick", *small.voice(7))
    (small.root / "demo").mkdir()
    small.run("dvc", "add", "corpora/own")
    kept = {path.name for path in objects()}
    small.timbrel("enroll", "Zenobia", *small.voice(8))
    small.run_stages()
    small.run("dvc", "commit", "--force")
    small.run("dvc", "push")
    (remote / "files/md5/00").mkdir(exist_ok=True)
    (foreign := remote / "files/md5/00/another-projects").write_text(name)
    small.commit()
    labels = small.registry.labels(small.latest().run_id)
    theirs, before, cached = set(labels.loc[labels["speaker"] == name, "clip"]), objects(), features()

    said = small.timbrel("forget", name, "--erase", answer="n\n")
    assert all(place in said for place in ("DVC remote store", "timbrel-own-speaker v1, v2", "features"))
    assert (objects(), features(), small.git("status", "--porcelain")) == (before, cached, "")
    assert name in small.roster()

    small.timbrel("forget", name, "--erase", answer="y\n")
    assert features() == cached - theirs
    small.timbrel("forget", "Zenobia")
    small.timbrel("forget", "Zenobia", "--erase", "--yes")
    assert len(features()) == len(cached - theirs) - 8
    assert not list(small.root.glob("enrolments/*/*.zip"))[1:]
    assert len([path for path in objects() if path.read_bytes().count(b".wavPK") > 2]) == 2  # Yannick's
    places = [
        small.root / each for each in (".timbrel", "mlruns", "mlflow.db", "outputs", "reports", "splits")
    ]
    for erased in (name, "Zenobia"):
        left = files_naming(erased, *places, small.root / "enrolments", *objects() - {foreign})
        assert not [path for path in left if path.name not in kept]  # the corpus's own table stays
    assert foreign in objects() and 2 * len(kept) == sum(path.name in kept for path in objects())
    for table in small.root.glob("mlruns/**/labels.parquet"):
        assert theirs.isdisjoint(pd.read_parquet(table)["clip"])

    expected = EVERYONE - {"Dan"} | {"Yannick"}
    for version in small.registry.versions("timbrel-own-speaker"):
        assert set(small.registry.bundle(version).model.roster) <= expected
    small.timbrel("models", "rollback", "speaker")
    assert small.roster() == expected
    small.run_stages()
    assert small.roster() == expected


def test_a_project_whose_name_starts_alike_is_left_alone(small):
    small.set({"project": "timbrel-b"})
    small.run_stages()
    small.set({"project": "timbrel"})
    small.timbrel("forget", "Dan", "--erase", "--yes")
    assert "Dan" in small.champion("timbrel-b-own-speaker").model.roster


def test_a_terminal_asks_before_a_corpus_speaker_is_forgotten(small, monkeypatch):
    monkeypatch.setattr("timbrel.cli.enrolment._on_a_terminal", lambda: True)
    assert "cannot be undone" in small.timbrel("forget", "Dan", answer="n\n")
    assert small.roster() == EVERYONE and not small.git("status", "--porcelain")
    small.timbrel("forget", "Dan", "--yes")
    assert small.roster() == EVERYONE - {"Dan"}


def test_erasing_covers_studies_and_evaluations(rated):
    def evaluations():
        client = rated.registry.client
        return client.search_runs([client.get_experiment_by_name("timbrel-evaluations").experiment_id])

    rated.rename({"Dan": (name := "Dankwart")})
    rated.set({"tasks.attributes.scoring.by": ["speaker"], "tasks.attributes.model.epochs": 2})
    rated.timbrel("study", "folds", "--task", "attributes", "--folds", 2)
    for options in (["--by", "Speaker"], ["--where", f"speaker={name}"], ["--where", "speaker=Eve"]):
        shutil.copytree(rated.corpus, rated.root / "later", dirs_exist_ok=True)
        rated.timbrel("evaluate", "later", "--task", "speaker", *options)
    folder, stores = rated.root / "reports/studies/folds/attributes-own", ("reports", "mlruns", "mlflow.db")
    before = {stem: (folder / f"{stem}.csv").read_text().splitlines() for stem in ("predictions", "scores")}
    assert len(files_naming(name, folder)) == 4 and len(evaluations()) == 3

    assert "--output" in rated.timbrel("forget", name, "--erase", "--yes")
    assert not files_naming(name, *(rated.root / each for each in stores))
    assert name.encode() not in (rated.root / "mlflow.db").read_bytes()
    for stem, lines in before.items():
        assert (folder / f"{stem}.csv").read_text().splitlines() == [
            each for each in lines if name not in each
        ]
    assert [run.data.params["where"] for run in evaluations()] == ["['speaker=Eve']"]


def test_upgrading_keeps_someone_forgotten_by_name_out_under_a_pseudonym(small):
    (folder := small.root / "enrolments").mkdir()
    stored = {"format": 1, "revision": 2, "enrolled": {"Dan": ["a1.wav"]}, "forgotten": ["Dan"]}
    (folder / "own.json").write_text(json.dumps(stored))
    assert "20 clips" in next(upgrade_forgettings(small.project))
    assert not list(upgrade_forgettings(small.project))
    small.rename({"Dan": "p17"})
    assert speakers(small) == EVERYONE - {"Dan"}
    assert [each.name for each in small.project.amendments("speaker").enrolments] == ["Dan"]


def test_upgrading_records_the_audio_of_each_split_or_says_that_it_cannot(small):
    path, test = small.project.split_file("speaker"), small.project.outputs("speaker").test
    whole = path.read_text()
    copy_assignments(path, path, lambda group: not group.startswith("audio:"))
    aside = test.rename(test.with_suffix(".aside"))
    assert "Rename nothing" in next(upgrade_splits(small.project))
    aside.rename(test)
    assert len(list(upgrade_splits(small.project))) == 1 and path.read_text() == whole
    assert not list(upgrade_splits(small.project))


def test_erasing_a_numbered_speaker_spares_the_same_number_in_another_corpus(small):
    small.rename({"Dan": "03"})
    small.run_stages()
    for corpus in ("own", "other"):
        (folder := small.root / f"reports/studies/folds/emotion-{corpus}").mkdir(parents=True)
        (folder / "predictions.csv").write_text("id,true_speaker\na.wav,03\nb.wav,04\n")
    small.timbrel("forget", "03", "--erase", "--yes")
    left = {path.parent.name: path.read_text() for path in small.root.glob("reports/studies/folds/*/*.csv")}
    assert "03" in left["emotion-other"] and "03" not in left["emotion-own"]
