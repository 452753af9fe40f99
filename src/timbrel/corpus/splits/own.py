"""Whether the split that a corpus brings suits a task."""

import re

import pandas as pd

from timbrel.corpus.manifest import Checked, Finding, row_findings
from timbrel.corpus.names import comparable
from timbrel.corpus.recipes.recipe import Recipe
from timbrel.corpus.requirements import Requirements
from timbrel.corpus.settings import DataSettings
from timbrel.corpus.splits.drawing import is_held_out
from timbrel.corpus.splits.policies import POLICIES


def parse_split(rows: pd.DataFrame, settings: DataSettings) -> Checked:
    """Reduce `split` to train, dev, test or empty, and leave out the test sets not in use."""
    if settings.split == "new":
        return rows.assign(split=""), []
    names = rows["split"].str.replace(r"[ _-]", "", regex=True)
    chosen = names.isin([re.sub(r"[ _-]", "", comparable(name)) for name in settings.test_sets])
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


def given_split(
    clips: pd.DataFrame, needs: Requirements, known: Recipe | None, settings: DataSettings
) -> Checked:
    """Add the column `given`: each clip's split if the corpus or its recipe fixes one, or else empty."""
    policy, unsettled = POLICIES[needs.holds_out], pd.Series("", clips.index, dtype=str)
    if known and settings.split == "auto" and (fixed := policy.fixed_test(known)):
        return clips.assign(given=unsettled.mask(clips[policy.column].isin(fixed), "test")), []
    # Judge whether a split holds out speakers or sentences from its test set, or from dev if it has none.
    held_out = clips[is_held_out(clips["split"])]
    train = clips[clips["split"].isin(["train", ""])]
    speakers, sentences = (_share_seen(held_out[column], train[column]) for column in ("speaker", "sentence"))
    if objection := policy.objection(speakers, sentences):
        message = f"The corpus's own split {objection}, so the {needs.task} task makes its own."
        return clips.assign(given=unsettled), [Finding("note", "own split unused", message)]
    return clips.assign(given=clips["split"]), []


def _share_seen(held_out: pd.Series, train: pd.Series) -> float:
    """The share of held-out ids that train has too; NaN if there are none."""
    return held_out[held_out != ""].drop_duplicates().isin(train.unique()).astype(float).mean()
