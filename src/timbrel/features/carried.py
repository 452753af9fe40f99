"""Pretrained encoders that travel inside an export, so that it predicts offline."""

import re
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from timbrel.support.files import hash_json

FOLDER = "encoders"
HASH_LENGTH = 12

_found: dict[str, Path] = {}
"""By name. A name holds a hash of its encoder, so two exports never mean different things by one."""


@runtime_checkable
class Carriable(Protocol):
    def carry(self, root: Path) -> str:
        """Write the weights under `root`, at their `name_for`, and give the front end's name there."""


def name_for(stem: str, description: dict[str, Any]) -> str:
    return f"{FOLDER}/{re.sub(r'[^A-Za-z0-9-]', '_', stem)}-{hash_json(description)[:HASH_LENGTH]}"


def look_in(*roots: Path) -> None:
    for root in roots:
        hashed = (root / FOLDER).glob(f"*-{'[0-9a-f]' * HASH_LENGTH}*")
        _found.update({f"{FOLDER}/{path.name}": path.resolve() for path in hashed})


def location(name: str) -> str:
    """Where a carried encoder lies. Any other name stays as it is."""
    return str(_found.get(name, name))
