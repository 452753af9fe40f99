"""A hash of what a module does: its code, the code it imports and the libraries that shape results."""

import ast
import importlib.metadata
from functools import cache
from pathlib import Path

from timbrel.support.files import hash_bytes, hash_json

SOURCE_ROOT = Path(__file__).parents[2]

# From import name to distribution. Libraries that only move or plot data are left out, so that upgrading them
# retrains nothing.
RESULT_LIBRARIES = {
    "av": "av",
    "great_expectations": "great-expectations",
    "numpy": "numpy",
    "onnxruntime": "onnxruntime",
    "opensmile": "opensmile",
    "optuna": "optuna",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
    "soxr": "soxr",
    "torch": "torch",
    "transformers": "transformers",
}

# These modules locate a stage's files or record its work. They never change a result, so neither they nor
# their many imports are hashed.
OBSERVERS = (
    "project",
    "tracking",
    "features.own_code",
    "support.parallel",
    "support.progress",
    "support.errors",
)
# This module imports every task, so it is skipped, and the caller names the one task that it runs.
TASK_LIST = "tasks.catalogue"
SKIPPED = tuple(f"timbrel.{name}" for name in (*OBSERVERS, TASK_LIST))


@cache
def fingerprint(*modules: str) -> str:
    """A hash that changes when `modules` may behave differently. Comments and messages do not count."""
    found: dict[str, str] = {}
    pending = list(modules)
    while pending:
        module = pending.pop()
        package = module.partition(".")[0]
        if package in RESULT_LIBRARIES:
            found[package] = library_version(RESULT_LIBRARIES[package])
        elif package == "timbrel" and module not in found and not module.startswith(SKIPPED):
            source = SOURCE_ROOT.joinpath(*module.split(".")).with_suffix(".py")
            if source.is_file():
                found[module], imports = _read(source)
                pending += imports
    return hash_json(found)


@cache
def package_fingerprint() -> str:
    """The fingerprint of all the code that a cluster's worker may run."""
    folders = (SOURCE_ROOT / "timbrel" / name for name in ("features", "tasks", "search", "studies"))
    sources = (source.relative_to(SOURCE_ROOT) for folder in folders for source in folder.rglob("*.py"))
    return fingerprint(*sorted(".".join(source.with_suffix("").parts) for source in sources))


@cache
def library_version(distribution: str) -> str:
    """The version without a build suffix such as `+cpu`, so that CPU and CUDA machines share results."""
    installed = importlib.metadata.distributions(name=distribution)
    return next((found.version.partition("+")[0] for found in installed), "absent")


@cache
def _read(source: Path) -> tuple[str, list[str]]:
    """The hash of a module's code without its docstrings and messages, and the modules that it imports."""
    tree = ast.parse(source.read_bytes())
    imports: list[str] = []
    pending: list[ast.AST] = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            imports += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [statement for statement in node.body if not _is_docstring(statement)]
        elif isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            node.body = []
        elif isinstance(node, ast.AnnAssign) and ast.unparse(node.annotation) == "Wording":
            node.value = None
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "note":
            node.args = []
        elif isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
            node.exc.args = node.exc.args[1:]  # the first is the message
        pending += ast.iter_child_nodes(node)
    return hash_bytes(ast.unparse(tree).encode()), imports


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
