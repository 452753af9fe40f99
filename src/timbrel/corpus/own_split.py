"""Whether the split that a corpus brings suits a task."""

import re

import pandas as pd

from timbrel.corpus.labels import fold
from timbrel.corpus.manifest import Checked, Finding, TaskName, row_findings
from timbrel.corpus.recipes.recipe import Recipe
from timbrel.corpus.settings import DataSettings


def parse_split(rows: pd.DataFrame, settings: DataSettings) -> Checked:
    """Reduce `split` to train, dev, test or empty, and leave out the test sets not in use."""
    if settings.split == "new":
        return rows.assign(split=""), []
    names = rows["split"].str.replace(r"[ _-]", "", regex=True)
    chosen = names.isin([re.sub(r"[ _-]", "", fold(name)) for name in settings.test_sets])
    other = names.str.startswith("test") & ~chosen
    wrong = ~(chosen | other | names.isin(["", "train", "dev"]))
    findings = row_findings(
        rows[wrong],
        "error",
        "unknown split",
        lambda row: f'split is "{row["split"]}", expected train, dev or test. Correct it, or leave it empty.',
    )
    if other.any():
        message = (
            f"{other.sum()} clips of {', '.join(sorted(names[other].unique()))} are left out, since "
            f"`data.test_sets` is [{', '.join(settings.test_sets)}]. Name a set there to test on it."
        )
        findings.append(Finding("note" if chosen.any() else "error", "other test sets", message))
    return rows.assign(split=names.mask(chosen, "test").mask(wrong, ""))[~other], findings


def given_split(clips: pd.DataFrame, task: TaskName, known: Recipe | None, settings: DataSettings) -> Checked:
    """Add `given`: the split where it is settled before Timbrel draws any, and otherwise empty."""
    unsettled = pd.Series("", clips.index, dtype=str)
    if known and settings.split == "auto":
        column = "speaker" if task == "attributes" else "sentence"
        if fixed := known.test_speakers if task == "attributes" else known.test_sentences:
            return clips.assign(given=unsettled.mask(clips[column].isin(fixed), "test")), []
    # Test says what a split is for; dev does where there is no test.
    held_out = clips[clips["split"] == ("test" if clips["split"].eq("test").any() else "dev")]
    train = clips[clips["split"].isin(["train", ""])]
    speakers, sentences = (_share_seen(held_out[column], train[column]) for column in ("speaker", "sentence"))
    if task == "speaker" and speakers < 0.5:
        purpose = "holds out speakers"
    elif task == "attributes" and speakers >= 0.5 and sentences == 0:
        purpose = "holds out sentences of the same speakers"
    else:
        return clips.assign(given=clips["split"]), []
    message = f"The corpus's own split {purpose}, so the {task} task makes its own."
    return clips.assign(given=unsettled), [Finding("note", "own split unused", message)]


def _share_seen(held_out: pd.Series, train: pd.Series) -> float:
    """The share of held-out ids that train has too; NaN if there are none."""
    return held_out[held_out != ""].drop_duplicates().isin(train.unique()).astype(float).mean()
