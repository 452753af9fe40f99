"""The files that Timbrel writes into a project. This checkout's own copies come from `make template`."""

from importlib.resources.abc import Traversable
from pathlib import Path

from ruamel.yaml import YAML, YAMLError

from timbrel.support.errors import SettingsError
from timbrel.support.yaml_files import read_yaml

TEMPLATE = Path(__file__).with_name("template_files")
DEFAULT_NAME = "timbrel"


def template_files(folder: Traversable = TEMPLATE, prefix: str = "") -> dict[str, bytes]:
    """The contents of each template file, by its path in a project.

    In the package, the names have `dot-` and `.in` so that git and DVC do not act on the files.
    """
    files: dict[str, bytes] = {}
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        name = prefix + entry.name.replace("dot-", ".").removesuffix(".in")
        files |= template_files(entry, f"{name}/") if entry.is_dir() else {name: entry.read_bytes()}
    return files


def write_template(root: Path, name: str = DEFAULT_NAME) -> None:
    for file, content in template_files().items():
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).write_bytes(content.replace(_naming(DEFAULT_NAME), _naming(name)))


def pipeline_version(text: bytes) -> int:
    """The version that a `dvc.yaml` declares, or 1 for the first release's, which declares none.

    The version is raised whenever the stages read or write different files.
    """
    try:
        return int(
            YAML(typ="safe", pure=True).load(text)["stages"]["fingerprints"]["meta"]["timbrel_pipeline"]
        )
    except (YAMLError, KeyError, TypeError, ValueError):
        return 1


def require_current(root: Path) -> None:
    """Refuse a `dvc.yaml` of another version, with which DVC would cache and restore the wrong files."""
    found, needed = (
        pipeline_version(path.read_bytes()) for path in (root / "dvc.yaml", TEMPLATE / "dvc.yaml.in")
    )
    if found < needed:
        read_yaml(root / "dvc.yaml")  # a malformed file has no version either, and gets its own message
        waiting = (root / "dvc.yaml.new").exists()
        remedy = (
            "Replace it by dvc.yaml.new, which `timbrel upgrade` wrote"
            if waiting
            else "Run `timbrel upgrade`"
        )
        raise SettingsError(f"This project's dvc.yaml is from an earlier Timbrel. {remedy}.")
    if found > needed:
        raise SettingsError(
            "This project's dvc.yaml is from a newer Timbrel. "
            "Install that version with `pip install -r requirements.txt`."
        )


def _naming(name: str) -> bytes:
    return f'project: "{name}"'.encode()
