"""Which of a corpus's split clips a task uses, and under which emotion."""

from collections.abc import Mapping

import pandas as pd

from timbrel.corpus.labels import emotion_name
from timbrel.corpus.manifest import Checked, Finding, is_labelled, some
from timbrel.corpus.requirements import Requirements
from timbrel.corpus.settings import DataSettings
from timbrel.corpus.slices import matching
from timbrel.support.errors import CorpusError


def merges(written: Mapping[str, str]) -> dict[str, str]:
    """`data.merge`, as a manifest spells its emotions."""
    return {emotion_name(old): emotion_name(new) for old, new in written.items()}


def select(clips: pd.DataFrame, settings: DataSettings) -> Checked:
    """Apply `merge`, `emotions`, `train_on` and `test_on`.

    This runs after the splits are drawn, so that changing these settings moves no speaker to another split.
    """
    present, chosen = set(clips["emotion"]), list(map(emotion_name, settings.emotions))
    findings = [
        Finding("note", "selection", f'No clip is "{emotion}", which `data.{name}` names.')
        for name, named in (("merge", merges(settings.merge)), ("emotions", chosen))
        for emotion in named
        if emotion not in present | set(merges(settings.merge).values())
    ]
    clips = clips.assign(emotion=clips["emotion"].replace(merges(settings.merge)))
    is_test = clips["split"] == "test"
    unwanted = {"emotions": ~clips["emotion"].isin(chosen) & bool(chosen)}
    for name, wanted, applies in (
        ("train_on", settings.train_on, ~is_test),
        ("test_on", settings.test_on, is_test),
    ):
        try:
            unwanted[name] = applies & ~matching(clips, wanted)
        except CorpusError as error:
            findings.append(Finding("error", "selection", f"`data.{name}`: {error}"))
    findings += [
        Finding("note", "selection", f"`data.{name}` leaves out {mask.sum()} clips.")
        for name, mask in unwanted.items()
        if mask.any()
    ]
    return clips[~pd.concat(unwanted, axis=1).any(axis=1)], findings


def can_be_scored(clips: pd.DataFrame, needs: Requirements) -> pd.Series:
    return pd.concat([is_labelled(clips, column) for column in needs.labels], axis=1).any(axis=1)


def with_auxiliary_clips(split: pd.DataFrame, auxiliary: pd.DataFrame, needs: Requirements) -> Checked:
    """Add the clips that have only an auxiliary label, in their speaker's split or else in train.

    They cannot be scored, so those that would fall in test are left out.
    """
    if auxiliary.empty:
        return split, []
    of_speaker = split[split["speaker"] != ""].groupby("speaker")["split"].first()
    splits = auxiliary["speaker"].map(lambda name: of_speaker.get(name, "train"))
    splits = splits.mask(auxiliary["given"] == "test", "test")
    auxiliary = auxiliary.assign(split=splits.astype(str), given="")[splits != "test"]
    message = (
        f"{len(auxiliary)} clips have an {needs.also_teach} but no {needs.described}, "
        "so they are not tested on."
    )
    return pd.concat([split, auxiliary]).sort_values("id"), [Finding("note", "categories only", message)]


def check_classes(clips: pd.DataFrame, needs: Requirements) -> list[Finding]:
    if not needs.classes:
        return []
    is_test = clips["split"] == "test"
    learnt, tested = (set(clips.loc[rows, needs.classes]) for rows in (~is_test, is_test))
    if len(learnt) < 2:
        message = (
            f"The {needs.task} task needs two classes or more to train on, and has "
            f"{some(sorted(learnt)) or 'none'}. Add clips of another class, "
            f"or delete `tasks.{needs.task}`."
        )
        return [Finding("error", "too few classes", message)]
    if unlearnt := sorted(tested - learnt):
        message = (
            f"Only test has clips of {some(unlearnt)}, so the model gets them all wrong. Add such clips from "
            "other speakers, or use `data.merge` or `data.emotions`."
        )
        return [Finding("note", "class only in test", message)]
    return []
