"""The one path from a recording to samples: decode, mix to mono, resample, clip to full scale."""

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, nullcontext
from itertools import groupby
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
import soxr

from timbrel.audio.channels import require_right_format, to_mono
from timbrel.audio.headers import ID3_TAG, TRUNCATED, Part, find_parts, tag_length
from timbrel.audio.samples import FULL_SCALE, SAMPLE_RATE
from timbrel.support.errors import BadAudioError, Wording

MAX_SECONDS = 4 * 3600
"""The limit for a recording that is held in memory, where this much audio takes 0.9 GB."""
MAX_STREAM_SECONDS = 48 * 3600
MAX_BYTES = 16 * 2**30
MIN_RATE, MAX_RATE = 1_000, 768_000

BLOCK = 2**16
SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}

# Only containers that hold their own audio are allowed. Playlists and scripts could open other files.
FORMATS = (
    "wav,w64,aiff,caf,au,voc,ircam,nistsphere,flac,wv,ape,tta,tak,shn,mp3,aac,loas,ac3,eac3,dts,amr,qcp,dss,"
    "mpc,mpc8,oma,ogg,mov,matroska,asf,avi,flv,mpeg,mpegts,mxf,dv,rm"
)
FFMPEG_OPTIONS = {"format_whitelist": FORMATS, "protocol_whitelist": "none"}
# FFmpeg searches a 16-bit WAV for a hidden compressed stream, which costs more than decoding the file.
NO_PROBING = {"max_probe_packets": "1", "analyzeduration": "1"}
# These formats' headers state a sample count or an end time. For the others FFmpeg estimates the length.
STATE_THEIR_SAMPLES = ("flac", "nistsphere", "au", "wv", "ape", "tta")
STATE_THEIR_END = ("mov", "matroska", "flv", "mxf")

UNDECODABLE: Wording = (
    "it cannot be decoded: it is truncated, damaged, or not a recording in a common audio or video format. "
    "Export it again, for example as WAV."
)
EMPTY: Wording = "it is empty: it has a header and no samples. Copy or export it again."
TOO_LONG: Wording = "it is too long: over the limit of {:g} s. Split it into shorter files."


def stream(
    source: Path | BinaryIO, max_seconds: float = MAX_STREAM_SECONDS, channel: int | None = None
) -> Iterator[np.ndarray]:
    """Decode to mono float32 blocks at `SAMPLE_RATE`, in memory that does not grow with the recording.

    `channel` selects one channel, counting from 0. If it is None, the channels are mixed.
    """
    count = 0
    with closing(_frames(source, max_seconds)) as decoded:
        # Joined recordings can change rate midway.
        for rate, frames in groupby(decoded, lambda frame: frame.sample_rate):
            for block in _resample(to_mono(_blocks(frames), channel), rate):
                count += len(block)
                if count > max_seconds * SAMPLE_RATE:
                    raise BadAudioError(TOO_LONG.format(max_seconds), "too long")
                yield block
    if not count:
        raise BadAudioError(EMPTY, "empty")


def load(source: Path | BinaryIO, max_seconds: float = MAX_SECONDS, channel: int | None = None) -> np.ndarray:
    return np.concatenate(list(stream(source, max_seconds, channel)))


def channel_count(source: Path | BinaryIO) -> int:
    """The number of channels in the track that `stream` decodes."""
    with closing(_frames(source, MAX_STREAM_SECONDS)) as frames:
        for frame in frames:
            return frame.layout.nb_channels
    raise BadAudioError(EMPTY, "empty")


def conform(samples: np.ndarray, rate: int, channel: int | None = None) -> np.ndarray:
    """Convert a user's array to what `load` would return for a file. Its shorter axis is the channels."""
    samples = np.asarray(samples)
    if samples.ndim not in (1, 2) or not samples.size:
        raise BadAudioError(f"the samples have shape {samples.shape}. Pass [samples] or [samples, channels].")
    if samples.dtype.kind != "f" and samples.dtype not in (np.uint8, np.int8, np.int16, np.int32):
        raise BadAudioError(f"the samples are {samples.dtype}. Pass floats from -1 to 1, int16 or int32.")
    channels = np.atleast_2d(samples)
    channels = channels.T if len(channels) > channels.shape[1] else channels
    return np.concatenate(list(_resample(to_mono([channels], channel), rate)))


def _frames(source: Path | BinaryIO, max_seconds: float) -> Generator[av.AudioFrame, None, None]:
    if isinstance(source, Path) and not os.path.isfile(source):  # noqa: PTH113 (never raises)
        raise BadAudioError("there is no such file. Check the path.", "missing")
    try:
        with source.open("rb") if isinstance(source, Path) else nullcontext(source) as file:
            for part in find_parts(file, _checked_size(file)):
                yield from _decode(part, max_seconds)
    except av.FFmpegError as error:
        raise BadAudioError(UNDECODABLE) from error
    except PermissionError as error:
        raise BadAudioError(
            "permission to read it was denied. Change its permissions.", "unreadable"
        ) from error
    except (OSError, ValueError) as error:  # a damaged header can send a seek out of range
        raise BadAudioError(UNDECODABLE) from error


def _checked_size(file: BinaryIO) -> int:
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
    return size


def _decode(part: Part, max_seconds: float) -> Iterator[av.AudioFrame]:
    part.seek(0)
    readable: Any = part
    options = FFMPEG_OPTIONS | (NO_PROBING if part.magic else {})
    with av.open(readable, "r", container_options=options, metadata_errors="ignore") as media:
        track, kind = _default_track(media), media.format.name.partition(",")[0]
        declared = _declared_seconds(media, track) if kind in STATE_THEIR_SAMPLES + STATE_THEIR_END else 0
        if declared > max_seconds + 1:
            raise BadAudioError(TOO_LONG.format(max_seconds), "too long")
        decoder = _big_endian_decoder(track) if part.magic == b"RIFX" else track.codec_context
        is_timed = kind in STATE_THEIR_END
        # If only the container states a duration, that may be the video's, so every track's packets are read.
        packets = media.demux() if is_timed and not track.duration else media.demux(track)
        # These formats may have stray bytes between frames, so a few undecodable packets are tolerated.
        reached, stray_packets = 0.0, 3 if kind in ("mp3", "mpeg", "mpegts") else 0
        for packet in _untagged(packets) if kind == "mp3" else packets:
            # A paused recording has gaps, so its length is taken from the timestamps, not the sample count.
            if is_timed and packet.pts is not None:
                reached = max(reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            try:
                for frame in _packet_frames(packet, decoder) if packet.stream is track else ():
                    reached += 0 if is_timed else frame.samples / max(1, frame.sample_rate)
                    yield frame
            except av.InvalidDataError:
                stray_packets -= 1
                if stray_packets < 0:
                    raise
        # Lossy codecs pad by less than 0.2 s, and a video's last picture may stay for a second.
        if reached < declared - (1 if media.streams.video and not track.duration else 0.2):
            raise BadAudioError(TRUNCATED.format(reached / declared), "truncated")


def _packet_frames(packet: Any, decoder: Any) -> list[av.AudioFrame]:
    # A phone encodes each 20 ms of a pause as an AMR frame of a few bytes, which FFmpeg rejects as damaged.
    if 0 < packet.size <= 6 and decoder.name in ("amrnb", "amrwb"):
        pause = av.AudioFrame.from_ndarray(
            np.zeros((1, decoder.sample_rate // 50), np.float32), "fltp", "mono"
        )
        pause.sample_rate = decoder.sample_rate
        return [pause]
    return decoder.decode(packet)


def _default_track(media: Any) -> Any:
    """The audio track that a player would choose."""
    if media.streams.video and not media.streams.audio:
        raise BadAudioError("it has no audio track. Export it again with its sound.", "no audio track")
    if not (tracks := [track for track in media.streams.audio if track.codec_context is not None]):
        raise BadAudioError(UNDECODABLE)
    return next((track for track in tracks if track.disposition & av.stream.Disposition.default), tracks[0])


def _declared_seconds(media: Any, track: Any) -> float:
    if track.duration:
        return float(track.duration * track.time_base)
    return ((media.duration or 0) - (media.start_time or 0)) / av.time_base


def _big_endian_decoder(track: Any) -> Any:
    """FFmpeg reads a big-endian WAV's header, and then takes its samples as little-endian."""
    if not track.codec_context.name.endswith("le"):
        return track.codec_context
    decoder: Any = av.CodecContext.create(track.codec_context.name.removesuffix("le") + "be", "r")
    decoder.sample_rate, decoder.layout = track.sample_rate, track.layout
    return decoder


def _untagged(packets: Iterable[Any]) -> Iterator[Any]:
    """Drop the ID3 tags between concatenated MP3s, because their cover art can be mistaken for frames."""
    tag_left = 0
    for packet in packets:
        data = bytes(packet)
        if tag_left <= 0 and not data.startswith(b"\xff") and (tag := ID3_TAG.search(data)):
            tag_left = tag.start() + tag_length(tag[0])
        if tag_left <= 0 and not data.startswith(b"TAG"):
            yield packet
        tag_left -= len(data)


def _blocks(frames: Iterable[Any]) -> Iterator[np.ndarray]:
    """Join a codec's small frames into `[channels, samples]` blocks of about `BLOCK` samples, for speed."""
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
                yield _joined(pending)
                pending = []
        if pending:
            yield _joined(pending)


def _joined(frames: list[np.ndarray]) -> np.ndarray:
    block = np.concatenate(frames, axis=1)
    require_right_format(block)
    return block


def _resample(blocks: Iterable[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise BadAudioError(f"its sample rate is {rate} Hz. Use a rate from {MIN_RATE} to {MAX_RATE} Hz.")
    resampler = None if rate == SAMPLE_RATE else soxr.ResampleStream(rate, SAMPLE_RATE, 1)
    for block in blocks:
        yield np.clip(resampler.resample_chunk(block) if resampler else block, -1, FULL_SCALE)
    if resampler:
        yield np.clip(resampler.resample_chunk(np.zeros(0, np.float32), last=True), -1, FULL_SCALE)
