import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from timbrel.corpus.columns import RATINGS
from timbrel.corpus.demo import generate
from timbrel.features.extraction import Extractor
from timbrel.features.view import View


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.wav")}


def test_a_seed_fixes_the_corpus_and_a_larger_one_contains_it(tmp_path):
    for name, seed, speakers in [("small", 0, 2), ("large", 0, 3), ("other", 1, 2)]:
        generate(tmp_path / name, seed, speakers=speakers, sentences=1)
    small = contents(tmp_path / "small")
    assert len(small) == 8
    assert small.items() <= contents(tmp_path / "large").items()
    assert not small.items() & contents(tmp_path / "other").items()


def test_the_planted_speakers_and_ratings_can_be_learnt(folder):
    generate(folder.root)
    for task in ("speaker", "attributes"):
        prepared = folder.prepare(task)
        clips, test = prepared.clips, prepared.clips["split"] == "test"
        assert (prepared.info.synthetic, len(clips)) == (True, 240)
        assert [finding.kind for finding in prepared.findings] == ["same session"] * (task == "speaker")
        frames = Extractor(folder.root, folder.cache).of(View("mfcc"), clips)
        pooled = np.array([np.r_[clip.mean(0), clip.std(0)] for clip in frames])
        if task == "speaker":
            model = LinearDiscriminantAnalysis("lsqr", "auto").fit(pooled[~test], clips["speaker"][~test])
            assert model.score(pooled[test], clips["speaker"][test]) > 0.9
        else:
            for attribute in RATINGS:
                model = make_pipeline(StandardScaler(), RidgeCV()).fit(pooled[~test], clips[attribute][~test])
                assert np.corrcoef(model.predict(pooled[test]), clips[attribute][test])[0, 1] > 0.7
