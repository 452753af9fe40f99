"""Conditions: what each does to a signal, how they are seeded, and who gets them."""

import numpy as np
import pandas as pd
import pytest
import scipy.signal
import soundfile

from timbrel.audio import conditions, simulation
from timbrel.audio.samples import SAMPLE_RATE
from timbrel.corpus.demo import generate
from timbrel.features.computing import under
from timbrel.features.extraction import Extractor, chosen_for, clips_of
from timbrel.features.view import View
from timbrel.pipeline import fingerprints
from timbrel.support.errors import SettingsError
from timbrel.tasks.attributes.settings import PAPER, AttributeParams, AttributeSettings

HISS = np.random.default_rng(0).normal(0, 0.05, 2 * SAMPLE_RATE).astype(np.float32)


def changed(effect, samples=HISS, seed=0, **sources):
    return getattr(conditions, effect)(samples, np.random.default_rng(seed), conditions.Sources(**sources))


def decibels_in(samples, low, high):
    hertz, power = scipy.signal.welch(samples, SAMPLE_RATE, nperseg=1024)
    return 10 * np.log10(power[(hertz >= low) & (hertz <= high)].mean())


@pytest.mark.parametrize("effect", conditions.EFFECTS)
@pytest.mark.parametrize(
    "samples", [HISS[:3200], 19 * HISS.clip(-0.05, 0.05), 0 * HISS], ids=["short", "loud", "silent"]
)
def test_any_clip_gives_samples_within_full_scale(effect, samples):
    for seed in range(4):
        result = conditions.apply(samples, [(effect, 1)], np.random.default_rng(seed), conditions.Sources())
        assert (
            result.dtype == np.float32 and len(result) >= len(samples) - 2 and np.abs(result).max() < 1.0001
        )


@pytest.mark.parametrize("recorded", [(), (np.sin(np.arange(999.0)),)], ids=["made up", "recorded"])
def test_noise_is_added_at_the_ratio_asked_for(recorded):
    added = changed("noise", noise=recorded, snr_range=(6, 6)) - HISS
    assert 20 * np.log10(HISS.std() / added.std()) == pytest.approx(6, abs=0.01)


def test_a_telephone_keeps_its_band_alone():
    for seed in range(6):
        call = changed("telephone", seed=seed)
        assert decibels_in(call, 500, 3000) > max(
            decibels_in(call, 20, 80) + 12, decibels_in(call, 4400, 8000) + 50
        )


def test_a_codec_is_lossy_and_keeps_the_signal():
    tone = np.sin(2 * np.pi * 440 * np.arange(SAMPLE_RATE) / SAMPLE_RATE).astype(np.float32) / 4
    for seed in range(4):
        coded = changed("codec", tone, seed)
        assert decibels_in(coded, 400, 480) > decibels_in(coded, 1000, 8000) + 30
        assert not np.allclose(coded[: len(tone)], tone, atol=1e-3)


def test_made_up_rooms_ring_for_as_long_as_real_ones():
    seconds = []
    for seed in range(30):
        left = np.cumsum(simulation.room_response(np.random.default_rng(seed))[:160:-1] ** 2)[::-1]
        seconds.append(3 * np.argmax(left < left[0] / 100) / SAMPLE_RATE)  # from the first 20 dB of decay
    assert 0.05 < min(seconds) < 0.2 and 0.5 < max(seconds) < 1


def test_a_measured_response_is_applied_without_its_leading_silence():
    echo = np.zeros(9000, np.float32)
    echo[[5000, 8000]] = 1, 0.5
    heard = changed("room", rooms=[echo])
    correlation = scipy.signal.correlate(heard, HISS)[len(HISS) - 1 :]
    assert sorted(np.argsort(-correlation)[:2]) == [160, 3160]
    assert heard.std() == pytest.approx(HISS.std(), rel=1e-4)


def test_draws_follow_the_clips_content_and_no_purpose_shares_one():
    params = AttributeParams(corpus="x", model={"noise": {"copies": 1}}, scoring={"conditions": ["noise"]})
    drawn = [*params.start().training_conditions(), params.dev_condition(), *params.test_conditions()]
    versions = [under(condition, HISS, {}).tobytes() for condition in drawn]
    assert len(set(versions)) == 5
    assert versions == [under(condition, HISS.copy(), {}).tobytes() for condition in drawn]


def test_a_large_corpus_gets_a_bounded_number_of_copies_and_keeps_them_as_it_grows():
    clips = pd.DataFrame({"content": np.arange(3000).astype(str), "start": np.nan, "end": np.nan})
    copies = AttributeSettings(most_copies=1000).training_conditions()
    first, second = (chosen_for(copy, clips) for copy in copies)
    assert first.sum() + second.sum() == 1000 and (first & second).sum() < 150
    assert (chosen_for(copies[0], clips[:2900]) & first[:2900]).sum() > 470
    assert chosen_for(copies[0], clips[:400]).all()


def test_the_papers_recipe_and_calibrated_levels_are_left_alone():
    assert AttributeSettings(**PAPER, front_end="is13").training_views() == [View("is13")]
    calibrated = AttributeParams(corpus="x", model={"preparation": "calibrated"})
    assert "gain" not in [condition.name for condition in calibrated.test_conditions()]


def test_a_users_folder_is_drawn_from_by_content(tmp_path):
    generate(tmp_path / "corpus", speakers=1, sentences=1)
    clips, folder = clips_of([tmp_path / "corpus"]), tmp_path / "noise"
    folder.mkdir()
    (condition,) = AttributeParams(
        corpus="x", scoring={"conditions": ["noise"], "noise": "noise"}
    ).test_conditions()

    def features():
        return (
            Extractor(tmp_path, tmp_path / "cache", tmp_path)
            .of(View("mfcc-stats", condition=condition), clips)
            .values
        )

    with pytest.raises(SettingsError, match="'noise' is missing or holds no recordings"):
        features()
    soundfile.write(folder / "a.wav", HISS, SAMPLE_RATE)
    first = features()
    (folder / "a.wav").rename(folder / "b.wav")
    np.testing.assert_array_equal(features(), first)
    soundfile.write(folder / "b.wav", np.sin(np.arange(9000)) / 2, SAMPLE_RATE)
    assert np.abs(features() - first).max() > 1
    (folder / "c.wav").write_text("not audio")
    with pytest.raises(SettingsError, match=r"c\.wav: it cannot be decoded"):
        features()


def test_scoring_may_not_use_what_training_hears(untrained):
    for name in ("learn", "judge"):
        (untrained.root / name).mkdir()
        soundfile.write(untrained.root / name / f"{name}.wav", HISS, SAMPLE_RATE)
    untrained.set({"tasks.speaker.model.rooms": "learn", "tasks.speaker.scoring.rooms": "judge"})
    with pytest.raises(SettingsError, match=r"judge\.wav, which is also used to augment"):
        fingerprints.run(untrained.project)
