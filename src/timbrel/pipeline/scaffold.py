"""A new project folder, from the template in the package."""

import shutil
import subprocess
from pathlib import Path

from timbrel.errors import TimbrelError
from timbrel.progress import note
from timbrel.wheel import pinned_requirements, write_wheel

TEMPLATE = Path(__file__).parent.parent / "template"


def template_files() -> dict[str, Path]:
    """By path in a project. `dot-` stands for a leading dot, which git and DVC would act on here."""
    files = (path for path in sorted(TEMPLATE.rglob("*")) if path.is_file())
    return {
        path.relative_to(TEMPLATE).as_posix().replace("dot-", ".").removesuffix(".in"): path for path in files
    }


def create_project(folder: Path) -> None:
    files = template_files()
    taken = [name for name in [*files, "requirements.txt", "wheels"] if (folder / name).exists()]
    if folder.is_file() or taken:
        found = f"already has {', '.join(taken)}" if taken else "is a file"
        raise TimbrelError(f"{folder} {found}. Choose another folder; nothing was changed.")
    if not shutil.which("git"):
        raise TimbrelError("git is not installed, and DVC needs it. Install git and try again.")
    folder.mkdir(parents=True, exist_ok=True)
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)
    # CI and teammates install exactly what made this project.
    wheel = write_wheel(folder / "wheels").relative_to(folder).as_posix()
    requirements = [f"./{wheel}", *pinned_requirements("postgres", "s3")]
    (folder / "requirements.txt").write_text("\n".join(requirements) + "\n", "utf-8")
    if not (folder / ".git").exists():
        _first_commit(folder, [*files, "requirements.txt", wheel])


def _first_commit(folder: Path, files: list[str]) -> None:
    """Runs are tagged with a commit, and `dvc exp run` needs one."""
    subprocess.run(["git", "init", "--quiet", "--initial-branch", "main"], cwd=folder, check=True)
    subprocess.run(["git", "add", "--", *files], cwd=folder, check=True)
    commit = ["git", "commit", "--quiet", "--message", "Start a Timbrel project"]
    if subprocess.run(commit, cwd=folder, capture_output=True).returncode:
        note("The files are not committed yet. Set git's user.name and user.email, then run `git commit`.")
