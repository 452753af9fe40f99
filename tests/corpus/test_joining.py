"""Several corpora as one."""

from dataclasses import replace

import pytest

from timbrel.corpus.joining import join
from timbrel.corpus.manifest import has_errors
from timbrel.corpus.summary import describe_splits
from timbrel.tasks.catalogue import get_task

NEEDS = get_task("attributes").requirements


@pytest.fixture
def two(new_folder):
    first, second = new_folder(), new_folder()
    second.seeds = iter(range(1000, 2000))
    first.write(first.rows())
    second.write([row | {"arousal": 25 * (row["arousal"] - 1)} for row in second.rows()])
    return first, second


def joined(*prepared):
    named = [
        replace(each, info=replace(each.info, name=name)) for each, name in zip(prepared, "xy", strict=True)
    ]
    return join(named, NEEDS)


def test_each_keeps_its_split_and_its_people_and_ratings_share_one_scale(two):
    alone = two[0].prepare(scale=(1, 5)), two[1].prepare(scale=(0, 100), seed=3)
    clips = joined(*alone).clips
    first, second = (clips[clips["corpus"] == name].reset_index(drop=True) for name in "xy")
    assert first.drop(columns="corpus").equals(alone[0].clips)
    assert list(second["split"]) == list(alone[1].clips["split"])
    assert clips["speaker"].nunique() == 10 and clips["id"].is_unique
    assert list(second["arousal"]) == pytest.approx(list(first["arousal"]))


def test_ratings_on_an_unknown_scale_are_not_joined(two):
    findings = joined(two[0].prepare(scale=(1, 5)), two[1].prepare()).findings
    assert has_errors(findings) and "data.scale" in findings[-1].message


def test_audio_that_one_tests_on_never_trains_in_the_other_nor_does_its_speaker(two):
    first = two[0].prepare(scale=(1, 5))
    tested = first.clips.query("split == 'test'").iloc[0]
    twin = two[1].prepare(scale=(0, 100)).clips.query("split == 'train'").iloc[0]
    (two[1].root / twin["file"]).write_bytes((two[0].root / tested["file"]).read_bytes())
    clips = joined(first, two[1].prepare(scale=(0, 100))).clips
    assert list(clips.loc[clips["sound"] == tested["sound"], "split"]) == ["test"]
    assert f"y/{twin['speaker']}" not in set(clips["speaker"]) and len(clips) == 45


def test_a_further_corpus_that_only_trains_is_described_so(two):
    prepared = two[0].prepare()
    only_train = replace(prepared, clips=prepared.clips.assign(split="train"))
    assert describe_splits(only_train).splitlines()[1:] == ["  dev    no clips", "  test   no clips"]
