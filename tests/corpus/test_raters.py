import re

import numpy as np
import pytest
from corpus.findings import kinds, messages

from timbrel.corpus.prepare import prepare
from timbrel.corpus.requirements import Requirements
from timbrel.corpus.settings import DataSettings


def rated(rows, header="rater", **columns):
    """Three rows for each of `rows`, with these values in turn."""
    return [
        row | {header: f"r{rater}"} | {name: values[rater] for name, values in columns.items()}
        for rater in range(3)
        for row in rows
    ]


@pytest.mark.parametrize("header", ["rater", "Annotator ID", "WorkerId"])
def test_mean_ratings_and_the_majority(folder, header):
    rows = rated(
        folder.rows(), header, arousal=(4, 4.5, 5), valence=(1, "", 2), emotion=("sad", "Anger", "ang")
    )
    prepared = folder.prepare(rows=[*rows, rows[0]])
    assert not kinds(prepared, "error") | kinds(prepared, "dropped")
    assert prepared.clips[["arousal", "valence", "emotion"]].to_numpy().tolist() == [[4.5, 1.5, "angry"]] * 25


def test_a_tie_gives_no_emotion(folder):
    prepared = folder.prepare(rows=rated(folder.rows(), emotion=("sad", "angry", "")))
    assert set(prepared.clips["emotion"]) == {""}
    assert "25 clips" in messages(prepared, "tied votes")


def test_faults_are_found_by_row_and_counted_by_clip(folder):
    rows = rated(folder.rows())
    rows[26]["arousal"], rows[27]["speaker"] = 99, "b"
    (folder.root / "a/1.wav").unlink()
    prepared = folder.prepare(rows=rows)
    assert "row 28 (a/2.wav): arousal is 99" in messages(prepared, "off the scale")
    assert "the speaker as a and b" in messages(prepared, "raters' rows differ")
    assert "1 of 25 clips" in messages(prepared, "too many unusable")


def test_rows_without_raters_get_the_advice(folder):
    prepared = folder.prepare(rows=rated(folder.rows(), "who", arousal=(1, 2, 3)))
    assert "data.columns.rater" in messages(prepared, "conflicting duplicate")


def test_agreement_recovers_planted_noise(folder):
    rng = np.random.default_rng(0)
    clips = [row | {"arousal": rng.normal()} for row in folder.rows("abcdefghijklmnopqrst", range(20))]
    rows = [row | {"arousal": row["arousal"] + rng.normal()} for row in rated(clips)]
    figures = re.findall(r"0\.\d\d", messages(folder.prepare(rows=rows), "rater agreement"))
    # With unit variance in truth and noise: 2 / (2 + 1.5), and the root of 1 / (1 + 1 / 3).
    assert list(map(float, figures)) == pytest.approx([0.571, 0.866], abs=0.05)
    assert not messages(folder.prepare("speaker"), "rater agreement")


def test_agreement_on_categories(folder):
    rows = folder.rows(sentences="12")
    folder.write(rated(rows[:5], emotion=["sad"] * 3) + rated(rows[5:], emotion=("sad", "sad", "angry")))
    needs = Requirements("emotion", ("emotion",), "speakers")
    prepared = prepare(folder.root, needs, DataSettings(), folder.split_file, folder.cache, 0)
    # 15 votes agree, 5 differ, and for 10 the others tie.
    assert "in 75% of votes over 10 clips" in messages(prepared, "rater agreement")
