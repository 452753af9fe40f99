"""Importing and hashing a user's own front end, which is named as `module:Class`.

A model stores only the name of its front end, and may come from an untrusted source. So a name is imported
only if the project's `params.yaml` lists it, or the user has allowed it in the environment.
"""

import ast
import importlib
import os
import re
import sys
import sysconfig
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from timbrel.support.errors import SettingsError
from timbrel.support.files import hash_bytes, hash_json

ALLOWED = "TIMBREL_ALLOW_CODE"
NAME = re.compile(r"[^\W\d]\w*(\.\w+)*:\w+")

_listed: dict[str, Path] = {}
"""Each name in a `params.yaml` that has been read, with its project's folder."""


def allow_code(names: Iterable[str], project: Path) -> None:
    _listed.update(dict.fromkeys(filter(NAME.fullmatch, names), project.absolute()))


def imported(name: str) -> Any:
    _make_importable(name)
    module, _, attribute = name.partition(":")
    try:
        return getattr(importlib.import_module(module), attribute)
    except Exception as error:  # a user's module can raise anything
        raise SettingsError(
            f"The front end {name} cannot be imported ({type(error).__name__}: {error}). "
            "Put its module in the project's folder, or install it."
        ) from error


def code_hash(name: str) -> str:
    """A hash of the front end's package and the modules it imports from the same folder. None is run."""
    _make_importable(name)
    sources: dict[Path, str] = {}
    pending = _sources(name.partition(":")[0].partition(".")[0])
    folder = pending[0][0] if pending else None
    is_installed = folder == Path(sysconfig.get_path("purelib"))
    while pending:
        home, source = pending.pop()
        if home == folder and source not in sources:
            text = source.read_bytes().replace(b"\r\n", b"\n")
            sources[source] = hash_bytes(text)
            pending += (
                [] if is_installed else [found for package in _imports(text) for found in _sources(package)]
            )
    return hash_json(sorted(sources.values()))


def _make_importable(name: str) -> None:
    if name not in _listed and name not in os.environ.get(ALLOWED, "").replace(",", " ").split():
        raise SettingsError(
            f"The model's front end is Python code, {name}, which this project's params.yaml does not list. "
            f"If you trust that code, set {ALLOWED}={name}."
        )
    # The folder goes last on the path, so that nothing in it can shadow an installed package.
    if (folder := str(_listed.get(name, Path.cwd()))) not in sys.path:
        sys.path.append(folder)


def _sources(package: str) -> list[tuple[Path, Path]]:
    """The source files of a top-level module or package, as pairs of import folder and file."""
    spec = None if package in sys.stdlib_module_names or package == "__main__" else find_spec(package)
    if spec and spec.submodule_search_locations:
        folders = map(Path, spec.submodule_search_locations)
        return [(folder.parent, source) for folder in folders for source in folder.rglob("*.py")]
    return (
        [(Path(spec.origin).parent, Path(spec.origin))] if spec and spec.origin and spec.has_location else []
    )


def _imports(text: bytes) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError):
        return set()  # importing it will say what is wrong
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [
        node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level
    ]
    return {module.partition(".")[0] for module in modules}
