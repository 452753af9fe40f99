import json
from dataclasses import replace

import numpy as np
import pytest

from timbrel.corpus import expectations
from timbrel.corpus.expectations import validate_corpus, validate_features
from timbrel.corpus.settings import DataSettings
from timbrel.support.errors import CorpusError
from timbrel.tasks.catalogue import get_task


@pytest.fixture(scope="module")
def prepared(new_folder):
    folder = new_folder()
    folder.write(folder.rows())
    return {task: folder.prepare(task, scale=(1, 5)) for task in ("attributes", "speaker")}


def altered(prepared, **values):
    """`prepared` with these values in its first test clip."""
    clips = prepared.clips.copy()
    clips.loc[clips["split"].eq("test").idxmax(), list(values)] = list(values.values())
    return replace(prepared, clips=clips)


@pytest.mark.parametrize("task", ["attributes", "speaker"])
def test_a_sound_corpus_passes_quietly(prepared, task, capfd):
    results = json.loads(
        json.dumps(validate_corpus(prepared[task], get_task(task).requirements, DataSettings()))
    )
    assert {result["suite"] for result in results} == {"manifest", "audio", "splits"}
    assert all(list(result) == ["suite", "expectation", "column", "success", "detail"] for result in results)
    assert all(result["success"] for result in results)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("task", "values", "failure"),
    [
        ("attributes", {"arousal": 9}, r"be_between\(arousal\): 1 of 25 rows fail; id ./1.wav has 9"),
        ("attributes", {"arousal": np.nan}, r"\(labels\).*has 0"),
        ("attributes", {"split": "train"}, r"splits: .*has 2"),
        ("attributes", {"split": "holdout"}, r"equal_set\(split\): .*holdout"),
        ("speaker", {"id": "e/5.wav"}, r"be_unique\(id\)"),
        ("speaker", {"speaker": ""}, r"\(labels\).*has 0"),
        ("speaker", {"speaker": "stranger"}, r"\(train_clips\).*stranger"),
        ("speaker", {"rms": np.nan}, r"not_be_null\(rms\)"),
        ("speaker", {"duration": 0.01, "peak": 0}, r"\(duration\).*\n.*\(peak\)"),
    ],
)
def test_each_broken_promise_fails(prepared, task, values, failure):
    with pytest.raises(CorpusError, match=failure):
        validate_corpus(altered(prepared[task], **values), get_task(task).requirements, DataSettings())


def test_an_empty_manifest_fails(prepared):
    empty = replace(prepared["speaker"], clips=prepared["speaker"].clips[:0])
    with pytest.raises(CorpusError, match="row_count"):
        validate_corpus(empty, get_task("speaker").requirements, DataSettings())


def test_features(monkeypatch):
    monkeypatch.setattr(expectations, "BLOCK_VALUES", 64)
    values = np.random.default_rng(0).normal(size=(100, 8)).astype(np.float32)
    values[:, 0] = 1
    assert {(result["suite"], result["success"]) for result in validate_features("mfcc", values)} == {
        ("features.mfcc", True)
    }
    values[50, 3], values[99, 5], values[0, 6] = np.nan, -np.inf, 1e35
    with pytest.raises(CorpusError, match=r"dimension 3 has 1; dimension 5 has 1.*\n.*dimension 6"):
        validate_features("mfcc", values)


@pytest.mark.parametrize(
    ("shape", "failure"), [((9, 4), "varies"), ((0, 4), "frames"), ((0, 0), "row_count")]
)
def test_constant_or_absent_features_fail(shape, failure):
    with pytest.raises(CorpusError, match=failure):
        validate_features("mfcc", np.ones(shape, np.float32))
