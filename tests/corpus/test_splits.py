import random

import pandas as pd
import pytest
from corpus.findings import kinds, members, messages
from hypothesis import given, settings
from hypothesis import strategies as st

from timbrel.support.errors import CorpusError

SPLITS = ("train", "dev", "test")
TASKS = st.sampled_from(["attributes", "speaker"])
seeded = settings(derandomize=True, deadline=None, max_examples=25, database=None)


@pytest.fixture(scope="module")
def grid(new_folder):
    folder = new_folder()
    return folder, folder.rows("abcdefgh", "123456")


@st.composite
def shapes(draw):
    """Speakers, sentences, and the column that is left unlabelled."""
    return draw(st.integers(3, 8)), draw(st.integers(3, 6)), draw(st.sampled_from(["", "", "sentence"]))


def select(rows, speakers, sentences, blank):
    chosen = [r for r in rows if r["speaker"] in "abcdefgh"[:speakers] and int(r["sentence"]) <= sentences]
    return [{key: value for key, value in row.items() if key != blank} for row in chosen]


def afresh(grid, *shape):
    folder, rows = grid
    folder.split_file.unlink(missing_ok=True)
    return folder, select(rows, *shape)


def development(prepared):
    return prepared.clips[prepared.clips["split"] != "test"].reset_index(drop=True)


@seeded
@given(TASKS, shapes(), st.integers(0, 99))
def test_splits_are_filled_leak_free_and_blind_to_row_order(grid, task, shape, seed):
    folder, rows = afresh(grid, *shape)
    prepared = folder.prepare(task, rows, seed)
    assert not kinds(prepared, "error")
    assert (len(prepared.clips), set(prepared.clips["split"])) == (len(rows), set(SPLITS))
    by_speaker = prepared.clips.groupby("speaker")["split"].nunique()
    assert by_speaker.eq(1 if task == "attributes" else 3).all()
    if task == "speaker" and not shape[2]:
        assert prepared.clips.groupby("sentence")["split"].nunique().eq(1).all()
    assert ("text-dependent" in kinds(prepared, "note")) == (task == "speaker" and bool(shape[2]))

    split_file = folder.split_file.read_bytes()
    folder.split_file.unlink()
    random.Random(seed).shuffle(rows)
    pd.testing.assert_frame_equal(folder.prepare(task, rows, seed).clips, prepared.clips)
    assert folder.split_file.read_bytes() == split_file


@seeded
@given(TASKS, st.sampled_from(["", "", "sentence", "speaker"]), st.integers(0, 99))
def test_adding_recordings_moves_none(grid, task, blank, seed):
    folder, rows = afresh(grid, 8, 6, blank)
    if seed % 3:
        random.Random(seed).shuffle(rows)
    else:
        rows.sort(key=lambda row: row["file"][2])  # one sentence, then two, then more
    before, split_file = {}, b""
    for count in (8, 16, 24, 48):
        prepared = folder.prepare(task, rows[:count], seed + count)
        if not kinds(prepared, "error"):
            now = dict(zip(prepared.clips["id"], prepared.clips["split"], strict=True))
            assert before.items() <= now.items()
            assert folder.split_file.read_bytes().startswith(split_file)
            before, split_file = now, folder.split_file.read_bytes()
    assert before or (task, blank) == ("speaker", "speaker")


@seeded
@given(TASKS, shapes(), st.integers(0, 99))
def test_test_labels_change_nothing_in_train_or_dev(grid, task, shape, seed):
    folder, rows = afresh(grid, *shape)
    prepared = folder.prepare(task, rows, seed)
    tested = [row for row in rows if row["file"] in members(prepared, "file")["test"]]
    speakers = [row["speaker"] for row in tested]
    for row, speaker in zip(tested, speakers[1:] + speakers[:1], strict=True):
        row.update(arousal=6 - row["arousal"], emotion="bored")
        if task == "speaker":
            row["speaker"] = speaker
    pd.testing.assert_frame_equal(development(folder.prepare(task, rows, seed)), development(prepared))


def test_a_copy_of_a_test_clip_never_trains_whatever_its_labels(folder):
    rows = folder.rows()
    sentences = members(folder.prepare("speaker", rows), "sentence")
    original = next(row for row in rows if row["sentence"] in sentences["test"])
    rows.append(
        original | {"file": folder.copy(original["file"], "0.wav"), "sentence": min(sentences["train"])}
    )
    assert "0.wav" not in set(folder.prepare("speaker", rows, max_unusable=0.1).clips["file"])


def test_a_new_copy_does_not_move_a_recording(folder):
    rows = select(folder.rows(), 5, 5, "sentence")
    before = folder.prepare("speaker", rows).clips
    copies = [row | {"file": folder.copy(row["file"], f"0{index}.wav")} for index, row in enumerate(rows)]
    after = folder.prepare("speaker", rows + copies, max_unusable=0.5).clips
    assert after.set_index("sound")["split"].to_dict() == before.set_index("sound")["split"].to_dict()


def test_seeds_differ_and_shares_are_kept(folder):
    rows, tests = folder.rows("abcdefghij", "1"), set()
    for seed in range(4):
        folder.split_file.unlink(missing_ok=True)
        speakers = members(folder.prepare(rows=rows, seed=seed, test_share=0.3, dev_share=0.1), "speaker")
        assert [len(speakers[split]) for split in SPLITS] == [6, 1, 3]
        tests.add(frozenset(speakers["test"]))
    assert len(tests) > 1


def test_unnamed_voices_only_train(folder):
    rows = folder.rows() + [row | {"speaker": "UNKNOWN"} for row in folder.rows("xy")]
    prepared = folder.prepare(rows=rows)
    assert set(prepared.clips.query("speaker == ''")["split"]) == {"train"}
    assert "speaker-dependent" in kinds(prepared, "note")
    assert len(folder.prepare("speaker").clips) == 25


def test_everyone_trains_when_each_says_their_own_sentences(folder):
    rows = [row | {"sentence": row["file"]} for row in folder.rows(sentences="123")]
    assert members(folder.prepare("speaker", rows), "speaker") == {split: set("abcde") for split in SPLITS}


def with_split(rows, column, **splits):
    """`test="ab"` puts the rows whose `column` is a or b in test, and the rest go to train."""
    return [r | {"split": next((s for s in splits if r[column] in splits[s]), "train")} for r in rows]


@pytest.mark.parametrize(
    ("task", "column", "other_task", "other_column", "held_out"),
    [
        ("attributes", "speaker", "speaker", "sentence", "ab"),
        ("speaker", "sentence", "attributes", "speaker", "12"),
    ],
)
def test_an_own_split_serves_the_task_it_suits(folder, task, column, other_task, other_column, held_out):
    rows = with_split(folder.rows(), column, test=held_out)
    kept = members(folder.prepare(task, rows), column)
    assert (kept["test"], len(kept["dev"]), len(kept["train"])) == (set(held_out), 1, 2)
    redrawn = folder.prepare(other_task)
    assert (kinds(redrawn, "error"), kinds(redrawn, "note") - {"same session"}) == (
        set(),
        {"own split unused"},
    )
    assert redrawn.clips.groupby(other_column)["split"].nunique().eq(1).all()


def test_an_own_split_overrules_the_split_file(folder):
    rows = folder.rows()
    drawn = members(folder.prepare(rows=rows), "speaker")
    test, dev = sorted(drawn["train"])[:2]
    kept = members(folder.prepare(rows=with_split(rows, "speaker", test=test, dev=dev)), "speaker")
    assert kept == {"test": {test}, "dev": {dev}, "train": set("abcde") - {test, dev}}


@pytest.mark.parametrize(
    ("task", "column", "held_out"), [("attributes", "speaker", "a"), ("speaker", "sentence", "1")]
)
def test_a_leak_in_an_own_split_stops_the_run(folder, task, column, held_out):
    rows = with_split(folder.rows(), column, test=held_out)
    rows[0]["split"] = "train"
    prepared = folder.prepare(task, rows)
    assert kinds(prepared, "error") == {"leak"}
    assert f'The {column} "{held_out}" is in train (1 clips, from manifest.csv row 2' in messages(
        prepared, "leak"
    )
    assert not folder.split_file.exists()
    assert not kinds(folder.prepare(task, split="new"), "error")


def test_the_same_audio_in_two_own_splits_stops_the_run(folder):
    rows = with_split(folder.rows(), "speaker", test="a")
    folder.copy("a/1.wav", "b/1.wav")
    assert "same audio is in train and test" in messages(folder.prepare(rows=rows, max_unusable=1), "leak")


def test_overlapping_segments_never_straddle_splits(folder):
    rows = [
        {"file": file, "speaker": file[0], "start": start / 2, "end": start / 2 + 1}
        for file in (folder.clip("a.wav", 16), folder.clip("b.wav", 16))
        for start in range(30)
    ]
    prepared = folder.prepare("speaker", rows)
    assert (kinds(prepared, "error"), kinds(prepared, "dropped")) == (set(), {"overlap"})
    pairs = prepared.clips.merge(prepared.clips, on="file").query("split_x != split_y")
    assert (pairs["start_x"] - pairs["start_y"]).abs().min() == 1
    for row in rows:
        row["split"] = "test" if row["start"] > 10 else "train"
    assert "overlaps the test segment from 10.5 s" in messages(folder.prepare("speaker", rows), "leak")


@pytest.mark.parametrize(("task", "speakers"), [("attributes", "ab"), ("speaker", "a")])
def test_too_few_speakers(folder, task, speakers):
    assert kinds(folder.prepare(task, folder.rows(speakers)), "error") == {"too few speakers"}


def test_the_split_file_is_written_only_when_it_changes(folder):
    folder.prepare(rows=folder.rows())
    assert folder.split_file.read_text().startswith("version,task,group,split\n1,attributes,speaker:a,")
    written = folder.split_file.stat()
    folder.prepare(seed=5)
    assert (folder.split_file.stat().st_ino, folder.split_file.stat().st_mtime_ns) == (
        written.st_ino,
        written.st_mtime_ns,
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("<<<<<<< HEAD", "row 2.*keep the rows of both sides"),
        ("2,attributes,speaker:a,test", "newer Timbrel"),
        ("1,attributes,speaker:a,elsewhere", "Restore the file"),
    ],
)
def test_a_damaged_split_file_is_refused(folder, line, cause):
    folder.split_file.write_text(f"version,task,group,split\n{line}\n")
    with pytest.raises(CorpusError, match=cause):
        folder.prepare(rows=folder.rows())
