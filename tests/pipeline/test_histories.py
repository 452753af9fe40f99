"""Random histories of one project, through the real stages and commands."""

import itertools
import random
import shutil

import pandas as pd
from hypothesis import HealthCheck, Phase, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)
from pipeline.small import NAMES

from timbrel.corpus.manifest import has_errors
from timbrel.corpus.names import person
from timbrel.project.datasets import prepare_corpus
from timbrel.support.errors import RegistryError

STEPS = ("add", "correct", "rename", "move", "enrol", "forget", "retrain", "roll_back", "switch_branch")


class History(RuleBasedStateMachine):
    """A voice is the start of its files' names, such as `s01`."""

    def __init__(self, small, taken):
        super().__init__()
        self.small, self.taken, self.fresh = small, taken, itertools.count()
        self.branch = "main"
        self.tested = {
            branch: {task: set(small.clips(task, "test")["sound"]) for task in small.project.tasks}
            for branch in ("main", "side")
        }
        small.git("branch", "side")
        self.enrolled, self.forgotten = set(), set()
        self.names_of = {voice: {name} for voice, name in NAMES.items()}
        """Every name that each voice has had."""
        self.waiting = set()

    @initialize(number=st.integers(0, 10**6))
    def start(self, number):
        """Hypothesis would spend so few examples on its simplest choices, so it only draws their seed."""
        self.random = random.Random(number)

    def choose(self, choices):
        note(f"Chose {(choice := self.random.choice(sorted(choices)))!r}")
        return choice

    @rule()
    def step(self):
        """Each kind of step comes once before any comes again, so that a short history has them all."""
        self.waiting = self.waiting or set(STEPS)
        self.waiting.remove(name := self.choose(self.waiting))
        getattr(self, name)()
        self.taken.append(name)

    def voices(self, rows):
        return rows["file"].str.extract(r"(s\d\d)_")[0]

    def some_voice(self):
        """A voice of the corpus that is not forgotten, and its name."""
        rows = self.small.rows()
        names = rows["speaker"].groupby(self.voices(rows)).agg(lambda each: each.mode()[0])
        voice = self.choose(set(names.index) - self.forgotten)
        return voice, names[voice]

    def add(self):
        """A new speaker, or the last sentence of one who was added before."""
        rows, more = self.small.rows(), pd.read_csv(self.small.voices / "rows.csv")
        voice = self.choose(["s09", "s10"])
        own = rows[self.voices(rows) == voice]
        new = more[more["speaker"].eq(voice)][len(own) : len(own) + 16][rows.columns]
        for file in new["file"]:
            shutil.copy(self.small.voices / file.removeprefix("wav/"), self.small.corpus)
        name = own["speaker"].mode()[0] if len(own) else voice
        self.names_of.setdefault(voice, set()).add(name)
        known = dict(zip(rows["file"].str.extract(r"_(t\d)_")[0], rows["sentence"], strict=True))
        new = new.assign(file=new["file"].str[4:], speaker=name, sentence=new["sentence"].map(known))
        self.small.save(pd.concat([rows, new]))

    def correct(self):
        """One clip's rating and speaker."""
        rows = self.small.rows()
        own = rows.index[self.voices(rows) == self.some_voice()[0]]
        rows.loc[self.choose(own), ["speaker", "arousal"]] = self.some_voice()[1], 3.0
        self.small.save(rows)

    def rename(self):
        rows, mark = self.small.rows(), f"n{next(self.fresh)}"
        if (what := self.choose(["case", "speakers", "sentences", "files"])) == "files":
            (self.small.corpus / mark).mkdir()
            moved = mark + "/" + rows["file"].str.rpartition("/")[2]
            for old, new in zip(rows["file"], moved, strict=True):
                (self.small.corpus / old).rename(self.small.corpus / new)
            rows["file"] = moved
        elif what == "sentences":
            rows["sentence"] += mark
        else:
            rows["speaker"] = rows["speaker"].str.swapcase() if what == "case" else rows["speaker"] + mark
            for voice, names in rows["speaker"].groupby(self.voices(rows)):
                self.names_of[voice].add(names.mode()[0])
        self.small.save(rows)

    def move(self):
        self.small.move(f"corpora/moved{next(self.fresh)}")
        self.retrain()

    def enrol(self):
        voice = self.choose([7, 8])
        self.small.timbrel("enroll", f"Guest {voice}", *self.small.voice(voice))
        self.enrolled.add(f"Guest {voice}")

    def forget(self):
        if self.enrolled and self.choose([False, True]):
            self.enrolled.remove(name := min(self.enrolled))
        else:
            voice, name = self.some_voice()
            self.forgotten.add(voice)
        self.small.timbrel("forget", name.upper())

    def retrain(self):
        """This is the command that always leads forward."""
        self.small.run_stages()

    def roll_back(self):
        try:
            self.small.timbrel("models", "rollback", "speaker")
        except RegistryError as error:
            assert "no earlier champion. `timbrel models promote`" in str(error)
            self.small.timbrel("models", "promote", "speaker", 1)

    def switch_branch(self):
        """Splits and enrolments change with the branch. The corpus is not in git, so it stays."""
        folder, other = self.small.project.task("speaker").corpus, "side" if self.branch == "main" else "main"
        self.small.commit()
        self.small.git("switch", other)
        self.small.set({f"tasks.{task}.corpus": folder for task in self.small.project.tasks})
        self.branch = other

    @invariant()
    def the_champion_loads_and_names_the_right_people(self):
        roster = set(map(person, self.small.roster()))
        assert not roster & {person(name) for voice in self.forgotten for name in self.names_of[voice]}
        assert {name for name in roster if name.startswith("guest")} == set(map(person, self.enrolled))

    @invariant()
    def the_corpus_can_train_without_the_forgotten_or_any_former_test_clip(self):
        for task, tested in self.tested[self.branch].items():
            prepared = prepare_corpus(self.small.project, task)
            clips = prepared.clips
            assert not has_errors(prepared.findings), prepared.findings
            forgotten = {person(name) for voice in self.forgotten for name in self.names_of[voice]}
            assert forgotten.isdisjoint(map(person, clips["speaker"]))
            assert tested.isdisjoint(clips.loc[clips["split"] != "test", "sound"])
            tested |= set(clips.loc[clips["split"] == "test", "sound"])

    def teardown(self):
        shutil.rmtree(self.small.root)


def test_a_project_stays_right_whatever_happens_to_it(rated_template, tmp_path_factory):
    taken = []

    @seed(0)
    def history():
        small = rated_template.copy(tmp_path_factory.mktemp("history") / "project")
        small.save(small.rows().drop(columns="valence"))  # each target costs a second to register
        shutil.rmtree(small.project.outputs("attributes").models)
        return History(small, taken)

    run_state_machine_as_test(
        history,
        settings=settings(
            max_examples=2,
            stateful_step_count=1 + 2 * len(STEPS),
            deadline=None,
            database=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )
    assert min(map(taken.count, STEPS)) >= 2
