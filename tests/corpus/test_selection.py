"""A table's other columns, filters, merged emotions, and clips that have only a category."""

import pytest

from timbrel.corpus.manifest import data_hash, has_errors
from timbrel.corpus.prepare import read_whole
from timbrel.corpus.settings import DataSettings
from timbrel.corpus.slices import slices, values_of
from timbrel.support.errors import CorpusError


def with_languages(folder):
    return [row | {"Language": "Danish" if row["sentence"] < "4" else "English"} for row in folder.rows()]


def messages(prepared, severity):
    return " ".join(finding.message for finding in prepared.findings if finding.severity == severity)


def test_any_other_column_travels_and_changes_no_hash(folder):
    rows = with_languages(folder)
    rows[0]["Language"], rows[1]["Language"] = " danish ", "n/a"
    clips = folder.prepare(rows=rows).clips
    assert {name: mask.sum() for name, mask in slices(clips, ["language"]).items()} == {
        "language: Danish": 14,
        "language: English": 10,
    }
    plain = folder.prepare(rows=[{key: row[key] for key in row if key != "Language"} for row in rows]).clips
    assert data_hash(plain) == data_hash(clips)
    with pytest.raises(CorpusError, match=r'no column "sex".*Language'):
        values_of(clips, "sex")


def test_a_column_that_describes_the_raters_is_not_the_clips(folder):
    rows = [
        row | {"rater": rater, "age": age} for row in with_languages(folder) for rater, age in ("x2", "y3")
    ]
    clips = folder.prepare(rows=rows).clips
    assert set(values_of(clips, "age")) == {""} and set(values_of(clips, "language")) == {"Danish", "English"}


def test_train_on_one_language_and_test_on_another_moves_no_speaker(folder):
    whole = folder.prepare("emotion", with_languages(folder)).clips
    clips = folder.prepare(
        "emotion", train_on={"language": "danish"}, test_on={"language": ["English"]}
    ).clips
    assert ((values_of(clips, "language") == "English") == (clips["split"] == "test")).all()
    assert set(zip(clips["speaker"], clips["split"], strict=True)) == set(
        zip(whole["speaker"], whole["split"], strict=True)
    )
    slip = folder.prepare("emotion", train_on={"language": "Dansk"})
    assert 'No clip has "Dansk" for language. Its values: Danish, English' in messages(slip, "error")


def test_classes_are_merged_and_left_out_under_any_of_their_names(folder):
    rows = [
        row | {"emotion": ("exc", "happy", "sad", "anger", "calm")[int(row["sentence"]) - 1]}
        for row in folder.rows()
    ]
    clips = folder.prepare(
        "emotion", rows, merge={"Excitement": "joy"}, emotions=["happiness", "sad", "angry"]
    ).clips
    assert clips["emotion"].value_counts().to_dict() == {"happy": 10, "sad": 5, "angry": 5}
    assert "two classes or more" in messages(folder.prepare("emotion", emotions=["sad"]), "error")


def test_clips_with_only_a_category_train_and_never_reach_test(folder):
    rated = folder.rows()
    before = folder.prepare(rows=rated).clips
    extra = [row | {"arousal": ""} for row in folder.rows("abcdez", "6")]
    prepared = folder.prepare(rows=rated + extra)
    assert not has_errors(prepared.findings)
    teaching = prepared.clips[prepared.clips["arousal"].isna()]
    expected = {
        speaker: split for speaker, split in before[["speaker", "split"]].to_numpy() if split != "test"
    }
    assert dict(teaching[["speaker", "split"]].to_numpy()) == expected | {"z": "train"}


def test_a_corpus_too_small_to_split_can_be_read_whole(folder):
    folder.write([row | {"split": "test2"} for row in folder.rows("a")])
    read = read_whole(folder.root, DataSettings(), folder.cache)
    assert not has_errors(read.findings) and list(read.clips["split"]) == ["test2"] * 5
