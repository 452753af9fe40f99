"""Closed-set splits: every speaker is in train, and dev and test hold out sessions or else sentences."""

import pandas as pd

from timbrel.corpus.manifest import Checked, Finding, row_findings, some
from timbrel.corpus.recipes.recipe import Recipe
from timbrel.corpus.splits.drawing import RANK, Drawing, label_groups
from timbrel.corpus.splits.policy import SplitPolicy
from timbrel.corpus.splits.sessions import (
    can_hold_out_sessions,
    draw_sessions,
    own_split_keeps_sessions,
    shared_session_notes,
)


class BySentence(SplitPolicy):
    column = "sentence"
    closed_set = True
    fewest_speakers = 2
    fills_a_split = "clips of each speaker"

    def fixed_test(self, recipe: Recipe) -> tuple[str, ...]:
        return recipe.test_sentences

    def objection(self, speakers_seen: float, sentences_seen: float) -> str:
        return "holds out speakers" if speakers_seen < 0.5 else ""

    def draw(self, clips: pd.DataFrame, drawing: Drawing) -> Checked:
        if can_hold_out_sessions(clips, drawing):
            clips, findings = draw_sessions(clips, drawing)
            return clips, findings + _shared_sentences(clips)
        if _can_hold_out_sentences(clips, drawing):
            return _draw_sentences(clips, drawing)
        message = (
            "Clips, not sentences, are held out, so the result may be text-dependent. To rule that out, "
            "label two or more sentences and delete this corpus's file under splits/."
        )
        splits = drawing.draw(drawing.clip_groups(clips), clips["given"], strata=clips["speaker"])
        return clips.assign(split=splits), [Finding("note", "text-dependent", message)]

    def separation(self, clips: pd.DataFrame) -> pd.Series:
        ranks = super().separation(clips)
        if own_split_keeps_sessions(clips):
            return ranks.iloc[:0]  # a sentence may be said again in another session
        if clips.loc[clips["sentence"] != "", "sentence"].nunique() < 2:
            return ranks.iloc[:0]  # a corpus's only sentence has to be in every split
        development = clips.loc[ranks.index[ranks < RANK["test"]]]
        if development["sentence"].nunique() == 1:
            return ranks.clip(lower=RANK["dev"])  # train and dev have to share their only sentence
        return ranks

    def check(self, clips: pd.DataFrame) -> Checked:
        """Drop the clips of speakers with no training clip, since the model cannot name them."""
        trained = clips.loc[clips["split"] == "train", "speaker"].unique()
        known = clips["speaker"].isin(trained)
        findings = row_findings(
            clips[~known],
            "dropped",
            "speaker not in train",
            lambda row: (
                f"the speaker {row['speaker']} has no training clip. Add other sentences or sessions."
            ),
        )
        untested = sorted(set(trained).difference(clips.loc[clips["split"] == "test", "speaker"].unique()))
        if untested:
            message = (
                f"{len(untested)} speakers have no test clip, so no result covers them: {some(untested)}."
            )
            findings.append(Finding("note", "untested speakers", message))
        return clips[known], findings + shared_session_notes(clips[known])


def _shared_sentences(clips: pd.DataFrame) -> list[Finding]:
    tested, trained = (set(clips.loc[clips["split"] == split, "sentence"]) for split in ("test", "train"))
    if not (shared := tested & trained - {""}):
        return []
    message = (
        f"Sessions are held out, and {len(shared)} test sentences are in train too, "
        "so the result may be text-dependent."
    )
    return [Finding("note", "text-dependent", message)]


def _can_hold_out_sentences(clips: pd.DataFrame, drawing: Drawing) -> bool:
    # Clips that an earlier run drew for test would otherwise move into training.
    tests_on_single_clips = drawing.clip_groups(clips).map(drawing.recorded).eq("test").any()
    if tests_on_single_clips and not clips["given"].eq("test").any():
        return False
    named, sentences = clips["sentence"] != "", label_groups(clips, "sentence")
    drawn_before = sentences.isin(list(drawing.recorded)).any()
    return bool(drawn_before or (named.mean() > 0.5 and sentences[named].nunique() > 1))


def _draw_sentences(clips: pd.DataFrame, drawing: Drawing) -> Checked:
    named, findings = clips["sentence"] != "", []
    if not named.all():
        message = f"{(~named).sum()} clips name no sentence, so the result may be text-dependent."
        findings.append(Finding("note", "text-dependent", message))
    sentences, single_clips = label_groups(clips, "sentence"), drawing.clip_groups(clips)
    # A sentence that only one speaker says is drawn among that speaker's sentences, so that every speaker
    # keeps some training clips.
    has_one_speaker = clips["speaker"].groupby(sentences).transform("nunique") == 1
    splits = drawing.draw(
        sentences.where(named, single_clips),
        clips["given"],
        strata=clips["speaker"].where(has_one_speaker, ""),
        train_only=~named,
    )

    train = splits == "train"
    if not splits.eq("dev").any():
        message = "Too few sentences remain for dev, so its clips are taken from the training sentences."
        findings.append(Finding("note", "dev shares text", message))
        speakers = clips.loc[train, "speaker"]
        splits[train] = drawing.draw(single_clips[train], splits[train], strata=speakers, fill=("dev",))
    elif not clips["given"].eq("dev").any():
        # Clips that were cut for dev while the corpus had too few sentences stay there.
        splits[train & single_clips.map(drawing.recorded).eq("dev")] = "dev"
    return clips.assign(split=splits), findings
