import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from corpus.findings import kinds, messages

from timbrel.audio import decoding
from timbrel.corpus.expectations import validate_corpus
from timbrel.corpus.settings import DataSettings
from timbrel.features.extraction import Extractor
from timbrel.features.view import View
from timbrel.support.errors import CorpusError
from timbrel.tasks.catalogue import get_task


@pytest.fixture
def decoded(monkeypatch):
    """What the decoder has been given."""
    paths, load = [], decoding.load
    monkeypatch.setattr(decoding, "load", lambda path, **which: (paths.append(path), load(path, **which))[1])
    return paths


@pytest.fixture
def troubled(folder):
    """A corpus with one fault in each of rows 2 to 12; the kind of each fault, by row."""
    rows = folder.rows("abcdef")
    (folder.root / "a/1.wav").unlink()
    (folder.root / "a/2.wav").write_bytes(b"")
    (folder.root / "a/3.wav").write_bytes(b"<html>")
    os.truncate(folder.root / "a/4.wav", 7000)
    folder.clip("a/5.wav", level=0)
    folder.clip("b/1.wav", seconds=0.1)
    folder.copy("c/2.wav", "b/2.wav")
    rows[7]["arousal"], rows[8]["arousal"] = "high", 99
    rows[9] |= {"start": 5, "end": 6}
    rows[10] = rows[-1] | {"file": folder.copy(rows[-1]["file"], "z.wav")}
    folder.write(rows)
    audio_faults = ["missing", "empty", "undecodable", "truncated", "silent", "too short"]
    others = ["conflicting duplicate", "not a number", "off the scale", "bad segment", "duplicate"]
    return dict(enumerate(audio_faults + others, 2))


def test_every_problem_is_listed_at_once_by_row(folder, troubled, run):
    prepared = folder.prepare()
    for row, kind in troubled.items():
        assert f"manifest.csv row {row} (" in messages(prepared, kind)
    assert 'row 9 (b/3.wav): arousal is "high", expected a number. Correct it' in messages(
        prepared, "not a number"
    )
    assert kinds(prepared, "error") == {"not a number", "off the scale", "too many unusable"}
    assert not folder.split_file.exists()
    with pytest.raises(CorpusError) as raised:
        validate_corpus(prepared, get_task("attributes").requirements, DataSettings())
    checked = run("check", folder.root)
    assert checked.exit_code == 1
    for finding in prepared.findings:
        assert finding.message in str(raised.value)
        assert finding.message in checked.output


def test_a_few_unusable_clips_are_left_out_and_more_stop_the_run(folder):
    rows = folder.rows("abcdefghij")
    folder.clip("a/1.wav", level=0)
    prepared = folder.prepare(rows=rows)
    assert [(found.severity, found.file) for found in prepared.findings] == [("dropped", "a/1.wav")]
    assert len(prepared.clips) == 49
    folder.clip("a/2.wav", seconds=2)
    assert "2 of 50 clips (4.0%)" in messages(folder.prepare(max_clip_seconds=1), "too many unusable")
    assert not kinds(folder.prepare(max_clip_seconds=1, max_unusable=0.04), "error")


def test_nothing_usable_is_an_error_whatever_the_share(folder):
    prepared = folder.prepare(rows=[{"file": "gone.wav", "arousal": 1}], max_unusable=1)
    assert kinds(prepared, "error") == {"no clips"}


def test_one_identical_copy_stays_and_conflicting_ones_all_go(folder):
    rows = folder.rows()
    rows += [rows[0], rows[1] | {"file": folder.copy("a/2.wav", "z.wav"), "emotion": "happy"}]
    files = folder.prepare(rows=rows, max_unusable=0.2).clips["file"].tolist()
    assert files == [row["file"] for row in rows[:25] if row["file"] != "a/2.wav"]


def test_ratings(folder):
    rows = folder.rows()
    rows[0]["arousal"], rows[1]["arousal"], rows[2]["arousal"] = "N/A", "7", "3,5"
    rows[0]["emotion"] = ""  # or that would still teach
    prepared = folder.prepare(rows=rows)
    assert (kinds(prepared, "error"), kinds(prepared, "note")) == (set(), {"unlabelled"})
    assert prepared.clips["arousal"].tolist()[:2] == [7, 3.5]
    assert "arousal is 7, far from the scale of 1 to 5" in messages(
        folder.prepare(scale=(1, 5)), "off the scale"
    )
    rows[3]["valence"] = 2
    assert "23 clips have other ratings but no valence" in messages(folder.prepare(rows=rows), "partly rated")
    for row in rows[:10]:
        row["arousal"] = -999
    rows[10]["arousal"] = "inf"
    assert kinds(folder.prepare(rows=rows), "error") == {"off the scale", "not a number"}
    assert [finding.kind for finding in folder.prepare("speaker").findings] == ["same session"]


def test_a_long_recording_is_decoded_once_for_all_its_rows_and_then_never(folder, decoded):
    file = folder.clip("long.wav", 10)
    rows = [
        {"file": file, "speaker": "abcde"[n // 2], "start": n or "", "end": n + 1, "arousal": 1}
        for n in range(10)
    ]
    clips = folder.prepare(rows=rows).clips
    assert clips["id"].tolist()[:2] == ["long.wav@-1.0", "long.wav@1.0-2.0"]
    assert (clips["duration"].tolist(), clips["sound"].nunique()) == ([1] * 10, 10)
    pd.testing.assert_frame_equal(folder.prepare().clips, clips)
    assert decoded == [folder.root / "long.wav"]


def test_features_follow_the_audio_not_its_name(folder, decoded):
    def features():
        found = Extractor(folder.root, folder.cache).of(View("mfcc"), folder.prepare().clips)
        return dict(zip(found.ids, found, strict=True))

    folder.write(folder.rows("abc", "1"))
    before = features()
    assert not np.allclose(before["a/1.wav"], before["b/1.wav"])
    stat = (folder.root / "a/1.wav").stat()
    os.utime(folder.root / folder.clip("a/1.wav"), ns=(stat.st_atime_ns, stat.st_mtime_ns))
    decoded.clear()
    after = features()
    assert len(decoded) == 2  # once to check, once to extract
    assert not np.allclose(after["a/1.wav"], before["a/1.wav"])
    assert np.array_equal(after["b/1.wav"], before["b/1.wav"])


def test_racing_runs_share_one_cache_and_split_file(folder):
    folder.write(folder.rows())
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda seed: folder.prepare(seed=seed).clips, range(4)))
    for clips in results[1:]:
        pd.testing.assert_frame_equal(clips, results[0])


def test_check_outside_a_project_writes_nothing(corpora, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run("check", corpora / "emodb")
    assert result.exit_code == 0
    assert "speaker: usable" in result.output
    assert "258 clips, 10 speakers, 5 sentences" in result.output
    assert not list(tmp_path.iterdir())
    assert run("check", corpora / "emodb", "--task", "attributes").exit_code == 1


def test_check_uses_the_projects_settings_and_split_file(folder, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder.write([{"file": row["file"], "who": row["speaker"]} for row in folder.rows()])
    assert run("check", "corpus").exit_code == 1
    assert run("check", "corpus/manifest.csv", "--column", "speaker=who").exit_code == 0
    (tmp_path / "params.yaml").write_text(
        "tasks: {speaker: {corpus: corpus, name: mine, data: {columns: {speaker: who}}}}"
    )
    assert run("check", "corpus").exit_code == 0
    assert not (tmp_path / "splits").exists()
    (tmp_path / "splits/speaker").mkdir(parents=True)
    lines = "".join(f"1,speaker,clip:a/{take}.wav,test\n" for take in "12345")
    (tmp_path / "splits/speaker/mine.csv").write_text(lines)
    assert "the speaker a has no training clip" in run("check", "corpus").output
    shutil.copytree(folder.root, tmp_path / "other")
    assert run("check", "other").exit_code == 1


def test_a_name_that_is_not_utf8_costs_only_its_clip(folder):
    folder.rows()
    folder.clip(os.fsdecode(b"a/s\xf8ren.wav"))
    prepared = folder.prepare("speaker", max_unusable=0.1)
    assert (len(prepared.clips), kinds(prepared, "dropped")) == (25, {"garbled name"})
