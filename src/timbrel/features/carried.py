"""Pretrained encoders that are stored inside an export, so that it can predict offline."""

import re
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from timbrel.support.files import hash_json

FOLDER = "encoders"
HASH_LENGTH = 12

_found: dict[str, Path] = {}
"""The path of each encoder, by name. A name includes the encoder's hash, so exports cannot clash."""


@runtime_checkable
class Carriable(Protocol):
    def carry(self, root: Path) -> str:
        """Write the weights under `root`, at their `name_for`, and return the front end's new name."""


def name_for(stem: str, description: dict[str, Any]) -> str:
    return f"{FOLDER}/{re.sub(r'[^A-Za-z0-9-]', '_', stem)}-{hash_json(description)[:HASH_LENGTH]}"


def look_in(*roots: Path) -> None:
    """Register the encoders that are stored under these folders, so that `location` finds them."""
    for root in roots:
        hashed = (root / FOLDER).glob(f"*-{'[0-9a-f]' * HASH_LENGTH}*")
        _found.update({f"{FOLDER}/{path.name}": path.resolve() for path in hashed})


def location(name: str) -> str:
    """The path of an encoder that an export holds. Any other name is returned unchanged."""
    return str(_found.get(name, name))
