"""A project so small that a test can change its data and retrain, in this process, within seconds."""

import re
from contextlib import chdir

import pandas as pd
from typer.testing import CliRunner
from workspace import Workspace

from timbrel.cli.main import app
from timbrel.corpus.demo import generate

NAMES = {"s01": "Adam", "s02": "Bea", "s03": "Cleo", "s04": "Dan", "s05": "Eve", "s06": "Finn"}
PLAIN = {
    "data": {"max_unusable": 0},
    "search": {"trials": 0},
    "scoring": {"conditions": []},
    "corpus": "corpora/own",
}
DENSE = PLAIN | {"features": ["acoustic"], "model": {"epochs": 30, "seeds": 1, "copies": 0, "width": 32}}
SPEAKER = PLAIN | {"model": {"system": "gmm-ubm", "mixtures": 8}}


class Small(Workspace):
    @classmethod
    def create(cls, root):
        """The speaker task, on six people with names. `voices` beside it has four more."""
        small = super().create(root, quick=False)
        small.set({"tasks": {"speaker": SPEAKER}})
        generate(small.corpus, speakers=10, sentences=5, seconds=0.8)
        (small.corpus / "SYNTHETIC.txt").unlink()  # it would declare the rating scale
        small.voices.mkdir()
        rows = small.rows()
        for file in rows.loc[~rows["speaker"].isin(NAMES), "file"]:
            (small.corpus / file).rename(small.voices / file.removeprefix("wav/"))
        rows[~rows["speaker"].isin(NAMES)].to_csv(small.voices / "rows.csv", index=False)
        small.save(rows[rows["speaker"].isin(NAMES)].replace({"speaker": NAMES}).drop(columns="dominance"))
        return small

    def copy(self, root):
        return Small(super().copy(root).root)

    @property
    def corpus(self):
        return self.project.corpus(self.project.tasks[0])

    @property
    def voices(self):
        return self.root / "corpora/voices"

    def voice(self, number):
        return sorted(self.voices.glob(f"s{number:02}_t[12]_*.wav"))

    def rows(self):
        return pd.read_csv(self.corpus / "manifest.csv", dtype={"speaker": str})

    def save(self, rows):
        rows.to_csv(self.corpus / "manifest.csv", index=False)

    def rename(self, names):
        self.save(self.rows().replace({"speaker": names}))

    def move(self, folder):
        self.corpus.rename(self.root / folder)
        self.set({f"tasks.{task}.corpus": folder for task in self.project.tasks})

    def timbrel(self, *arguments, answer=None):
        with chdir(self.root):
            return CliRunner().invoke(app, list(map(str, arguments)), answer, catch_exceptions=False).output

    def git(self, *arguments):
        return self.run("git", *arguments).out

    def champion(self, target="speaker"):
        return self.registry.bundle(self.registry.resolve(target))

    def roster(self):
        return set(self.champion().model.roster)

    def latest(self, target="speaker"):
        return self.registry.versions(self.registry.full_name(target))[-1]

    def verdict(self, target="speaker"):
        """On the newest version: whether it is the champion, and the gate's reason."""
        latest = self.latest(target)
        return latest.number == self.registry.resolve(target).number, latest.tags["gate.reason"]

    def clips(self, task, part):
        return pd.read_parquet(getattr(self.project.outputs(task), part))


def files_naming(name, *folders):
    """In any encoding that a model, a table or a database may use."""
    files = [path for folder in folders for path in (folder, *folder.rglob("*")) if path.is_file()]
    word = re.compile(rb"(?<![\w+/])" + re.escape(name.encode()) + rb"(?![\w+/])", re.I)
    return [
        path
        for path in files
        if path.suffix != ".whl"
        and (word.search(data := path.read_bytes()) or name.encode("utf-32-le") in data)
    ]
