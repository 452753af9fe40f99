"""A new project folder, from the template in the package."""

import re
import shutil
import subprocess
from pathlib import Path

from timbrel.project.template import DEFAULT_NAME, template_files, write_template
from timbrel.project.wheel import PROJECT_EXTRAS, pinned_requirements, write_wheel
from timbrel.support.errors import TimbrelError
from timbrel.support.progress import note


def create_project(folder: Path, name: str = DEFAULT_NAME) -> None:
    files = template_files()
    taken = [file for file in [*files, "requirements.txt", "wheels"] if (folder / file).exists()]
    if folder.is_file() or taken:
        found = f"already has {', '.join(taken)}" if taken else "is a file"
        raise TimbrelError(f"{folder} {found}. Choose another folder; nothing was changed.")
    if not shutil.which("git"):
        raise TimbrelError("git is not installed, and DVC needs it. Install git and try again.")
    write_template(folder, name)
    # CI and teammates install exactly what made this project.
    wheel = write_wheel(folder / "wheels").relative_to(folder).as_posix()
    requirements = [f"./{wheel}", *pinned_requirements(*PROJECT_EXTRAS)]
    (folder / "requirements.txt").write_text("\n".join(requirements) + "\n", "utf-8")
    if not (folder / ".git").exists():
        _first_commit(folder, [*files, "requirements.txt", wheel])


def name_for(folder: Path) -> str:
    """Name a project after its folder, so that two projects on one MLflow server keep separate models."""
    return "-".join(re.findall(r"[A-Za-z0-9]+", folder.resolve().name)) or DEFAULT_NAME


def _first_commit(folder: Path, files: list[str]) -> None:
    """Make the first commit, since runs are tagged with a commit and `dvc exp run` needs one."""
    subprocess.run(["git", "init", "--quiet", "--initial-branch", "main"], cwd=folder, check=True)
    subprocess.run(["git", "add", "--", *files], cwd=folder, check=True)
    commit = ["git", "commit", "--quiet", "--message", "Start a Timbrel project"]
    if subprocess.run(commit, cwd=folder, capture_output=True).returncode:
        note("The files are not committed yet. Set git's user.name and user.email, then run `git commit`.")
