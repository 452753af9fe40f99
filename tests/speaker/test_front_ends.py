import numpy as np
import pytest
import scipy.fft

from timbrel.audio import spectra
from timbrel.audio.cepstra import deltas
from timbrel.features.computing import compute
from timbrel.features.view import View

TIME = np.arange(32_000) / 16_000
HISS = np.random.default_rng(0).normal(0, 0.05, len(TIME)).astype(np.float32)


def test_a_paper_mfcc_frame_equals_the_recipe_done_by_hand():
    frame = (HISS[1:] - 0.97 * HISS[:-1])[10 * 160 - 200 :][:400] * np.hamming(400)
    power = np.abs(np.fft.rfft(frame, 512)) ** 2 / 400
    mels = 2595 * np.log10(1 + np.linspace(0, 8000, 257) / 700)
    edges = np.linspace(0, mels[-1], 28)
    energies = [power @ np.interp(mels, edges[band : band + 3], [0, 1, 0]) for band in range(26)]
    expected = scipy.fft.dct(np.log(energies), norm="ortho")[:13]
    np.testing.assert_allclose(compute(View("mfcc"), HISS)[10, :13], expected, atol=1e-3)


def test_deltas_are_slopes():
    np.testing.assert_allclose(deltas(3.0 * np.arange(9)[:, None])[2:-2], 3)


@pytest.mark.parametrize(
    ("view", "columns"), [("mfcc", 39), ("mfcc40", 80), ("spectra", 448), ("mfcc-stats", 200)]
)
@pytest.mark.parametrize("samples", [HISS[:300], np.zeros(3200, np.float32)], ids=["short", "silent"])
def test_any_clip_gives_finite_frames(view, columns, samples):
    frames = compute(View(view), samples)
    assert frames.shape[1] == columns and len(frames) and np.isfinite(frames).all()


def test_a_tone_peaks_at_its_frequency_in_both_resolutions():
    frames = compute(View("spectra"), np.sin(2 * np.pi * 1000 * TIME).astype(np.float32))
    for columns in spectra.COLUMNS.values():
        assert spectra.CENTRES[columns][frames[20, columns].argmax()] == pytest.approx(1000, abs=40)


def test_energies_ignore_gain_and_digital_silence():
    plain = spectra.energies(compute(View("spectra"), HISS))
    np.testing.assert_allclose(spectra.energies(compute(View("spectra"), HISS / 10)), plain, rtol=0.05)
    assert len(spectra.energies(compute(View("spectra"), np.pad(HISS, 16_000)))) < len(plain) + 6
