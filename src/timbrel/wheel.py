"""The installed Timbrel as a wheel, for models and new projects to carry. It is on no package index."""

import base64
import hashlib
import importlib.metadata
import re
import zipfile
from pathlib import Path

from timbrel.fingerprint import library_version

PACKAGE = Path(__file__).parent
WHEEL_FILE = "Wheel-Version: 1.0\nGenerator: timbrel\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def write_wheel(folder: Path) -> Path:
    installed = importlib.metadata.distribution("timbrel")
    stem, info = f"timbrel-{installed.version}", f"timbrel-{installed.version}.dist-info"
    sources = (
        path for path in sorted(PACKAGE.rglob("*")) if path.is_file() and "__pycache__" not in path.parts
    )
    files = {path.relative_to(PACKAGE.parent).as_posix(): path.read_bytes() for path in sources}
    files |= {
        f"{info}/{name}": (installed.read_text(name) or "").encode()
        for name in ("METADATA", "entry_points.txt")
    }
    files[f"{info}/WHEEL"] = WHEEL_FILE.encode()
    record = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    folder.mkdir(parents=True, exist_ok=True)
    wheel = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return wheel


def pinned_requirements(*extras: str) -> list[str]:
    """Timbrel's dependencies, and those of `extras`, at the versions installed here."""
    pins = []
    for requirement in importlib.metadata.requires("timbrel") or []:
        wanted, _, marker = requirement.partition(";")
        if not marker or any(extra in marker for extra in extras):
            name_and_extras = re.split(r"[<>=~!]", wanted)[0].strip()
            version = library_version(name_and_extras.partition("[")[0])
            pins.append(wanted.strip() if version == "absent" else f"{name_and_extras}=={version}")
    return pins


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
