"""Mixing a recording's channels to mono, and checking that its samples are of the declared type."""

from collections.abc import Iterable, Iterator

import numpy as np

from timbrel.support.errors import BadAudioError

MAX_OVERSHOOT = 100  # beyond this, floats hold integer sample values and clipping would destroy them
CANCELLING = 0.25
"""Channels cancel each other when the power of their sum is below this share of the sum of their powers.

The share is 1 for unrelated channels. Channels of opposite polarity are then left out of the mix.
"""


def to_mono(blocks: Iterable[np.ndarray], channel: int | None) -> Iterator[np.ndarray]:
    """Convert blocks of `[channels, samples]` to float32 `[samples]`, where 1 is full scale.

    `channel` selects one channel, counting from 0. If it is None, the channels are mixed.
    """
    covariance = np.zeros((1, 1))
    for block in blocks:
        if channel is not None:
            if not 0 <= channel < len(block):
                raise BadAudioError(
                    f"it has no channel {channel}. Channels count from 0, and its last is {len(block) - 1}. "
                    "Choose one that it has.",
                    "no such channel",
                )
            block = block[channel : channel + 1]
        _check_range(block)
        full_scale = 1 if block.dtype.kind == "f" else 2 ** (8 * block.itemsize - 1)
        samples = block.astype(np.float32, order="C")
        if len(samples) > 1 and samples.size:
            # Earlier blocks count too, so that a pause or a short last block decides nothing.
            centred = (samples - samples.mean(1, keepdims=True)) / np.float32(full_scale)
            earlier = covariance / 2 if len(covariance) == len(samples) else 0
            covariance = earlier + np.einsum("it,jt->ij", centred, centred)
            if covariance.sum() < CANCELLING * covariance.trace():
                samples = samples[_in_phase(covariance)]
        mixed = samples.sum(0) / np.float32(full_scale * len(samples))
        yield mixed - 1 if block.dtype.kind == "u" else mixed


def require_right_format(block: np.ndarray) -> None:
    """Refuse integer `[channels, samples]` that are really floats, or are in the other byte order."""
    if block.dtype.kind != "i" or block.shape[1] < 2048:
        return
    data = block[:, block.shape[1] // 4 * 2 :][:, :2048].T.tobytes()
    floats = np.frombuffer(data, np.float32, len(data) // 4)
    # As floats, the small negative integers of any real recording are huge or NaN.
    if -1 <= floats.min() < -1e-4 and 1e-4 < floats.max() <= 1:
        raise BadAudioError("its header declares integer samples, but it holds floats. Export it again.")
    # Samples in the wrong byte order are loud and noise-like. Quiet stretches are not judged: only their low
    # byte varies, so they are smooth in either order.
    swapped, full_scale = block[0].byteswap(), 2 ** (8 * block.itemsize - 1)
    is_loud = block[0, ::16].std() > max(0.15 * full_scale, swapped[::16].std())
    if is_loud and _roughness(swapped) < min(1.15, 0.8 * _roughness(block[0])):
        raise BadAudioError(
            "its samples are not in the byte order that its header declares. Export it again."
        )


def _roughness(samples: np.ndarray) -> float:
    """The RMS step between samples divided by their deviation: 1.4 for white noise, under 0.6 for speech."""
    centred = samples.astype(np.float32) / np.float32(256**samples.itemsize)
    centred -= centred.mean()
    return float(np.linalg.norm(np.diff(centred)) / (np.linalg.norm(centred) or 1))


def _check_range(block: np.ndarray) -> None:
    peak = float(np.abs(block).max(initial=0)) if block.dtype.kind == "f" else 0
    if not np.isfinite(peak):
        raise BadAudioError("it holds samples that are NaN or infinite. Export it again.")
    if peak > MAX_OVERSHOOT:
        raise BadAudioError(f"its samples reach {peak:.0f}, where full scale is 1. Scale them to -1 to 1.")


def _in_phase(covariance: np.ndarray) -> np.ndarray:
    """A mask of the channels that have the same polarity as the first."""
    opposed = covariance[covariance.diagonal().argmax()] < 0
    return opposed == opposed[0]
