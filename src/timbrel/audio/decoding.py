"""The one path from a recording to samples: decode, mix to mono, resample, clip to full scale."""

import os
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import groupby
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO

import av
import numpy as np
import soxr

from timbrel.audio.samples import FULL_SCALE, SAMPLE_RATE
from timbrel.support.errors import BadAudioError, Wording

MAX_SECONDS = 4 * 3600
"""For a recording held in memory, where it takes 0.9 GB."""
MAX_STREAM_SECONDS = 48 * 3600
MAX_BYTES = 16 * 2**30
MIN_RATE, MAX_RATE = 1_000, 768_000

MAX_OVERSHOOT = 100  # beyond this, floats hold integer sample values and clipping would destroy them
BLOCK = 2**16
SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}
OGG_PAGE = b"OggS\0"

FFMPEG_OPTIONS = {
    # Containers that hold their own audio. Playlists and scripts, which name other files, are absent.
    "format_whitelist": "wav,w64,flac,mp3,ogg,mov,matroska,nistsphere",
    "protocol_whitelist": "none",
    # Searching 16-bit WAV for a compressed stream in disguise costs more than decoding it.
    "max_probe_packets": "1",
    "analyzeduration": "1",
}
UNDECODABLE: Wording = (
    "it cannot be decoded: it is truncated, damaged, or not WAV, FLAC, MP3, Ogg, Opus, M4A, WebM or SPHERE. "
    "Export it again in one of these formats."
)
TRUNCATED: Wording = "it is truncated: it holds {:.0%} of what its header declares. Copy or export it again."


def stream(source: Path | BinaryIO, max_seconds: float = MAX_STREAM_SECONDS) -> Iterator[np.ndarray]:
    """Mono float32 blocks at `SAMPLE_RATE`, in memory that does not grow with the recording."""
    if isinstance(source, Path) and not os.path.isfile(source):  # noqa: PTH113 (never raises)
        raise BadAudioError("there is no such file. Check the path.", "missing")
    try:
        with source.open("rb") if isinstance(source, Path) else nullcontext(source) as file:
            _check_size(file)
            # Without a name, FFmpeg goes by the bytes alone, as the caches do.
            nameless: Any = SimpleNamespace(read=file.read, seek=file.seek, tell=file.tell)
            with av.open(nameless, "r", container_options=FFMPEG_OPTIONS, metadata_errors="ignore") as media:
                yield from _decode(media, max_seconds)
    except av.FFmpegError as error:
        raise BadAudioError(UNDECODABLE) from error
    except PermissionError as error:
        raise BadAudioError("it may not be read. Change its permissions.", "unreadable") from error
    except (OSError, ValueError) as error:  # a damaged header can send a seek out of range
        raise BadAudioError(UNDECODABLE) from error


def load(source: Path | BinaryIO, max_seconds: float = MAX_SECONDS) -> np.ndarray:
    return np.concatenate(list(stream(source, max_seconds)))


def conform(samples: np.ndarray, rate: int) -> np.ndarray:
    """An array that a user holds, as `load` would return it from a file. Channels are the shorter axis."""
    samples = np.asarray(samples)
    if samples.ndim not in (1, 2) or not samples.size:
        raise BadAudioError(f"the samples have shape {samples.shape}. Pass [samples] or [samples, channels].")
    if samples.dtype.kind != "f" and samples.dtype not in (np.uint8, np.int8, np.int16, np.int32):
        raise BadAudioError(f"the samples are {samples.dtype}. Pass floats from -1 to 1, int16 or int32.")
    channels = np.atleast_2d(samples)
    channels = channels.T if len(channels) > channels.shape[1] else channels
    return np.concatenate(list(_resample([_mono(channels)], rate)))


def _check_size(file: BinaryIO) -> None:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    header = file.read(28)
    if not size:
        raise BadAudioError("it is empty. Copy or export it again.", "empty")
    if size > MAX_BYTES:
        raise BadAudioError(
            f"it is too large: {size / 2**30:.1f} GiB, over {MAX_BYTES >> 30} GiB. Split it.", "too large"
        )
    if header.startswith(b"version https://git-lfs"):
        raise BadAudioError("it is a Git LFS pointer, not audio. Run `git lfs pull`.")
    # FFmpeg reads a cut-off WAV or Ogg file without complaint. Some writers count the header twice.
    if size + 64 < (declared := _declared_bytes(header)):
        raise BadAudioError(TRUNCATED.format(size / declared), "truncated")
    if header.startswith(OGG_PAGE):
        file.seek(max(0, size - 2**16))
        page = OGG_PAGE + file.read().rpartition(OGG_PAGE)[2]
        if len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]]):
            raise BadAudioError("it is truncated within its last page. Copy or export it again.", "truncated")
    file.seek(0)


def _declared_bytes(header: bytes) -> int:
    if header.startswith(b"RF64"):
        return int.from_bytes(header[20:28], "little", signed=True)
    declared = int.from_bytes(header[4:8], "little")
    # Writers to a pipe declare 2 or 4 GiB for "unknown".
    return declared if header.startswith(b"RIFF") and declared < 0x7FFF0000 else 0


def _decode(media: Any, max_seconds: float) -> Iterator[np.ndarray]:
    if not media.streams.audio or media.streams.audio[0].codec_context is None:
        raise BadAudioError(UNDECODABLE)
    too_long: Wording = f"it is too long: over the limit of {max_seconds:g} s. Split it into shorter files."
    declared, count = _declared_seconds(media), 0
    if declared > max_seconds + 1:
        raise BadAudioError(too_long, "too long")
    # Joined recordings can change rate midway.
    for rate, frames in groupby(_frames(media), lambda frame: frame.sample_rate):
        for block in _resample(_blocks(frames), rate):
            count += len(block)
            if count > max_seconds * SAMPLE_RATE:
                raise BadAudioError(too_long, "too long")
            yield block
    if not count:
        raise BadAudioError("it is empty: it has a header and no samples. Copy or export it again.", "empty")
    if count / SAMPLE_RATE < declared - 0.2:  # lossy codecs pad by less than this
        raise BadAudioError(TRUNCATED.format(count / SAMPLE_RATE / declared), "truncated")


def _declared_seconds(media: Any) -> float:
    """The length that the header states, or 0 where FFmpeg only estimates it."""
    track, kind = media.streams.audio[0], media.format.name
    # An MP3 states its length in the tag that also gives its start. A live Ogg stream starts anywhere.
    if kind in ("wav", "w64", "ogg") or (kind == "mp3" and not track.start_time):
        return 0
    if track.duration:
        return float(track.duration * track.time_base)
    alone = len(media.streams) == 1
    return ((media.duration or 0) - (media.start_time or 0)) / av.time_base if alone else 0


def _frames(media: Any) -> Iterator[av.AudioFrame]:
    stray_packets = 3 if media.format.name == "mp3" else 0  # tags between or after MP3 frames
    for packet in media.demux(media.streams.audio[0]):
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            stray_packets -= 1
            if stray_packets < 0:
                raise


def _blocks(frames: Iterable[Any]) -> Iterator[np.ndarray]:
    """Mono blocks of about `BLOCK` samples, since a codec's own frames are too small to work on quickly."""
    for (name, channels), alike in groupby(frames, lambda f: (f.format.name, f.layout.nb_channels)):
        planar = name.endswith("p")
        dtype = SAMPLE_TYPES[name.removesuffix("p")]
        pending: list[np.ndarray] = []
        for frame in alike:
            if planar:
                pending.append(np.array([np.frombuffer(one, dtype, frame.samples) for one in frame.planes]))
            else:
                packed = np.frombuffer(frame.planes[0], dtype, frame.samples * channels)
                pending.append(packed.reshape(-1, channels).T)
            if len(pending) * frame.samples >= BLOCK:
                yield _mono(np.concatenate(pending, axis=1))
                pending = []
        if pending:
            yield _mono(np.concatenate(pending, axis=1))


def _mono(channels: np.ndarray) -> np.ndarray:
    """`[channels, samples]` of any sample type to float32 `[samples]`, where 1 is full scale."""
    if channels.dtype.kind == "f":
        peak = float(np.abs(channels).max(initial=0))
        if not np.isfinite(peak):
            raise BadAudioError("it holds samples that are NaN or infinite. Export it again.")
        if peak > MAX_OVERSHOOT:
            raise BadAudioError(
                f"its samples reach {peak:.0f}, where full scale is 1. Scale them to -1 to 1."
            )
    full_scale = 1 if channels.dtype.kind == "f" else 2 ** (8 * channels.itemsize - 1)
    mixed = channels.astype(np.float32, order="C").sum(0) / np.float32(full_scale * len(channels))
    return mixed - 1 if channels.dtype.kind == "u" else mixed


def _resample(blocks: Iterable[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise BadAudioError(f"its sample rate is {rate} Hz. Use a rate from {MIN_RATE} to {MAX_RATE} Hz.")
    resampler = None if rate == SAMPLE_RATE else soxr.ResampleStream(rate, SAMPLE_RATE, 1)
    for block in blocks:
        yield np.clip(resampler.resample_chunk(block) if resampler else block, -1, FULL_SCALE)
    if resampler:
        yield np.clip(resampler.resample_chunk(np.zeros(0, np.float32), last=True), -1, FULL_SCALE)
