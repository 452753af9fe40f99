"""Finding and preparing speech, and the warnings about how it was recorded."""

import numpy as np
import pytest
import scipy.linalg
import scipy.signal

from timbrel.audio import decoding, profile, vad
from timbrel.audio.finding import find_audio
from timbrel.audio.samples import SAMPLE_RATE, framed
from timbrel.audio.speech import find_speech
from timbrel.features.computing import compute
from timbrel.features.view import PROFILE, View
from timbrel.support.onnx import open_session

PREPARED = View("acoustic", "speech")


@pytest.fixture(scope="module")
def clips(corpora):
    return [decoding.load(path) for path in find_audio([corpora / "emodb"])[::6]]


@pytest.fixture(scope="module")
def moved(clips):
    """How far a change moves a few clips' features, in deviations of the corpus."""
    features = np.vstack([compute(PREPARED, clip) for clip in clips])
    varies = features.std(0) > 1e-4

    def distance(change, view=PREPARED):
        before, after = (
            np.vstack([compute(view, each(clip).astype(np.float32)) for clip in clips[:12]])
            for each in (np.copy, change)
        )
        return np.mean(np.abs(after - before)[:, varies] / features.std(0)[varies])

    return distance


def with_pauses(clip):
    floor = np.percentile(clip[: len(clip) // 320 * 320].reshape(-1, 320).std(1), 5)
    before, after = np.random.default_rng(0).normal(0, floor, (2, 3 * SAMPLE_RATE))
    return np.concatenate([before, clip, after])


def whispered(clip):
    """Each frame's vocal tract, excited by noise instead of the glottis."""
    random, window = np.random.default_rng(0), np.hanning(400)
    emphasised, whisper = scipy.signal.lfilter([1, -0.97], 1, clip), np.zeros(len(clip), np.float32)
    for start in range(0, len(clip) - 400, 200):
        frame = emphasised[start : start + 400] * window
        lags = np.correlate(frame, frame, "full")[399:418] + np.eye(19)[0] * 1e-9
        tract = np.r_[1, -scipy.linalg.solve_toeplitz(lags[:-1], lags[1:])]
        breath = scipy.signal.lfilter([1], tract, random.normal(size=400))
        whisper[start : start + 400] += breath / breath.std() * frame.std() * window
    return whisper


def test_gain_and_offset_change_nothing_unless_levels_are_calibrated(moved):
    assert moved(lambda clip: clip / 100 + 0.3) < 0.001
    assert moved(lambda clip: clip + 0.01, View("acoustic", "calibrated")) < 0.001
    assert moved(lambda clip: clip / 10, View("acoustic", "calibrated")) > 0.2


@pytest.mark.parametrize(
    "change", [with_pauses, lambda clip: np.tile(np.pad(clip, 4000), 4)], ids=["pauses", "repeats"]
)
def test_pauses_and_repeats_change_far_less_than_without_preparation(moved, change):
    assert moved(change) < min(0.2, moved(change, View("acoustic")) / 2)


def test_long_speech_is_cut_into_short_windows_that_lose_nothing(clips):
    speech = find_speech(np.concatenate([find_speech(clip).joined() for clip in clips[:8]]))
    windows = np.split(speech.joined(), speech.window_edges(4)[1:-1])
    assert all(SAMPLE_RATE <= len(window) <= 4 * SAMPLE_RATE for window in windows)
    np.testing.assert_array_equal(np.concatenate(windows), speech.joined())


@pytest.mark.parametrize(
    "change",
    [lambda clip: clip / 300, whispered, lambda clip: decoding.conform(np.tanh(4 * clip), 22_000)],
    ids=["quiet", "whispered", "shouted"],
)
def test_quiet_whispered_and_shouted_speech_survives(clips, change):
    kept = [
        speech.found * speech.power[speech.kept].sum() / speech.power.sum()
        for speech in (find_speech(change(clip)) for clip in clips[::3])
    ]
    assert np.mean(kept) > 0.95


def test_a_quiet_speaker_beside_a_loud_one_is_kept(clips):
    both = np.concatenate([clips[0], np.zeros(SAMPLE_RATE, np.float32), clips[1] / 30])
    assert find_speech(both).seconds > 0.9 * sum(find_speech(clip).seconds for clip in clips[:2])


def test_silence_tones_and_noise_hold_no_speech(noises):
    time = np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE
    notes = [
        sum(
            np.sin(2 * np.pi * 220 * 2 ** (step / 12) * overtone * time) / overtone
            for overtone in range(1, 7)
        )
        for step in (0, 4, 7, 12, 7, 4, 0, 5)
    ]
    sounds = [0 * time, 0 * time + 0.5, np.concatenate([note * np.exp(-4 * time) / 4 for note in notes])]
    sounds += [np.random.default_rng(0).normal(0, 0.1, 3 * SAMPLE_RATE)]
    sounds += [decoding.load(path)[: 10 * SAMPLE_RATE] for path in find_audio([noises / "train"])]
    assert [find_speech(sound.astype(np.float32)).found for sound in sounds] == [False] * len(sounds)


def test_a_profile_warns_far_outside_and_is_quiet_on_the_corpus(clips):
    trained = profile.Profile.of(np.vstack([compute(PROFILE, clip) for clip in clips[::2]]))

    def warnings(clip, depends_on_level=False):
        return trained.warnings(
            profile.Measures(*compute(PROFILE, clip.astype(np.float32))[0]), depends_on_level
        )

    assert np.mean([bool(warnings(clip, True)) for clip in clips[1::2]]) <= 0.03
    clip = max(clips[:5], key=len)
    assert warnings(scipy.signal.resample_poly(scipy.signal.resample_poly(clip, 1, 2), 2, 1)) == [
        profile.NARROW_BAND
    ]
    assert profile.CLIPPED in warnings(np.clip(8 * clip, -1, 1) / 4)
    assert profile.LITTLE_SPEECH in warnings(find_speech(clip).joined()[: SAMPLE_RATE // 2])
    assert profile.NOISY in warnings(clip + np.random.default_rng(0).normal(0, clip.std(), len(clip)))
    assert (warnings(clip / 30), warnings(clip / 30, True)) == ([], [profile.OTHER_LEVEL])


def test_the_rearranged_detector_gives_sileros_own_probabilities(corpora):
    samples = decoding.load(next((corpora / "emodb" / "wav").glob("*.wav")))
    frames = framed(samples, vad.CONTEXT + vad.VAD_FRAME, vad.VAD_FRAME).copy()
    inputs = frames, *np.zeros((2, *vad.STATE), np.float32)
    (expected,) = open_session(vad.network_path().read_bytes()).run(
        [vad.OUTPUT], dict(zip(vad.INPUTS, inputs, strict=True))
    )
    assert expected.max() > 0.9
    np.testing.assert_allclose(vad.run_network(*inputs), expected, atol=1e-4)
