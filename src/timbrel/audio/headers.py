"""Checking a file's header against its real size.

FFmpeg reads a truncated file without an error. It also stops at the size that the header declares, even if
the recorder never updated that size and more samples follow.
"""

import os
import re
from dataclasses import dataclass
from typing import BinaryIO, Literal

from timbrel.support.errors import BadAudioError, Wording

TRUNCATED: Wording = "it is truncated: it holds {:.0%} of what its header declares. Copy or export it again."
ID3_TAG = re.compile(rb"ID3[\2-\4]\0.([\0-\x7f]{4})", re.DOTALL)
OGG_PAGE = b"OggS\0"
ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
TRAILERS = (b"LIST", b"ID3", b"id3", b"TAG", b"APETAGEX")
STRAY_BYTES = 1024  # up to this many bytes after the declared samples are taken as padding, not as audio


@dataclass(frozen=True)
class Chunks:
    """The layout of a format that is a sequence of named chunks, one of which holds the samples."""

    magic: bytes
    first: int
    order: Literal["little", "big"]
    samples: bytes = b"data"
    name_bytes: int = 4
    size_bytes: int = 4
    alignment: int = 2
    counted_header: int = 0
    """How much of a chunk's own header its size includes."""


CHUNKED = (
    Chunks(rb"(RIFF|RF64|BW64)....WAVE", 12, "little"),
    Chunks(rb"RIFX....WAVE", 12, "big"),
    Chunks(rb"FORM....AIF[FC]", 12, "big", b"SSND"),
    Chunks(rb"riff\x2e\x91", 40, "little", name_bytes=16, size_bytes=8, alignment=8, counted_header=24),
    Chunks(rb"caff", 8, "big", size_bytes=8, alignment=1),
)


@dataclass
class Part:
    """One recording's bytes, as a file object without a name.

    FFmpeg then identifies the format by content and not by extension, just as the caches identify a file.
    """

    file: BinaryIO
    start: int
    end: int
    magic: bytes = b""
    corrected_at: int = 0
    corrected: bytes = b""
    """The bytes that are read at `corrected_at`, in place of a size that the header has wrong."""

    def read(self, count: int) -> bytes:
        position = self.file.tell()
        data = bytearray(self.file.read(max(0, min(count, self.end - position))))
        for at, byte in enumerate(self.corrected, self.corrected_at - position):
            if 0 <= at < len(data):
                data[at] = byte
        return bytes(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self.file.seek((self.start, self.file.tell(), self.end)[whence] + offset) - self.start

    def tell(self) -> int:
        return self.file.tell() - self.start


def find_parts(file: BinaryIO, size: int) -> list[Part]:
    """The recordings in a file: one, unless files were joined end to end. Raises if audio is missing."""
    parts: list[Part] = []
    while part := _chunked_part(file, parts[-1].end if parts else 0, size):
        parts.append(part)
    if not parts:
        _require_whole(file, size)
    return parts or [Part(file, 0, size)]


def tag_length(data: bytes) -> int:
    """The length in bytes of the ID3 tag at the start of `data`, or 0 if there is none."""
    tag = ID3_TAG.match(data)
    return 10 + sum(byte << 7 * place for place, byte in enumerate(reversed(tag[1]))) if tag else 0


def _read(file: BinaryIO, at: int, count: int) -> bytes:
    file.seek(at)
    return file.read(count)


def _chunked_format(header: bytes) -> Chunks | None:
    return next((chunks for chunks in CHUNKED if re.match(chunks.magic, header, re.DOTALL)), None)


def _chunk(file: BinaryIO, at: int, chunks: Chunks) -> tuple[bytes, int, int]:
    """The name of the chunk at `at`, where its body starts, and the body's length."""
    header = _read(file, at, chunks.name_bytes + chunks.size_bytes)
    length = max(0, int.from_bytes(header[chunks.name_bytes :], chunks.order) - chunks.counted_header)
    return header[:4], at + chunks.name_bytes + chunks.size_bytes, length


def _chunked_part(file: BinaryIO, start: int, size: int) -> Part | None:
    start += tag_length(_read(file, start, 10))
    header = _read(file, start, 36)
    if not (chunks := _chunked_format(header)):
        return None
    part = Part(file, start, size, header[:4])
    name, body, length = _chunk(file, start + chunks.first, chunks)
    while name != chunks.samples:
        if body + length >= size or not name.strip(b"\0"):
            return part  # FFmpeg may still be able to read a file with a damaged header
        name, body, length = _chunk(file, body + length + -length % chunks.alignment, chunks)
    size_at, width = body - chunks.size_bytes, chunks.size_bytes
    if part.magic in (b"RF64", b"BW64"):
        size_at, width, length = start + 28, 8, int.from_bytes(header[28:36], "little")

    if body + length > size:
        # A program that writes to a pipe declares the largest possible size to mean "unknown". Some other
        # programs count the header twice.
        unknown = length + chunks.counted_header >= 0x7F << 8 * (width - 1)
        outer_size_fits = abs(start + int.from_bytes(header[4:8], chunks.order) - size) <= 64
        if length > size - start + 64 and not unknown and not outer_size_fits:
            raise BadAudioError(TRUNCATED.format((size - body) / length), "truncated")
    elif (end := _end_of_trailers(file, body + length, size, chunks)) is not None:
        part.end = end
    else:
        whole = min(size - body + chunks.counted_header, 256**width - 1)
        part.corrected_at, part.corrected = size_at, whole.to_bytes(width, chunks.order)
    return part


def _end_of_trailers(file: BinaryIO, at: int, size: int, chunks: Chunks) -> int | None:
    """Where the recording ends, or None if more samples follow those that the header declares."""
    while at < size:
        ahead = _read(file, at, 36)
        padding = len(ahead) - len(ahead.lstrip(b"\0"))
        at += padding if padding < chunks.alignment else 0  # not every writer pads
        if _chunked_format(_read(file, at + tag_length(_read(file, at, 10)), 36)):
            return at
        name, body, length = _chunk(file, at, chunks)
        if not re.fullmatch(rb"[ -~]{4}", name) or body + length > size:
            break
        at = body + length
    if size - at <= STRAY_BYTES or _read(file, at, 8).startswith(TRAILERS):
        return size
    file.seek(at)
    return None if any(block.strip(b"\0") for block in iter(lambda: file.read(2**20), b"")) else size


def _require_whole(file: BinaryIO, size: int) -> None:
    """Refuse a truncated Ogg, MP3, ASF or AVI file, for which FFmpeg reports a shorter duration or none."""
    start = tag_length(_read(file, 0, 10))
    header, declared = _read(file, start, 4096), 0
    if header.startswith(OGG_PAGE):
        page = OGG_PAGE + _read(file, max(0, size - 2**16), 2**16).rpartition(OGG_PAGE)[2]
        if len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]]):
            raise BadAudioError("it is truncated within its last page. Copy or export it again.", "truncated")
    elif tag := re.match(rb"\0*\xff.{12,37}(?:Xing|Info)\0\0\0[\3\7\x0b\x0f]....(....)", header, re.DOTALL):
        declared = int.from_bytes(tag[1], "big")
    elif header.startswith(b"\x30\x26\xb2\x75"):
        declared = int.from_bytes(header.partition(ASF_FILE_PROPERTIES)[2][24:32], "little")
    elif header[8:12] == b"AVI " and header[7] < 0x7F:
        declared = int.from_bytes(header[4:8], "little")
    # Some MP3 writers count the tag in front, and an editor may drop a last frame.
    if declared - (size - start) > min(4096, declared / 50) and abs(declared - size) > 128:
        raise BadAudioError(TRUNCATED.format(max(0, size - start) / declared), "truncated")
