import random
from itertools import product

import pytest
from corpus.findings import kinds, members, messages

from timbrel.corpus.manifest import data_hash


def sittings(folder, **sessions):
    """`anna=3` gives her three sessions of the same four sentences."""
    return [
        {"file": folder.clip(f"{name}/{day}{text}.wav"), "speaker": name, "session": day, "sentence": text}
        for name, count in sessions.items()
        for day in range(count)
        for text in "wxyz"
    ]


def splits(prepared):
    assert not kinds(prepared, "error")
    return dict(zip(prepared.clips["id"], prepared.clips["split"], strict=True))


def splits_per_session(clips):
    return set(clips.groupby(["speaker", "session"])["split"].nunique())


def without_sessions(rows):
    return [{key: value for key, value in row.items() if key != "session"} for row in rows]


def test_whole_sessions_of_each_speaker_are_held_out(folder):
    prepared = folder.prepare("speaker", sittings(folder, a=5, b=3, c=2, d=1))
    assert splits_per_session(prepared.clips) == {1}
    assert members(prepared, "speaker") == {"train": set("abcd"), "dev": set("ab"), "test": set("abc")}
    assert "only for training: d." in messages(prepared, "one session")
    assert "same session" not in kinds(prepared, "note")
    assert "\n1,speaker,session:a/0," in folder.split_file.read_text()


def test_with_two_sessions_each_dev_is_cut_from_train(folder):
    prepared = folder.prepare("speaker", sittings(folder, a=2, b=2, c=1))
    assert members(prepared, "speaker") == {"train": set("abc"), "dev": set("ab"), "test": set("ab")}
    assert splits_per_session(prepared.clips.replace({"split": {"dev": "train"}})) == {1}
    assert "dev shares sessions" in kinds(prepared, "note")


@pytest.mark.parametrize("seed", range(6))
def test_adding_sessions_and_clips_moves_none(folder, seed):
    rows = sittings(folder, a=4, b=4, c=3, d=2)
    random.Random(seed).shuffle(rows)
    if seed % 2:
        rows.sort(key=lambda row: row["session"])
    before = {}
    for count in (16, 20, 26, 32, 40, 52):
        now = splits(folder.prepare("speaker", rows[:count], seed + count))
        assert before.items() <= now.items()
        before = now


@pytest.mark.parametrize("sentences", [{}, {"sentence": ""}])
def test_a_split_drawn_without_sessions_stays(folder, sentences):
    rows = sittings(folder, a=3, b=3)
    before = folder.prepare("speaker", without_sessions(rows), columns=sentences)
    assert "same session, room and microphone" in messages(before, "same session")
    after = folder.prepare("speaker", rows, columns=sentences)
    assert splits(after) == splits(before)
    assert "delete this corpus's file under splits/" in messages(after, "same session")


def test_one_session_each_falls_back_to_sentences(folder):
    prepared = folder.prepare("speaker", sittings(folder, a=1, b=1))
    assert prepared.clips.groupby("sentence")["split"].nunique().eq(1).all()
    assert kinds(prepared, "note") == {"same session"}


def test_clips_of_no_session_only_train(folder):
    rows = sittings(folder, a=4, b=4)
    prepared = folder.prepare("speaker", [row | {"session": row["session"] or ""} for row in rows])
    assert set(prepared.clips.query("session == ''")["split"]) == {"train"}
    assert "8 clips" in messages(prepared, "no session")


def test_an_own_split_by_session_may_repeat_sentences(folder):
    rows = [row | {"split": "train" if row["session"] else "test"} for row in sittings(folder, a=3, b=3)]
    prepared = folder.prepare("speaker", rows)
    assert (members(prepared, "session")["test"], splits_per_session(prepared.clips)) == ({"0"}, {1})
    assert (kinds(prepared, "error"), kinds(prepared, "note")) == (set(), {"text-dependent"})


def test_an_own_split_that_spreads_sessions_is_kept_and_noted(folder):
    rows = [r | {"split": "test" if r["sentence"] == "w" else "train"} for r in sittings(folder, a=2, b=2)]
    prepared = folder.prepare("speaker", rows)
    assert (kinds(prepared, "error"), members(prepared, "sentence")["test"]) == (set(), {"w"})
    assert "4 sessions have clips both in test and in train" in messages(prepared, "same session")


@pytest.mark.parametrize("header", ["Session ID", "call_id", "video", "chapter"])
def test_other_headers_for_a_session(folder, header):
    rows = sittings(folder, a=2, b=2)
    renamed = [{header if key == "session" else key: value for key, value in row.items()} for row in rows]
    assert set(folder.prepare("speaker", renamed).clips["session"]) == {"0", "1"}


def test_sessions_count_in_the_hash_only_where_there_are_some(folder):
    clips = folder.prepare("speaker", sittings(folder, a=3, b=3)).clips
    assert data_hash(clips) != data_hash(clips.assign(session=""))
    assert data_hash(clips.assign(session="")) == data_hash(clips.drop(columns="session"))


def test_session_folders_are_held_out_unless_their_clips_were_already_split(folder):
    rows = [
        {"file": folder.clip(f"{name}/session{day}/{take}.wav"), "speaker": name}
        for name, day, take in product("ab", "123", "wxyz")
    ]
    before = splits(folder.prepare("speaker", rows))
    (folder.root / "manifest.csv").unlink()
    lines = folder.split_file.read_text().splitlines()
    folder.split_file.write_text("\n".join(line for line in lines if ",audio:" not in line))  # as in 0.1.0
    assert splits(folder.prepare("speaker", seed=1)) == before

    folder.split_file.unlink()
    prepared = folder.prepare("speaker")
    assert splits_per_session(prepared.clips) == {1} and prepared.clips["session"].nunique() == 3
    assert "same session" not in kinds(prepared, "note")
