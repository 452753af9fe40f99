"""Assignments follow the audio."""

import pytest
import soundfile
from corpus.findings import kinds, members, messages

from timbrel.corpus.prepare import prepare
from timbrel.corpus.settings import DataSettings
from timbrel.corpus.splits.assignments import append_assignments, copy_assignments, read_assignments
from timbrel.corpus.splits.history import rows_of_past_run
from timbrel.tasks.catalogue import get_task

CASES = {
    "speakers": ("attributes", ("sentence", "session")),
    "files": ("attributes", ("speaker", "sentence", "session")),
    "sentences": ("speaker", ("session",)),
    "sessions": ("speaker", ()),
    "clips": ("speaker", ("sentence", "session")),
}


def corpus(folder, *blank):
    rows = [row | {"session": "xyz"[int(row["sentence"]) % 2]} for row in folder.rows("abcdefgh", "123456")]
    return [{key: value for key, value in row.items() if key not in blank} for row in rows]


def splits(prepared):
    assert not kinds(prepared, "error")
    return dict(zip(prepared.clips["sound"], prepared.clips["split"], strict=True))


def renamed(folder, rows):
    """Other files, of another format, and other names for everything."""
    for number, row in enumerate(rows):
        soundfile.write(
            folder.root / f"{number}.flac", *soundfile.read(folder.root / row["file"], dtype="int16")
        )
        labels = {key: f"new {row[key]}" for key in ("speaker", "sentence", "session") if key in row}
        yield row | labels | {"file": f"{number}.flac"}


@pytest.mark.parametrize(("task", "blank"), CASES.values(), ids=CASES)
def test_no_rename_moves_a_clip(folder, task, blank):
    rows = corpus(folder, *blank)
    before = splits(folder.prepare(task, rows))
    assert splits(folder.prepare(task, list(renamed(folder, rows)), seed=1)) == before
    assert splits(folder.prepare(task, rows, seed=2)) == before


@pytest.mark.parametrize("blank", ["sentence", "session"])
def test_dropping_the_column_that_was_held_out_moves_no_test_clip(folder, blank):
    rows = corpus(folder, *["session"] * (blank == "sentence"))
    before = members(folder.prepare("speaker", rows), "sound")["test"]
    after = members(folder.prepare("speaker", rows, columns={blank: ""}), "sound")
    assert before.isdisjoint(after["train"] | after["dev"]) and after["test"]


def test_swapped_names_keep_their_audios_splits_and_a_relabelled_test_clip_never_trains(folder):
    rows = corpus(folder)
    first = folder.prepare(rows=rows)
    tested, trained = (min(members(first, "speaker")[split]) for split in ("test", "train"))
    swap = {tested: trained, trained: tested}
    assert splits(
        folder.prepare(rows=[r | {"speaker": swap.get(r["speaker"], r["speaker"])} for r in rows])
    ) == splits(first)

    next(row for row in rows if row["speaker"] == tested)["speaker"] = trained
    prepared = folder.prepare(rows=rows)
    assert splits(prepared).items() < splits(first).items()
    assert "1 clips were in test" in messages(prepared, "former test clips")


def test_corrected_times_move_no_segment(folder):
    rows = [
        {"file": file, "speaker": file[0], "start": start, "end": start + 0.8}
        for file in (folder.clip("a.wav", 12), folder.clip("b.wav", 12))
        for start in range(11)
    ]
    before = folder.prepare("speaker", rows).clips
    after = folder.prepare("speaker", [row | {"end": row["end"] + 0.1} for row in rows], seed=1).clips
    assert list(after["split"]) == list(before["split"])


def test_an_own_split_outlives_its_column_unless_it_is_ignored(folder):
    rows = corpus(folder)
    given = [r | {"split": {"a": "test", "b": "test", "c": "dev"}.get(r["speaker"], "train")} for r in rows]
    before, stored = splits(folder.prepare(rows=given)), folder.split_file.read_bytes()
    assert splits(folder.prepare(rows=list(renamed(folder, rows)))) == before
    folder.split_file.write_bytes(stored)
    assert splits(folder.prepare(rows=given, split="new")) != before


def test_a_relabelled_test_clip_stays_out_through_moves(folder):
    rows, needs = corpus(folder), get_task("attributes").requirements
    speakers, files = members(folder.prepare(rows=rows), "speaker"), [folder.split_file]
    clip = next(row for row in rows if row["speaker"] in speakers["train"])
    for name, split in (("x", "test"), ("y", "train"), ("z", "train"), ("z", "train")):
        clip["speaker"] = min(speakers[split])
        folder.write(rows)
        new = folder.split_file.with_name(f"{name}.csv")
        clips = prepare(folder.root, needs, DataSettings(), new, folder.cache, 0, True, files).clips
        assert list(clips.loc[clips["file"] == clip["file"], "split"]) == ["test"] * (split == "test")
        files = [*files, new] if name != "z" else files


def test_a_moved_corpus_finds_its_splits_under_its_old_name(folder):
    before = splits(folder.prepare(rows=corpus(folder)))
    needs, new = get_task("attributes").requirements, folder.split_file.with_name("new.csv")
    moved = prepare(folder.root, needs, DataSettings(), new, folder.cache, 5, True, [folder.split_file])
    assert splits(moved) == before and "splits.csv" in messages(moved, "earlier split")
    assert splits(prepare(folder.root, needs, DataSettings(), new, folder.cache, 6)) == before


@pytest.mark.parametrize(("task", "column"), [("attributes", "speaker"), ("speaker", "sentence")])
@pytest.mark.parametrize("split", ["dev", "test"])
def test_a_split_that_loses_all_its_clips_is_filled_again_for_good(folder, task, column, split):
    rows = corpus(folder, "session")
    before = members(folder.prepare(task, rows), column)
    prepared = folder.prepare(task, [row for row in rows if row[column] not in before[split]])
    assert not kinds(prepared, "error") and members(prepared, column)[split] <= before["train"]
    assert splits(folder.prepare(task)) == splits(prepared)


def test_git_merges_two_clones_rows_and_the_later_split_holds(folder, untrained):
    folder.split_file = untrained.root / "splits/attributes/own.csv"
    rows = corpus(folder)
    folder.prepare(rows=rows[:24])
    untrained.commit()
    tested = set()
    for seed, branch in enumerate(("one", "two")):
        untrained.run("git", "switch", "--create", branch, "main")
        tested |= members(folder.prepare(rows=rows[: 42 + 6 * seed], seed=seed), "speaker")["test"]
        untrained.commit()
    untrained.run("git", "merge", "--no-edit", "one")
    assert members(folder.prepare(rows=rows), "speaker")["test"] == tested


@pytest.mark.parametrize("case", ["speakers", "files", "sentences", "clips"])
@pytest.mark.parametrize("manifest", ["current", "stale"])
def test_a_split_from_the_first_release_follows_the_audio_once_it_is_upgraded(folder, case, manifest):
    task, blank = CASES[case]
    rows = corpus(folder, *blank)
    before = folder.prepare(task, rows)
    copy_assignments(folder.split_file, folder.split_file, lambda group: not group.startswith("audio:"))
    clips = before.clips.drop(columns=["session", "channel"])
    clips = clips.assign(split="train") if manifest == "stale" else clips
    append_assignments(
        folder.split_file, task, rows_of_past_run(clips, read_assignments(folder.split_file, task))
    )
    assert splits(folder.prepare(task, list(renamed(folder, rows)), seed=1)) == splits(before)


@pytest.mark.parametrize("copy", ["{}.mp3", "noisy/{}.wav"])
@pytest.mark.parametrize("task", ["speaker", "attributes"])
def test_the_versions_of_a_recording_are_all_used_and_share_a_split(folder, task, copy):
    rows = corpus(folder, *CASES["clips" if task == "speaker" else "files"][1])
    copies = {row["file"]: folder.clip(copy.format(row["file"].removesuffix(".wav"))) for row in rows}
    clips = folder.prepare(task, rows + [row | {"file": copies[row["file"]]} for row in rows]).clips
    found = dict(zip(clips["file"], clips["split"], strict=True))
    assert [found[file] for file in copies] == [found[file] for file in copies.values()]
    stored = folder.split_file.read_text()
    assert folder.prepare(task, seed=1).clips.equals(clips) and folder.split_file.read_text() == stored


def test_a_copy_that_a_stored_split_separated_from_its_test_clip_is_left_out(folder):
    stored = {row["file"]: "train" for row in folder.rows("ab")} | {"a/3.wav": "dev", "b/3.wav": "dev"}
    stored |= {"a/1.wav": "test", "b/1.wav": "test"}
    stored |= {folder.clip("a/1.mp3", 0.3): "train", folder.clip("b/1.mp3", 2): "train"}
    append_assignments(
        folder.split_file, "speaker", {f"clip:{file}": split for file, split in stored.items()}
    )
    prepared = folder.prepare("speaker")
    del stored["a/1.mp3"]
    assert dict(zip(prepared.clips["file"], prepared.clips["split"], strict=True)) == stored
    assert "a/1.mp3" in messages(prepared, "copies of held-out clips")
