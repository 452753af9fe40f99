"""Timbrel's own descriptors and statistics, on signals whose answers are known."""

import numpy as np
import pytest
import scipy.signal
import scipy.stats

from timbrel.audio import descriptors, statistics
from timbrel.features.computing import compute
from timbrel.features.view import View

TIME = np.arange(16_000) / 16_000
HISS = np.random.default_rng(0).normal(0, 0.1, len(TIME))


def described(samples):
    """Each descriptor's median, away from the edges."""
    return dict(zip(descriptors.NAMES, np.median(descriptors.descriptors(samples)[5:-5], 0), strict=True))


def voice(pitch, fall=1):
    """Harmonics that fall with their number to the power `fall`. `pitch` may vary by sample."""
    phase = 2 * np.pi * np.cumsum(np.broadcast_to(pitch, TIME.shape)) / 16_000
    return sum(np.sin(number * phase) / number**fall for number in range(1, int(3900 / np.max(pitch)))) / 8


def summarised(contour, weights=None):
    weights = np.ones(len(contour)) if weights is None else weights
    values = statistics.statistics(np.array([contour], np.float32), weights)[:, 0]
    return dict(zip(statistics.NAMES, values, strict=True))


@pytest.mark.parametrize("hertz", [75, 110, 220, 347, 520])
def test_pitch_is_found_even_without_its_fundamental(hertz):
    missing = voice(hertz) - np.sin(2 * np.pi * hertz * (TIME + TIME[1])) / 8
    for samples in (voice(hertz), missing, voice(hertz) + HISS / 4):
        assert described(samples)["pitch"] == pytest.approx(12 * np.log2(hertz / 27.5), abs=0.15)


def test_a_tone_has_its_own_centroid_roll_off_crossings_and_band():
    tone = described(np.sin(2 * np.pi * 1500 * TIME) / 2)
    assert [tone["centroid"], tone["roll-off 0.5"], tone["zero crossings"] / 2] == pytest.approx(
        [1500] * 3, abs=32
    )
    assert np.exp(tone["share 1000-2000"]) > 0.99 and tone["flux"] < 0.01


def test_white_noise_is_flat_and_unvoiced():
    noise = described(HISS)
    assert [noise["centroid"], noise["spread"], noise["roll-off 0.25"]] == pytest.approx(
        [4000, 8000 / 12**0.5, 2000], rel=0.05
    )
    assert noise["entropy"] == pytest.approx(np.log(257) - (1 - np.euler_gamma), abs=0.05)
    assert noise["voicing"] < 0.4 < 0.95 < described(voice(150))["voicing"]


def test_level_moves_the_energies_and_nothing_else():
    quiet, loud = described(voice(150) + HISS / 10), described(4 * (voice(150) + HISS / 10))
    assert [loud["rms"] / quiet["rms"], loud["loudness"] / quiet["loudness"]] == pytest.approx(
        [4, 16**0.33], rel=1e-3
    )
    for name in ("cepstrum 1", "centroid", "pitch", "harmonic 2", "shimmer"):
        assert loud[name] == pytest.approx(quiet[name], abs=1e-2)


@pytest.mark.parametrize("decibels", [5, 15])
def test_harmonicity_is_the_ratio_of_voice_to_noise(decibels):
    noise = scipy.signal.resample_poly(HISS[::2], 2, 1)  # pitch is sought below 4 kHz
    mixed = voice(200) + noise * voice(200).std() / noise.std() / 10 ** (decibels / 20)
    assert described(mixed)["harmonicity"] == pytest.approx(decibels, abs=1.5)


def test_the_first_harmonics_give_the_spectral_slope():
    assert described(voice(125, fall=2))["harmonic 1 over 2"] == pytest.approx(np.log(16), abs=0.1)
    assert described(voice(125))["cepstral peak"] > 2 * described(HISS)["cepstral peak"]


def test_an_unsteady_voice_has_jitter_or_shimmer():
    wobble = np.sin(2 * np.pi * 22 * TIME)
    steady, jittery, shimmering = map(
        described, (voice(200), voice(200 + 10 * wobble), voice(200) * (1 + wobble / 3))
    )
    assert jittery["jitter"] > 10 * steady["jitter"] and shimmering["shimmer"] > 10 * steady["shimmer"]


def test_statistics_equal_their_textbook_forms():
    contour, weights = np.random.default_rng(0).gamma(2, size=(2, 301))
    time, found = np.linspace(-1, 1, 301), summarised(contour, weights)
    curve = np.polyfit(time, contour, 2)
    expected = {
        "percentile 90": np.percentile(contour, 90),
        "quartile range": scipy.stats.iqr(contour),
        "deviation": contour.std(),
        "skewness": scipy.stats.skew(contour),
        "kurtosis": np.log1p(scipy.stats.kurtosis(contour, fisher=False)),
        "slope": curve[1],
        "curvature": curve[0],
        "residual": (contour - np.polyval(curve, time)).std(),
        "weighted mean": np.average(contour, weights=weights),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert statistics.correlations(np.array([contour, weights]), [0])[0] == pytest.approx(
        np.corrcoef(contour, weights)[0], abs=1e-5
    )


def test_a_syllable_rhythm_shows_in_its_peaks_and_its_modulation_band():
    found = summarised(np.sin(2 * np.pi * 5 * np.arange(300) / 100))
    expected = {"peak rate": 5, "peak height": 1, "rise time": 0.5, "modulation 4-8": 1, "modulation 2-4": 0}
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("samples", [0 * TIME, HISS[:10], TIME * 0 + 1], ids=["silent", "short", "constant"])
def test_any_clip_gives_one_finite_vector(samples):
    features = compute(View("acoustic"), samples.astype(np.float32))
    assert (features.shape, features.dtype) == ((1, 5360), np.float32) and np.isfinite(features).all()
