"""Progress bars and notes, on standard error so that standard output stays data."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def track(
    items: Iterable[Any] | None, description: str, total: int | None = None, unit: str = "clip"
) -> tqdm:
    """A bar over `items` (or one to `update`), shown once the work has taken a second."""
    seconds_between_updates = 0.1 if sys.stderr.isatty() else 15  # a log keeps every update
    return tqdm(
        items, description, total, unit=unit, delay=1, mininterval=seconds_between_updates, leave=False
    )


def note(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
