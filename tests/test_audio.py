import io
import socket
import struct
import tracemalloc
import wave

import av
import numpy as np
import pytest
import soxr

from timbrel.audio import decoding
from timbrel.audio.finding import find_audio, passed_over
from timbrel.audio.samples import is_silent, require_length
from timbrel.features.computing import compute
from timbrel.features.view import View
from timbrel.support.errors import AudioError, BadAudioError


def chord(rate=16_000, seconds=2.0, peak=0.5):
    time = np.arange(int(rate * seconds)) / rate
    return peak * (np.sin(2 * np.pi * 220 * time) + np.sin(2 * np.pi * 710 * time)) / 2


def encode(samples, rate, container="wav", codec="pcm_s16le", layout="mono", **options):
    """The bytes of a file with `samples` in every channel."""
    file = io.BytesIO()
    with av.open(file, "w", container, options) as media:
        track = media.add_stream(codec, rate, layout=layout)
        if codec == "wmav2":
            track.bit_rate = 64_000
        packed = np.repeat(samples, av.AudioLayout(layout).nb_channels).astype(np.float32)
        frame = av.AudioFrame.from_ndarray(packed[None], "flt", layout)
        frame.sample_rate, frame.pts = rate, 0
        media.mux(track.encode(frame))
        media.mux(track.encode())
    return file.getvalue()


def sphere(samples, rate, order="<"):
    fields = (
        f"NIST_1A\n   1024\nsample_count -i {len(samples)}\nsample_rate -i {rate}\nchannel_count -i 1\n"
        f"sample_n_bytes -i 2\nsample_byte_format -s2 {'01' if order == '<' else '10'}\nend_head\n"
    )
    return fields.encode().ljust(1024) + (samples * 32768).astype(f"{order}i2").tobytes()


def pcm(samples):
    return (samples * 32768).round().astype("<i2")


def wav(samples, order="<"):
    """Integer `[samples]` or `[samples, channels]` at 16 kHz, under the plainest header."""
    data, channels = samples.tobytes(), samples.size // len(samples)
    step = channels * samples.itemsize
    fields = (1, channels, 16_000, 16_000 * step, step, 8 * samples.itemsize, b"data", len(data))
    magic = b"RIFF" if order == "<" else b"RIFX"
    return struct.pack(f"{order}4sI8sIHHIIHH4sI", magic, 36 + len(data), b"WAVEfmt ", 16, *fields) + data


def id3(body):
    return b"ID3\3\0\0" + bytes(len(body) >> shift & 127 for shift in (21, 14, 7, 0)) + body


def film(container, video, *codecs, sounds=None, default=None):
    """Two seconds of pictures, if `video` names a codec, and a track for each of `codecs`."""
    file = io.BytesIO()
    with av.open(file, "w", container) as media:
        pictures = video and media.add_stream(video, 25, width=64, height=48)
        tracks = [media.add_stream(codec, 48_000, layout="mono") for codec in codecs]
        for index, track in enumerate(tracks):
            track.disposition = av.stream.Disposition.default.value * (index == default)
        for step in range(50):
            if pictures:
                picture = av.VideoFrame.from_ndarray(np.full((48, 64, 3), step, np.uint8))
                picture.pts = step
                media.mux(pictures.encode(picture))
            for track, sound in zip(tracks, sounds or [chord(48_000)] * len(tracks), strict=True):
                piece = sound[None, step * 1920 : (step + 1) * 1920].astype(np.float32)
                frame = av.AudioFrame.from_ndarray(piece, "flt", "mono")
                frame.sample_rate, frame.pts = 48_000, step * 1920
                media.mux(track.encode(frame))
        for track in media.streams:
            media.mux(track.encode())
    return file.getvalue()


def is_chord(samples):
    """Whether most of the power is at the chord's two pitches, wherever a codec's delay has put it."""
    power = np.abs(np.fft.rfft(samples[8000:24_000])) ** 2
    return power[[220, 710]].sum() > 0.9 * power.sum() > 0


def load(data, **limits):
    return decoding.load(io.BytesIO(data), **limits)


@pytest.mark.parametrize(
    ("container", "codec", "rate", "layout", "tolerance"),
    [
        ("wav", "pcm_u8", 16_000, "mono", 0.01),
        ("wav", "pcm_s16le", 8_000, "mono", 1e-3),
        ("wav", "pcm_s24le", 44_100, "stereo", 1e-3),
        ("wav", "pcm_s32le", 96_000, "5.1", 1e-3),
        ("wav", "pcm_s64le", 16_000, "mono", 1e-3),
        ("wav", "pcm_f32le", 48_000, "hexadecagonal", 1e-3),
        ("wav", "pcm_f64le", 22_050, "mono", 1e-3),
        ("wav", "pcm_mulaw", 8_000, "mono", 0.02),
        ("wav", "pcm_alaw", 8_000, "stereo", 0.02),
        ("wav", "adpcm_ima_wav", 16_000, "stereo", 0.05),
        ("flac", "flac", 48_000, "7.1", 1e-3),
        ("mp3", "libmp3lame", 44_100, "stereo", 0.05),
        ("ogg", "flac", 32_000, "mono", 1e-3),
        ("opus", "libopus", 48_000, "mono", 0.05),
        ("ipod", "aac", 44_100, "stereo", 0.05),
        ("ipod", "alac", 44_100, "mono", 1e-3),
        ("webm", "libopus", 48_000, "stereo", 0.05),
        ("aiff", "pcm_s24be", 44_100, "stereo", 1e-3),
        ("caf", "pcm_s16be", 44_100, "mono", 1e-3),
        ("caf", "alac", 44_100, "mono", 1e-3),
        ("w64", "pcm_s16le", 16_000, "mono", 1e-3),
        ("au", "pcm_s16be", 16_000, "mono", 1e-3),
        ("wv", "wavpack", 16_000, "mono", 0.01),
        ("3gp", "aac", 16_000, "mono", 0.05),
    ],
)
def test_every_format_gives_the_same_sound(container, codec, rate, layout, tolerance):
    samples = load(encode(chord(rate), rate, container, codec, layout))
    assert samples.dtype == np.float32
    assert len(samples) == pytest.approx(32_000, abs=1100)
    assert np.abs(samples[2000:30_000] - chord()[2000:30_000]).max() < tolerance


def test_eight_planar_channels_decode():
    samples = load(encode(chord(48_000), 48_000, "opus", "libopus", "7.1"))
    assert np.corrcoef(samples[2000:30_000], chord()[2000:30_000])[0, 1] > 0.95


@pytest.mark.parametrize("order", "<>")
def test_sphere_in_either_byte_order(order):
    assert np.abs(load(sphere(chord(8000), 8000, order)) - chord())[500:-500].max() < 1e-3


def test_a_file_is_read_by_its_bytes_not_its_name(tmp_path):
    data = encode(chord(), 16_000, "flac", "flac")
    path = tmp_path / "concat:ø #1?.m3u8"
    path.write_bytes(data)
    assert np.array_equal(decoding.load(path), load(data))


@pytest.mark.parametrize("size", [0, 0x7FFFFFFF, 0xFFFFFFFF])
def test_a_wav_written_to_a_pipe_is_whole(size):
    data = bytearray(encode(chord(), 16_000))
    for at in (4, data.index(b"data") + 4):
        data[at : at + 4] = struct.pack("<I", size)
    assert len(load(data)) == 32_000


def test_mp3_without_a_length_tag_or_with_trailing_tags():
    quiet_start = np.r_[np.zeros(32_000), chord()]
    assert len(load(encode(quiet_start, 16_000, "mp3", "libmp3lame", write_xing="0"))) >= 64_000
    assert len(load(encode(chord(), 16_000, "mp3", "libmp3lame") + b"APETAGEX" + bytes(300))) >= 32_000


def test_joined_mp3s_may_change_rate():
    parts = [encode(chord(rate), rate, "mp3", "libmp3lame", write_xing="0") for rate in (44_100, 48_000)]
    assert len(load(b"".join(parts))) == pytest.approx(64_000, abs=3000)


@pytest.mark.parametrize(
    ("container", "video", "codec"),
    [
        ("adts", None, "aac"),
        ("asf", None, "wmav2"),
        ("ac3", None, "ac3"),
        ("mp4", "mpeg4", "aac"),
        ("mov", "mpeg4", "pcm_s16le"),
        ("matroska", "mpeg4", "aac"),
        ("avi", "mpeg4", "libmp3lame"),
        ("flv", "flv", "aac"),
        ("mpeg", "mpeg2video", "mp2"),
        ("mpegts", "mpeg2video", "ac3"),
    ],
)
def test_what_cameras_and_editors_write(container, video, codec):
    samples = load(
        film(container, video, codec) if video else encode(chord(48_000), 48_000, container, codec)
    )
    assert len(samples) == pytest.approx(32_000, abs=1500)
    assert is_chord(samples)


def test_amr_with_and_without_pauses():
    frames = np.random.default_rng(0).integers(0, 256, (100, 32), np.uint8)
    frames[:, 0] = 0x3C  # 20 ms at 12.2 kbit/s; FFmpeg has no encoder of its own
    assert len(load(b"#!AMR\n" + frames.tobytes())) == 32_000
    pause = b"\x44" + bytes(5) + b"\x7c" * 49
    assert len(load(b"#!AMR\n" + frames.tobytes() + pause + frames.tobytes())) == 80_000


@pytest.mark.parametrize("container", ["mp4", "matroska"])
def test_the_default_track_is_decoded(container):
    sounds = [np.zeros(96_000), chord(48_000)]
    assert is_chord(load(film(container, None, "aac", "aac", sounds=sounds, default=1)))
    assert is_chord(load(film(container, None, "aac", "aac", sounds=sounds[::-1], default=0)))


def test_a_recording_that_was_paused_is_not_truncated():
    file = io.BytesIO()
    data = encode(chord(48_000), 48_000, "webm", "libopus")
    with av.open(io.BytesIO(data)) as whole, av.open(file, "w", "webm") as paused:
        track = paused.add_stream_from_template(whole.streams[0])
        for packet in list(whole.demux())[:-1]:
            packet.pts = packet.dts = packet.pts + 3000 * (packet.pts > 1000)
            packet.stream = track
            paused.mux(packet)
    assert len(load(file.getvalue())) == pytest.approx(32_000, abs=500)


@pytest.mark.parametrize("gain", [-1, -0.97, -0.7])
def test_channels_that_cancel_give_the_first(gain):
    left = chord(seconds=65_540 / 16_000)
    stereo = pcm(np.c_[left, gain * left])
    for samples in (load(wav(stereo)), decoding.conform(stereo, 16_000)):
        np.testing.assert_allclose(samples, left, atol=1e-4)


def test_channels_apart_and_mixed():
    call = pcm(np.c_[chord(), np.random.default_rng(0).uniform(-0.3, 0.3, 32_000)])
    file = io.BytesIO(wav(call))
    assert decoding.channel_count(file) == 2
    assert np.array_equal(decoding.load(file), call.mean(1) / 32768)
    for channel in (0, 1):
        assert np.array_equal(decoding.load(file, channel=channel), call[:, channel] / 32768)
        assert np.array_equal(decoding.conform(call, 16_000, channel), call[:, channel] / 32768)
    for channel in (2, -1):
        with pytest.raises(BadAudioError, match=f"no channel {channel}"):
            decoding.load(file, channel=channel)


def test_a_click_in_a_quiet_hum_is_not_taken_for_swapped_bytes():
    samples = pcm(chord(peak=0.003))
    samples[:100] = np.random.default_rng(0).integers(-3000, 3000, 100)
    assert np.array_equal(load(wav(samples)), samples / 32768)


def resized(data, at, size):
    return data[:at] + struct.pack("<I", size) + data[at + 4 :]


SAMPLES = pcm(chord())
PLAIN = wav(SAMPLES)
NOTES = b"bext" + struct.pack("<I", 3000) + b"words " * 500
WHOLE_WAVS = {
    "big-endian": wav(SAMPLES.byteswap(), ">"),
    "a tag in front": id3(bytes(1024)) + PLAIN,
    "a tag behind": PLAIN + id3(b"cover" * 900),
    "a chunk behind": PLAIN + NOTES,
    "zeros behind": PLAIN + bytes(5000),
    "stale sizes": wav(SAMPLES[:8000]) + SAMPLES[8000:].tobytes(),
    "a stale data size": resized(PLAIN, 40, 16_000),
    "too large a data size": resized(PLAIN, 40, 128_000),
    "too large a file size": resized(PLAIN, 4, 500_000),
    "joined": b"".join(map(wav, np.split(SAMPLES, 4))),
    "joined, with chunks between": NOTES.join(map(wav, np.split(SAMPLES, 2))),
}


@pytest.mark.parametrize("name", WHOLE_WAVS)
def test_a_whole_wav_gives_all_its_samples_and_no_more(name):
    assert np.array_equal(load(WHOLE_WAVS[name]), SAMPLES / 32768)


@pytest.mark.parametrize(
    ("container", "order", "options"),
    [("w64", "le", {}), ("aiff", "be", {}), ("caf", "be", {}), ("wav", "le", {"rf64": "always"})],
)
def test_other_formats_with_more_samples_than_declared(container, order, options):
    start = encode(SAMPLES[:8000] / 32768, 16_000, container, f"pcm_s16{order}", **options)
    rest = SAMPLES[8000:].astype("<i2" if order == "le" else ">i2").tobytes()
    assert np.array_equal(load(start + rest), SAMPLES / 32768)


@pytest.mark.parametrize("cover", [0, 20_000])
def test_joined_mp3s_are_whole(cover):
    art = id3(np.random.default_rng(0).bytes(cover))
    parts = [
        art + encode(chord(peak=peak), 16_000, "mp3", "libmp3lame", id3v2_version="0") + b"TAG" + bytes(125)
        for peak in np.linspace(0.1, 0.5, 8)
    ]
    samples = load(b"".join(parts))
    assert len(samples) == pytest.approx(8 * 33_000, abs=8000)
    assert is_chord(samples[-33_000:])


def test_the_same_speech_gives_nearly_the_same_features(corpora):
    speech = decoding.load(corpora / "emodb/wav/03a01Wa.wav")
    speech = soxr.resample(soxr.resample(speech, 16_000, 14_000), 14_000, 16_000)  # a band both rates hold
    speech = speech / np.abs(speech).max()  # exactly full scale, where a 16-bit cast wraps
    others = [compute(View("is13"), decoding.load(path))[0] for path in find_audio([corpora / "emodb"])[::40]]
    spread = np.std(others, axis=0) + 1e-9

    def features(samples, rate, codec):
        return compute(View("is13"), load(encode(samples, rate, codec=codec)))[0] / spread

    for gain in (1, -1, 1.5):
        reference = features(gain * speech, 16_000, "pcm_s16le")
        for rate, codec in [(16_000, "pcm_s24le"), (16_000, "pcm_f32le"), (48_000, "pcm_f32le")]:
            difference = np.abs(features(soxr.resample(gain * speech, 16_000, rate), rate, codec) - reference)
            assert np.median(difference) < 0.02
            assert np.mean(difference > 1) < 0.03


def test_samples_never_reach_one():
    samples = load(encode(chord(48_000, peak=1.5), 48_000, codec="pcm_f32le"))
    assert (samples.min(), samples.max()) == (-1, np.float32(32767 / 32768))


@pytest.mark.parametrize(
    ("data", "kind", "words"),
    [
        (b"", "empty", "empty"),
        (
            encode(chord(), 16_000)[:4] + struct.pack("<I", 70) + encode(chord(), 16_000)[8:78],
            "empty",
            "no samples",
        ),
        (b"not audio at all" * 100, "undecodable", "cannot be decoded"),
        (b"version https://git-lfs.github.com/spec/v1\n", "undecodable", "git lfs pull"),
        (encode(chord(), 16_000)[:32_000], "truncated", "50%"),
        (encode(chord(), 16_000, rf64="always")[:16_000], "truncated", "25%"),
        (encode(chord(48_000), 48_000, "opus", "libopus")[:-900], "truncated", "last page"),
        (sphere(chord(), 16_000)[:17_024], "truncated", "25%"),
        (encode(chord(), 16_000, "mp3", "libmp3lame")[:3000], "truncated", "truncated"),
        (encode(chord(), 16_000, "flac", "flac")[:-6000], "undecodable", "truncated"),
        (encode(chord(48_000), 48_000, "webm", "libopus")[:8000], "truncated", "truncated"),
        (encode(chord(), 16_000, "ipod", "aac")[:4000], "undecodable", "damaged"),
        (encode(chord(), 16_000, "w64")[:32_000], "truncated", "50%"),
        (encode(chord(), 16_000, "aiff", "pcm_s16be")[:32_000], "truncated", "50%"),
        (encode(chord(), 16_000, "caf", "pcm_s16be")[:32_000], "truncated", "50%"),
        (encode(chord(), 16_000, "asf", "wmav2")[:10_000], "truncated", "truncated"),
        (film("matroska", "mpeg4", "aac")[:-12_000], "truncated", "truncated"),
        (film("avi", "mpeg4", "pcm_s16le")[:90_000], "truncated", "truncated"),
        (film("mp4", "mpeg4"), "no audio track", "it has no audio track"),
        (wav(pcm(chord()).byteswap()), "undecodable", "byte order"),
        (wav(chord().astype("<f4")), "undecodable", "holds floats"),
        (wav(chord().astype("<f4").view("<i2")), "undecodable", "holds floats"),
        (encode(chord() * np.nan, 16_000, codec="pcm_f32le"), "undecodable", "NaN"),
        (encode(chord(peak=30_000), 16_000, codec="pcm_f32le"), "undecodable", "full scale is 1"),
        (encode(chord(), 10), "undecodable", "10 Hz"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_audio_is_named_without_its_path(tmp_path, data, kind, words):
    path = tmp_path / "clip.wav"
    path.write_bytes(data)
    with pytest.raises(BadAudioError, match=words) as raised:
        decoding.load(path)
    assert raised.value.kind == kind
    assert "clip" not in str(raised.value)


def test_damaged_files_only_ever_raise_audio_errors():
    rng = np.random.default_rng(0)
    refused = 0
    for container, codec in [("wav", "pcm_s16le"), ("flac", "flac"), ("ipod", "aac"), ("webm", "libopus")]:
        whole = np.frombuffer(encode(chord(seconds=0.3), 16_000, container, codec), np.uint8)
        for _ in range(60):
            data = whole.copy()
            data[rng.integers(-600, 100, 12)] = rng.integers(0, 256, 12)
            try:
                assert np.isfinite(load(data.tobytes())).all()
            except AudioError:
                refused += 1
    assert refused > 20


def test_playlists_and_urls_open_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.wav").write_bytes(encode(chord(), 16_000))
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.mp3"
        playlists = {
            "list.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{url}\n#EXT-X-ENDLIST\n",
            "list.wav": "ffconcat version 1.0\nfile other.wav\n",
        }
        for name, text in playlists.items():
            (tmp_path / name).write_text(text)
        for name in (*playlists, url, "concat:other.wav", "."):
            with pytest.raises(AudioError):
                decoding.load(type(tmp_path)(name))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_limits(tmp_path):
    for container, codec in [("wav", "pcm_s16le"), ("flac", "flac")]:
        data = encode(chord(seconds=5), 16_000, container, codec)
        assert len(load(data, max_seconds=5)) == 80_000
        with pytest.raises(AudioError, match="limit of 3 s"):
            load(data, max_seconds=3)
        with pytest.raises(AudioError, match="limit of 3 s"):
            next(decoding.stream(io.BytesIO(data), max_seconds=3))
    with (tmp_path / "huge.wav").open("wb") as sparse:
        sparse.truncate(decoding.MAX_BYTES + 1)
    with pytest.raises(AudioError, match="too large"):
        decoding.load(tmp_path / "huge.wav")


def test_an_hour_streams_in_constant_memory(tmp_path):
    minute = (chord(8000, 60) * 127 + 128).astype(np.uint8).tobytes()
    with wave.open(str(tmp_path / "hour.wav"), "wb") as file:
        file.setparams((1, 1, 8000, 0, "NONE", ""))
        for _ in range(60):
            file.writeframes(minute)
    tracemalloc.start()
    count = sum(map(len, decoding.stream(tmp_path / "hour.wav")))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 3600 * 16_000
    assert peak < 8e6


def test_stream_load_and_conform_agree():
    whole = (chord(44_100, 7) * 32768).round().astype(np.int16)
    data = encode(whole / 32768, 44_100, layout="stereo")
    blocks = list(decoding.stream(io.BytesIO(data)))
    assert len(blocks) > 2
    assert np.array_equal(np.concatenate(blocks), load(data))
    stereo = np.c_[whole, whole]
    for samples in (
        whole,
        stereo,
        stereo.T,
        whole / 32768,
        list(whole / 32768),
        whole.astype(np.int32) << 16,
    ):
        np.testing.assert_allclose(decoding.conform(samples, 44_100), load(data), atol=1e-6)


@pytest.mark.parametrize(
    ("samples", "rate", "words"),
    [
        (np.zeros((2, 2, 2)), 16_000, "shape"),
        (np.zeros(0), 16_000, "shape"),
        ([1, 2, 3], 16_000, "int64"),
        (np.full(100, np.inf), 16_000, "infinite"),
        (np.zeros(100), 16, "16 Hz"),
    ],
)
def test_conform_refuses_what_it_would_misread(samples, rate, words):
    with pytest.raises(AudioError, match=words):
        decoding.conform(samples, rate)


def test_silence_and_length():
    assert is_silent(np.full(100, 0.3))
    assert is_silent(np.array([1, -1, 0]) / 32768)
    assert not is_silent(chord(peak=0.001))
    require_length(np.zeros(3200))
    with pytest.raises(AudioError, match=r"0\.1 s"):
        require_length(np.zeros(1600))


def test_find_audio_skips_junk_and_follows_links(tmp_path):
    root = tmp_path / ".hidden-root"
    for name in (
        "b.WAV",
        "a/1.flac",
        "._b.wav",
        ".trash/c.wav",
        "__MACOSX/d.wav",
        "notes.txt",
        "../far/e.mp3",
    ):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    (root / "linked").symlink_to(tmp_path / "far")
    (root / "a/loop").symlink_to(root)
    expected = [root / name for name in ("a/1.flac", "b.WAV", "linked/e.mp3", "notes.txt")]
    assert find_audio([root, root / "notes.txt"]) == expected


def test_a_scan_takes_video_too_and_counts_what_it_passes_over(tmp_path):
    taken = ["a.3gp", "b.aac", "c.AIFF", "d.amr", "e.caf", "f.mov", "g.mp4", "h.wma"]
    for name in taken:
        (tmp_path / name).touch()
    assert passed_over([tmp_path]) == ""
    for name in ("1.txt", "2.txt", "list.m3u8", ".hidden"):
        (tmp_path / name).touch()
    assert [path.name for path in find_audio([tmp_path])] == taken
    assert passed_over([tmp_path]).startswith("3 files were passed over")
    assert passed_over([tmp_path, tmp_path / "list.m3u8"]).endswith("(2 .txt).")
