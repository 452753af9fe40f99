import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

from timbrel.audio import decoding
from timbrel.audio.finding import find_audio
from timbrel.corpus.demo import generate
from timbrel.features.cache import FeatureCache
from timbrel.features.computing import compute
from timbrel.features.extraction import Extractor, clip_hashes
from timbrel.features.feature_set import FeatureSet
from timbrel.features.view import View
from timbrel.support.errors import CorpusError
from timbrel.support.files import hash_file

VIEW = View("mfcc-stats")


@pytest.fixture
def corpus(tmp_path):
    generate(tmp_path / "corpus", speakers=2, sentences=1)
    return tmp_path / "corpus"


def cache_keys(view, clips):
    return list(f"{view.file_name}-{Extractor(Path(), Path()).version(view)[:16]}/" + clip_hashes(clips))


def manifest(root):
    files = [path.relative_to(root).as_posix() for path in find_audio([root])]
    contents = [hash_file(root / file) for file in files]
    return pd.DataFrame({"id": files, "file": files, "content": contents, "start": np.nan, "end": np.nan})


def test_cached_features_are_those_that_prediction_computes_and_join_by_id(corpus, tmp_path):
    clips = manifest(corpus)
    shuffled = list(clips["id"].sample(frac=1, random_state=0))
    features = Extractor(corpus, tmp_path).of(VIEW, clips).take(shuffled)
    for file, values in zip(shuffled, features, strict=True):
        np.testing.assert_array_equal(values, compute(VIEW, decoding.load(corpus / file)))


def test_only_new_content_is_extracted(corpus, tmp_path, capsys):
    first, second, *_ = find_audio([corpus])
    spare = shutil.move(second, tmp_path / "spare.wav")
    before = Extractor(corpus, tmp_path).of(VIEW, manifest(corpus))
    capsys.readouterr()

    shutil.copyfile(spare, first)
    after = Extractor(corpus, tmp_path).of(VIEW, manifest(corpus))
    assert "extracted 1 of 7" in capsys.readouterr().err
    assert not np.array_equal(before[0], after[0])

    first.rename(corpus / "renamed.wav")
    Extractor(corpus, tmp_path).of(VIEW, manifest(corpus))
    assert "extracted" not in capsys.readouterr().err


def test_the_key_holds_the_segment_the_view_and_the_library_version(corpus, monkeypatch):
    clip = manifest(corpus)[:1]
    keys = [
        cache_keys(view, each)
        for view in (View("is13"), View("compare2016"), View("is13", speed=0.9), View("is13", "speech"))
        for each in (clip, clip.assign(end=1.0))
    ]
    monkeypatch.setattr("timbrel.features.smile.Smile.describe", lambda _: {"version": "next"})
    assert len({key for (key,) in [*keys, cache_keys(View("is13"), clip)]}) == 9


def test_audio_that_changed_since_it_was_checked_is_not_cached_under_the_old_key(corpus, tmp_path):
    clips = manifest(corpus)
    shutil.copyfile(corpus / clips["file"][1], corpus / clips["file"][0])
    with pytest.raises(CorpusError, match="changed after it was checked"):
        Extractor(corpus, tmp_path).of(VIEW, clips)


def test_a_pulled_feature_set_fills_a_new_cache_unless_it_is_damaged(corpus, tmp_path):
    clips, folder = manifest(corpus), tmp_path / "set"
    features = Extractor(corpus, tmp_path / "first").of(VIEW, clips)
    FeatureSet.written(folder, features.ids, features)
    FeatureCache(tmp_path / "first").describe(folder, cache_keys(VIEW, clips))
    shutil.rmtree(corpus)

    FeatureCache(tmp_path / "second").absorb(folder)
    np.testing.assert_array_equal(
        Extractor(corpus, tmp_path / "second").of(VIEW, clips).values, features.values
    )

    np.save(folder / "values.npy", features.values + 1)
    FeatureCache(tmp_path / "third").absorb(folder)
    assert not list(FeatureCache(tmp_path / "third").entries())


def test_pruning_keeps_what_was_used_lately(corpus, untrained):
    clips, cache = manifest(corpus), untrained.project.cache
    Extractor(corpus, cache).of(VIEW, clips)
    for _, path, _ in FeatureCache(cache).entries():
        os.utime(path, (0, 0))
    Extractor(corpus, cache).of(VIEW, clips[:3])
    assert "Removed 5 entries" in untrained.run("timbrel", "cache", "prune").out
    assert untrained.run("timbrel", "cache").out.splitlines()[-1].split()[1] == "3"


def test_each_channel_of_a_file_has_its_own_features(corpus, tmp_path):
    left, right = (decoding.load(path)[:12_000] for path in find_audio([corpus])[:2])
    (root := tmp_path / "calls").mkdir()
    soundfile.write(root / "call.wav", np.stack([left, right], 1), 16_000)
    clips = (
        manifest(root).loc[[0, 0, 0]].assign(id=list("abc"), channel=[0, 1, np.nan]).reset_index(drop=True)
    )
    for found, samples in zip(
        Extractor(root, tmp_path).of(VIEW, clips), (left, right, (left + right) / 2), strict=True
    ):
        np.testing.assert_allclose(found, compute(VIEW, samples), atol=1e-4)
