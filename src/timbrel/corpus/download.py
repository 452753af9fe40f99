"""One file from a publisher's server, whole or not at all."""

import logging
from collections.abc import Callable
from contextlib import closing
from functools import partial
from http import HTTPStatus
from pathlib import Path
from threading import Event
from typing import Any
from urllib.parse import urlsplit

import pooch
import requests
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from timbrel.support.errors import CorpusError
from timbrel.support.fingerprint import library_version
from timbrel.support.progress import note, track

RETRIES = 3
TIMEOUT_SECONDS = 60
MAX_BYTES = 2**32  # downloaded or unpacked; the largest corpus is a seventh of this
DEFAULT_WAIT_SECONDS = 60
"""The wait for a rate limit with no Retry-After header. GitLab sends none, and counts requests per minute."""
MAX_WAIT_SECONDS = 900


def download(url: str, path: Path, md5: str = "", stopped: Event | None = None) -> None:
    """Download `url`, unless `path` exists. Pooch retries a transfer that fails or has the wrong hash."""
    registry = {path.name: f"md5:{md5}" if md5 else None}
    store = pooch.create(path.parent, "", registry=registry, urls={path.name: url}, retry_if_failed=RETRIES)
    pooch.get_logger().setLevel(logging.ERROR)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(_Progress(path.name)) as bar:
            # Zenodo refuses the default User-Agent of requests.
            headers = {"User-Agent": f"timbrel/{library_version('timbrel')}"}
            transfer = pooch.HTTPDownloader(bar, 2**16, timeout=TIMEOUT_SECONDS, headers=headers)
            store.fetch(path.name, downloader=partial(_within_rate_limit, transfer, stopped or Event()))
    except requests.RequestException as error:
        raise CorpusError(
            f"{url} could not be downloaded ({error}). Run the command again, or use `--mirror`; "
            "finished files are kept."
        ) from error
    except ValueError as error:
        raise CorpusError(
            f"{url} is not the published archive: its MD5 is not {md5}. Try again, or use `--mirror`."
        ) from error


def _within_rate_limit(transfer: Callable[..., None], stopped: Event, url: str, *arguments: object) -> None:
    """Wait out a rate limit. Pooch's own retries are over within seconds, whatever the server asks for."""
    waited = 0.0
    while True:
        try:
            return transfer(url, *arguments)
        except requests.HTTPError as error:
            if (seconds := _seconds_to_wait(error.response)) is None:
                raise
        host, waited = urlsplit(url).hostname, waited + seconds
        if waited <= MAX_WAIT_SECONDS:
            note(f"{host} limits the rate of downloads. Waiting {seconds:.0f} s.")
        if waited > MAX_WAIT_SECONDS or stopped.wait(seconds):
            raise CorpusError(
                f"{host} limits the rate of downloads for over {MAX_WAIT_SECONDS // 60} minutes. Run the "
                "command again later, or use `--mirror`; finished files are kept."
            )


def _seconds_to_wait(response: Any) -> float | None:
    """How long a rate-limited response asks us to wait, or None for any other response."""
    asked = response.headers.get("Retry-After", "")
    if response.status_code != HTTPStatus.TOO_MANY_REQUESTS and not (
        response.status_code == HTTPStatus.SERVICE_UNAVAILABLE and asked
    ):
        return None
    try:
        return max(Retry().parse_retry_after(asked), 1)
    except InvalidHeader:
        return DEFAULT_WAIT_SECONDS


class _Progress:
    """The bar that Pooch drives, which also stops a download that would fill the disk."""

    def __init__(self, name: str) -> None:
        self.name, self.total, self.bar = name, 0, track(None, name, unit="B")
        self.bar.unit_scale = True
        self.reset, self.close = self.bar.reset, self.bar.close

    def update(self, size: int) -> None:
        if self.bar.n > MAX_BYTES:
            raise CorpusError(
                f"{self.name} is over {MAX_BYTES >> 30} GiB. Use `--mirror` with another server."
            )
        self.bar.total = self.total or None
        self.bar.update(size)
