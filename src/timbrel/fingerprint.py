"""A hash of what a module does: its code, the code it imports and the libraries that shape results."""

import ast
import importlib.metadata
from functools import cache
from pathlib import Path

from timbrel.files import hash_bytes, hash_json

SOURCE_ROOT = Path(__file__).parent.parent

# By import name. Libraries that only move data or draw it are left out, so upgrading them retrains nothing.
RESULT_LIBRARIES = {
    "av": "av",
    "great_expectations": "great-expectations",
    "numpy": "numpy",
    "opensmile": "opensmile",
    "optuna": "optuna",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
    "soxr": "soxr",
    "torch": "torch",
    "transformers": "transformers",
}

# These locate a stage's files or observe its work. They import much, and never change a result.
OBSERVERS = tuple(f"timbrel.{name}" for name in ("project", "tracking", "parallel", "progress", "errors"))


@cache
def fingerprint(*modules: str) -> str:
    """Changes when the behaviour of `modules` may have; comments and docstrings do not count."""
    found: dict[str, str] = {}
    pending = list(modules)
    while pending:
        module = pending.pop()
        package = module.partition(".")[0]
        if package in RESULT_LIBRARIES:
            found[package] = library_version(RESULT_LIBRARIES[package])
        elif package == "timbrel" and module not in found and not module.startswith(OBSERVERS):
            source = SOURCE_ROOT.joinpath(*module.split(".")).with_suffix(".py")
            if source.is_file():
                found[module], imports = _read(source)
                pending += imports
    return hash_json(found)


@cache
def package_fingerprint() -> str:
    """Of everything that a cluster's worker may run."""
    folders = (SOURCE_ROOT / "timbrel" / name for name in ("features", "tasks", "search", "studies"))
    sources = (source.relative_to(SOURCE_ROOT) for folder in folders for source in folder.rglob("*.py"))
    return fingerprint(*sorted(".".join(source.with_suffix("").parts) for source in sources))


@cache
def library_version(distribution: str) -> str:
    """The release without its build, so that a CPU and a CUDA machine share results."""
    installed = importlib.metadata.distributions(name=distribution)
    return next((found.version.partition("+")[0] for found in installed), "absent")


@cache
def _read(source: Path) -> tuple[str, list[str]]:
    tree = ast.parse(source.read_bytes())
    imports: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            imports += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [statement for statement in node.body if not _is_docstring(statement)]
    return hash_bytes(ast.unparse(tree).encode()), imports


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
