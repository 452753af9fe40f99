import csv
import itertools
import wave

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from timbrel.cli import corpus as commands
from timbrel.corpus.prepare import prepare
from timbrel.corpus.settings import DataSettings
from timbrel.tasks.catalogue import get_task


class Folder:
    """A corpus under construction, with its own file of splits and cache."""

    def __init__(self, home):
        self.root, self.split_file, self.cache = home / "corpus", home / "splits.csv", home / "cache"
        self.root.mkdir()
        self.seeds = itertools.count()

    def clip(self, name, seconds=0.25, level=3000, channels=1):
        """Noise that no other clip has."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        samples = np.random.default_rng(next(self.seeds)).uniform(
            -level, level, (int(seconds * 16_000), channels)
        )
        with wave.open(str(path), "wb") as file:
            file.setparams((channels, 2, 16_000, 0, "NONE", ""))
            file.writeframes(samples.astype("<i2").tobytes())
        return name

    def copy(self, name, to):
        (self.root / to).write_bytes((self.root / name).read_bytes())
        return to

    def rows(self, speakers="abcde", sentences="12345"):
        """A rated clip for each speaker and sentence."""
        return [
            {
                "file": self.clip(f"{speaker}/{sentence}.wav"),
                "speaker": speaker,
                "sentence": sentence,
                "emotion": ("angry", "sad")[index % 2],
                "arousal": 1 + index % 9 / 2,
            }
            for index, (speaker, sentence) in enumerate(itertools.product(speakers, sentences))
        ]

    def write(self, rows, name="manifest.csv"):
        with (self.root / name).open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
            writer.writeheader()
            writer.writerows(rows)

    def prepare(self, task="attributes", rows=None, seed=0, **settings):
        if rows:
            self.write(rows)
        return prepare(
            self.root,
            get_task(task).requirements,
            DataSettings(**settings),
            self.split_file,
            self.cache,
            seed,
        )


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.fixture(scope="session")
def new_folder(tmp_path_factory):
    """For property tests, which need a folder per example."""
    return lambda: Folder(tmp_path_factory.mktemp("example"))


@pytest.fixture
def run():
    app = typer.Typer()
    app.command()(commands.check)
    app.command()(commands.fetch)
    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
