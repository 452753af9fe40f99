import os
import shutil

import numpy as np
import pandas as pd
import pytest

from timbrel.audio import decoding
from timbrel.audio.finding import find_audio
from timbrel.corpus.demo import generate
from timbrel.features.cache import FeatureCache
from timbrel.features.computing import compute
from timbrel.features.extraction import cache_keys, extract
from timbrel.support.errors import CorpusError
from timbrel.support.files import hash_file

VIEW = "mfcc-stats"


@pytest.fixture
def corpus(tmp_path):
    generate(tmp_path / "corpus", speakers=2, sentences=1)
    return tmp_path / "corpus"


def manifest(root):
    files = [path.relative_to(root).as_posix() for path in find_audio([root])]
    contents = [hash_file(root / file) for file in files]
    return pd.DataFrame({"id": files, "file": files, "content": contents, "start": np.nan, "end": np.nan})


def test_cached_features_are_those_that_prediction_computes_and_join_by_id(corpus, tmp_path):
    clips = manifest(corpus)
    shuffled = list(clips["id"].sample(frac=1, random_state=0))
    features = extract(VIEW, clips, corpus, tmp_path).take(shuffled)
    for file, values in zip(shuffled, features, strict=True):
        np.testing.assert_array_equal(values, compute(VIEW, decoding.load(corpus / file)))


def test_only_new_content_is_extracted(corpus, tmp_path, capsys):
    first, second, *_ = find_audio([corpus])
    spare = shutil.move(second, tmp_path / "spare.wav")
    before = extract(VIEW, manifest(corpus), corpus, tmp_path)
    capsys.readouterr()

    shutil.copyfile(spare, first)
    after = extract(VIEW, manifest(corpus), corpus, tmp_path)
    assert "extracted 1 of 7" in capsys.readouterr().err
    assert not np.array_equal(before[0], after[0])

    first.rename(corpus / "renamed.wav")
    extract(VIEW, manifest(corpus), corpus, tmp_path)
    assert "extracted" not in capsys.readouterr().err


def test_the_key_holds_the_segment_the_view_and_the_library_version(corpus, monkeypatch):
    clip = manifest(corpus)[:1]
    keys = [
        cache_keys(view, each)
        for view in ("is13", "compare2016", "is13@0.9")
        for each in (clip, clip.assign(end=1.0))
    ]
    monkeypatch.setattr("timbrel.features.smile.Smile.describe", lambda _: {"version": "next"})
    assert len({key for (key,) in [*keys, cache_keys("is13", clip)]}) == 7


def test_audio_that_changed_since_it_was_checked_is_not_cached_under_the_old_key(corpus, tmp_path):
    clips = manifest(corpus)
    shutil.copyfile(corpus / clips["file"][1], corpus / clips["file"][0])
    with pytest.raises(CorpusError, match="changed after it was checked"):
        extract(VIEW, clips, corpus, tmp_path)


def test_a_pulled_feature_set_fills_a_new_cache_unless_it_is_damaged(corpus, tmp_path):
    clips, folder = manifest(corpus), tmp_path / "set"
    features = extract(VIEW, clips, corpus, tmp_path / "first")
    features.save(folder)
    FeatureCache(tmp_path / "first").describe(folder, cache_keys(VIEW, clips))
    shutil.rmtree(corpus)

    FeatureCache(tmp_path / "second").absorb(folder)
    np.testing.assert_array_equal(extract(VIEW, clips, corpus, tmp_path / "second").values, features.values)

    np.save(folder / "values.npy", features.values + 1)
    FeatureCache(tmp_path / "third").absorb(folder)
    assert not list(FeatureCache(tmp_path / "third").entries())


def test_pruning_keeps_what_was_used_lately(corpus, untrained):
    clips, cache = manifest(corpus), untrained.project.cache
    extract(VIEW, clips, corpus, cache)
    for _, path, _ in FeatureCache(cache).entries():
        os.utime(path, (0, 0))
    extract(VIEW, clips[:3], corpus, cache)
    assert "Removed 5 entries" in untrained.run("timbrel", "cache", "prune").out
    assert untrained.run("timbrel", "cache").out.splitlines()[-1].split()[1] == "3"
