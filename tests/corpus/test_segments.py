"""Times and channels, as people give them."""

import numpy as np
import pandas as pd
import pytest
from corpus.findings import kinds, messages

from timbrel.audio import decoding
from timbrel.corpus.manifest import data_hash
from timbrel.support.errors import CorpusError
from timbrel.support.files import hash_bytes

TIMES = [(0.0, 0.8), (0.8, 1.6), (1.6, 2.4), (2.4, 3.2)]


def turns(folder, cells):
    """Four turns of each of two speakers, whose times `cells` writes."""
    files = {name: folder.clip(f"{name}.wav", 3.5) for name in "ab"}
    return [{"file": files[name], "speaker": name} | cells(*times) for name in files for times in TIMES]


@pytest.mark.parametrize(
    "cells",
    [
        lambda start, end: {"start": start, "duration": 0.8},
        lambda start, end: {"offset": start, "duration": "0,8"},
        lambda start, end: {"Begin Time": start, "Length (s)": 0.8},
        lambda start, end: {"end": end, "dur": 0.8, "start": start},
        lambda start, end: {"onset": start, "offset": end},
        lambda start, end: {"from": start, "to": end},
        lambda start, end: {"tmin": f"{start} s", "tmax": f"PT{end}S"},
        lambda start, end: {"start_ms": round(1000 * start), "End (ms)": round(1000 * end)},
        lambda start, end: {"start": f"0:{start:04.1f}", "stop_time": f"00:00:{end:06.3f}".replace(".", ",")},
        lambda start, end: {
            "start": pd.Timedelta(seconds=start),
            "end": pd.Timedelta(milliseconds=round(1000 * end)),
        },
    ],
)
def test_every_way_of_giving_a_segment(folder, cells):
    prepared = folder.prepare("speaker", turns(folder, cells))
    assert not kinds(prepared, "error") | kinds(prepared, "dropped")
    assert prepared.clips["id"].tolist() == [
        f"{name}.wav@{start}-{end}" for name in "ab" for start, end in TIMES
    ]
    assert set(prepared.clips["duration"]) == {0.8}


def test_minutes_and_the_end_of_the_file(folder):
    rows = [{"file": folder.clip("a.wav", 62), "speaker": "a", "start": "1:01.5", "end": "NaT"}]
    assert folder.prepare("speaker", rows).clips[["id", "duration"]].to_numpy().tolist() == [
        ["a.wav@61.5-", 0.5]
    ]


def test_a_start_with_an_unknown_partner_is_ambiguous(folder):
    rows = turns(folder, lambda start, end: {"start": start, "slut": end})
    with pytest.raises(CorpusError, match=r"columns: \{end: slut\}"):
        folder.prepare("speaker", rows)
    assert set(folder.prepare("speaker", columns={"end": "slut"}).clips["duration"]) == {0.8}
    assert folder.prepare("speaker", columns={"end": ""}).clips["end"].isna().all()


def test_columns_that_only_describe_a_file_change_nothing(folder):
    rows = folder.rows()
    folder.clip("a/1.wav", channels=2)
    expected = data_hash(folder.prepare(rows=rows).clips)
    for extra in ({"duration": 0.2}, {"channel": "phone"}, {"from": "Al", "to": "Bo"}, {"rater": "me"}):
        assert data_hash(folder.prepare(rows=[row | extra for row in rows]).clips) == expected
    assert data_hash(folder.prepare(rows=rows[:1] + [r | {"channel": 1} for r in rows[1:]]).clips) == expected


def test_a_bad_cell_breeds_no_duplicates(folder):
    rows = turns(folder, lambda start, end: {"start": start, "end": end})
    for row in rows[:2]:
        row.update(start="soon", end="later")
    prepared = folder.prepare("speaker", rows)
    assert messages(prepared, "not a number").count("expected seconds") == 4
    assert not kinds(prepared, "dropped")
    assert kinds(folder.prepare("speaker", rows[:2]), "error") == {"not a number"}


def calls(folder, *sides):
    """Two calls, with a speaker on each side who talks over the other."""
    files = [folder.clip(f"call{number}.wav", 3.2, channels=2) for number in range(2)]
    return [
        {
            "file": file,
            "channel": side,
            "speaker": f"{file[4]}{index}",
            "start": start,
            "end": end,
            "arousal": 1,
        }
        for file in files
        for index, side in enumerate(sides)
        for start, end in TIMES
    ]


@pytest.mark.parametrize("task", ["attributes", "speaker"])
@pytest.mark.parametrize("sides", [(0, 1), (1, 2), ("A", "B"), ("Left", "R"), ("ch0", "1.0")])
def test_each_clip_comes_from_its_own_channel(folder, task, sides):
    prepared = folder.prepare(task, calls(folder, *sides))
    assert not kinds(prepared, "error") | kinds(prepared, "dropped")
    assert prepared.clips["channel"].tolist() == [float(name[1]) for name in prepared.clips["speaker"]]
    right = decoding.load(folder.root / "call0.wav", channel=1)
    clips = prepared.clips.set_index("id")
    assert clips.loc["call0.wav@0.0-0.8#1", "sound"] == hash_bytes(right[:12_800].data)
    assert data_hash(prepared.clips) != data_hash(prepared.clips.assign(channel=np.nan))


@pytest.mark.parametrize(
    ("sides", "kind"),
    [((1,), "ambiguous channel"), (("agent", "caller"), "unknown channel"), ((0, 2), "no such channel")],
)
def test_a_channel_that_cannot_be_told(folder, sides, kind):
    prepared = folder.prepare(rows=calls(folder, *sides))
    assert messages(prepared, kind)
    assert kinds(prepared, "error")


def test_the_mix_overlaps_each_of_its_channels(folder):
    rows = [row | {"split": "test" if row["start"] else "train"} for row in calls(folder, 0, 1)]
    rows.append(rows[0] | {"channel": "", "start": 1, "end": 2})
    assert "row 18 (call0.wav): it overlaps the test" in messages(folder.prepare("speaker", rows), "leak")


def test_clips_drawn_before_their_channel_and_duration_were_read_stay(folder):
    rows = [row | {"end": "", "duration": 0.8} for row in calls(folder, 0, 1)]
    drawn = dict(zip((0.0, 0.8, 1.6, 2.4), ("dev", "train", "test", "train"), strict=True))
    lines = [f"1,speaker,clip:call{n}.wav@{start}-,{split}\n" for n in "01" for start, split in drawn.items()]
    folder.split_file.write_text("".join(lines))
    clips = folder.prepare("speaker", rows).clips
    assert clips["split"].tolist() == clips["start"].map(drawn).tolist()
    assert folder.split_file.read_text().startswith("".join(lines))
    assert folder.split_file.read_text().count(",clip:") == len(lines)
