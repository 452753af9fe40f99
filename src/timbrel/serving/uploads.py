"""Limits on audio that arrives in a request."""

import io
from dataclasses import dataclass

import numpy as np

from timbrel.audio import decoding
from timbrel.support.errors import AudioError

MEGABYTE = 2**20


@dataclass(frozen=True)
class Limits:
    megabytes: float = 50
    seconds: float = 600
    requests: int = 64
    """The most requests that may be uploading, waiting or being scored at one time."""

    def decode(self, data: bytes) -> np.ndarray:
        """The samples of an upload. It takes bytes only, so that a request can never name a path or a URL."""
        if len(data) > self.megabytes * MEGABYTE:
            raise AudioError(f"it is over the limit of {self.megabytes:g} MB.")
        return decoding.load(io.BytesIO(data), max_seconds=self.seconds)
