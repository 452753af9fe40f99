"""Read from a project's git repository."""

import subprocess
from pathlib import Path


def git_output(root: Path, *arguments: str) -> bytes:
    """What a git command prints, or nothing if it fails, as it may before the first commit."""
    done = subprocess.run(["git", *arguments], cwd=root, capture_output=True)
    return b"" if done.returncode else done.stdout
