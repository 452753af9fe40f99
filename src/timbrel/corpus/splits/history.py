"""Keep each clip in its split when its file, speaker, sentence or session is renamed.

Besides a row for each group, the split file has a row for each of the group's clips:

    audio:<kind of group>:<hash of the samples>:<hash of the file><segment and channel>

The hash of the samples survives a change of container or tags, and that of the file survives a change of
decoder.
"""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd

from timbrel.corpus.columns import SPLITS
from timbrel.corpus.manifest import Checked, Finding, some
from timbrel.corpus.settings import DataSettings
from timbrel.corpus.splits.drawing import RANK, SPLIT_OF_RANK, Drawing, label_groups, usual_splits
from timbrel.corpus.splits.sessions import session_groups
from timbrel.corpus.versions import segments_of
from timbrel.support.files import SHORT_HASH

AUDIO = "audio:"
GIVEN = "given"
"""The kind of a clip's row when the corpus's own split placed it."""
TESTED = "tested"
"""The kind of a former test clip's row, when its group is now in train or dev."""


@dataclass(frozen=True)
class History:
    """What earlier runs decided about some clips."""

    stored: Mapping[str, str]
    """The rows of this corpus's split file."""
    recorded: dict[str, str]
    """The split of each group, under the group's current name."""
    former: pd.Series
    """Each clip's earlier split, or empty if the clip is new."""
    findings: list[Finding]

    @classmethod
    def of(
        cls,
        clips: pd.DataFrame,
        stored: Mapping[str, str],
        elsewhere: Mapping[str, Mapping[str, str]],
        with_given: bool,
    ) -> Self:
        """Look up the clips in this corpus's split file, and then in the task's other split files.

        `elsewhere` holds those files by name. A corpus whose folder was moved finds its clips there.
        """
        audio_rows = _audio_rows(stored, with_given)
        found, findings = _matched(clips, audio_rows), []
        new = clips.drop(found["clip"].unique())
        for name, other in elsewhere.items() if len(new) else ():
            if len(more := _matched(new, _audio_rows(other, with_given))):
                found = pd.concat([found, more])
                message = (
                    f"{more['clip'].nunique()} clips keep the split that {name} gave the same audio. "
                    "To split afresh, delete that file as well as this corpus's."
                )
                findings.append(Finding("note", "earlier split", message))
        recorded = {group: split for group, split in stored.items() if not group.startswith(AUDIO)}
        for kind, groups in _groupings(clips, "clip:" + clips["id"], "file:" + clips["file"]).items():
            recorded |= usual_splits(groups, _latest(found[found["kind"] == kind], groups.index))
        former = _latest(found, clips.index)
        former[former == ""] = _recut(clips[former == ""], audio_rows)
        return cls(stored, recorded, former, findings)

    def keep_tests_out_of_training(self, clips: pd.DataFrame) -> Checked:
        """Drop former test clips that a corrected label has put in a training or dev group.

        Only the corpus's own split may move a clip out of test.
        """
        is_own_choice = clips["given"].ne("") & clips["given"].eq("test").any()
        barred = self.former[clips.index].eq("test") & clips["split"].ne("test") & ~is_own_choice
        if not barred.any():
            return clips, []
        message = (
            f"{barred.sum()} clips were in test, and their labels now put them with clips that train, so "
            f"they are not used: {some(sorted(clips.loc[barred, 'id']), 3)}. To use them, split afresh: "
            "delete this corpus's file under splits/."
        )
        return clips[~barred], [Finding("note", "former test clips", message)]

    def new_rows(self, clips: pd.DataFrame, drawing: Drawing) -> dict[str, str]:
        """The rows to add to the split file, now that `drawing` has split `clips`."""
        settled, audio = {**drawing.recorded, **drawing.added}, _sounds(clips) + ":" + _places(clips)
        named: dict[str, str] = {}
        of_audio = [(f"{AUDIO}{GIVEN}:" + audio, clips["split"].where(clips["given"] != ""))]
        # A former test clip is recorded here too, so that it stays out of training even if its history came
        # from another split file.
        barred = self.former[clips.index].eq("test") & clips["split"].ne("test")
        of_audio.append((f"{AUDIO}{TESTED}:" + audio, self.former[clips.index].where(barred)))
        groupings = _groupings(clips, drawing.clip_groups(clips), drawing.recording_groups(clips))
        for kind, groups in groupings.items():
            groups = groups[groups.isin(list(settled))]
            named |= {group: settled[group] for group in groups.unique()}
            # A clip's split can differ from its group's, through the corpus's own split or when single clips
            # are taken for dev. The earlier of the two is recorded.
            ranks = pd.concat([groups.map(settled), clips["split"][groups.index]]).map(RANK)
            splits = ranks.groupby(level=0).min().map(SPLIT_OF_RANK)
            of_audio.append((f"{AUDIO}{kind}:" + audio, splits.reindex(audio.index)))
        rows = [
            *sorted((named | drawing.added).items()),
            *sorted(
                row for keys, splits in of_audio for row in zip(keys, splits, strict=True) if row[1] in RANK
            ),
        ]
        return {key: split for key, split in rows if RANK[split] > RANK.get(self.stored.get(key, ""), -1)}


def rows_of_past_run(clips: pd.DataFrame, stored: Mapping[str, str]) -> dict[str, str]:
    """The `audio:` rows that `stored` lacks, for the manifest of a run of 0.1.0."""
    clips = clips.assign(session="", channel=math.nan)
    drawing = Drawing(DataSettings(), 0, stored, pd.Series("", clips.index, dtype=str))
    groupings = _groupings(clips, drawing.clip_groups(clips), drawing.recording_groups(clips))
    ranks = pd.DataFrame(
        {kind: groups.map(stored).map(RANK) for kind, groups in groupings.items()}, clips.index
    )
    is_drawn = ranks.notna().any(axis=1)
    # The manifest may be older than the split file, or from another branch. If they disagree, the file holds.
    is_stale = is_drawn & ~ranks.eq(clips["split"].map(RANK), axis=0).any(axis=1)
    splits = clips["split"].mask(is_stale, ranks.max(axis=1).map(SPLIT_OF_RANK))
    history = History(stored, dict(stored), drawing.former, [])
    return history.new_rows(clips.assign(split=splits, given=splits.mask(is_drawn, "")), drawing)


def _groupings(clips: pd.DataFrame, single_clips: pd.Series, files: pd.Series) -> dict[str, pd.Series]:
    """For each kind of group, the group of every clip that has that label."""
    labelled = {
        "speaker": label_groups(clips, "speaker"),
        "sentence": label_groups(clips, "sentence"),
        "session": session_groups(clips),
    }
    groupings = {kind: groups[clips[kind] != ""] for kind, groups in labelled.items()}
    return groupings | {"clip": single_clips, "file": files}


def _sounds(clips: pd.DataFrame) -> pd.Series:
    return clips["sound"].str[:SHORT_HASH]


def _places(clips: pd.DataFrame) -> pd.Series:
    return clips["content"].str[:SHORT_HASH] + segments_of(clips)


def _audio_rows(stored: Mapping[str, str], with_given: bool) -> pd.DataFrame:
    rows = [
        (*fields[1:], RANK[split])
        for key, split in stored.items()
        if key.startswith(AUDIO) and len(fields := key.split(":")) == 4 and (with_given or fields[1] != GIVEN)
    ]
    return pd.DataFrame(rows, columns=["kind", "sound", "place", "rank"]).astype({"sound": str, "place": str})


def _matched(clips: pd.DataFrame, audio_rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that are about one of `clips`, with its index as `clip`."""
    keys = pd.DataFrame({"clip": clips.index, "sound": _sounds(clips), "place": _places(clips)})
    return pd.concat([keys[["clip", key]].merge(audio_rows, on=key) for key in ("sound", "place")])


def _latest(matched: pd.DataFrame, clips: pd.Index) -> pd.Series:
    ranks = matched.groupby("clip")["rank"].max()
    return ranks.map(SPLIT_OF_RANK).reindex(clips).fillna("").astype(str)


def _recut(clips: pd.DataFrame, audio_rows: pd.DataFrame) -> pd.Series:
    """Give a segment whose times were edited the split of the recorded segment that holds its midpoint."""
    same_files = audio_rows[audio_rows["place"].str[:SHORT_HASH].isin(clips["content"].str[:SHORT_HASH])]
    segments = defaultdict(list)
    for place, rank in zip(same_files["place"], same_files["rank"], strict=True):
        segments[place[:SHORT_HASH]].append((*_segment(place[SHORT_HASH:]), rank))
    middles = clips["start"].fillna(0) + clips["duration"] / 2
    splits = []
    for content, middle, channel in zip(clips["content"], middles, clips["channel"], strict=True):
        ranks = [
            rank
            for start, end, side, rank in segments[content[:SHORT_HASH]]
            if start <= middle < end and (side == channel or math.isnan(side + channel))
        ]
        splits.append(SPLITS[int(max(ranks))] if ranks else "")
    return pd.Series(splits, clips.index, dtype=str)


def _segment(text: str) -> Sequence[float]:
    """The start, end and channel that the end of a clip's id gives, such as `@1.5-4.0#0`."""
    match = re.fullmatch(r"(?:@([0-9.]*)-([0-9.]*))?(?:#([0-9]+))?", text)
    start, end, channel = match.groups() if match else ("0", "0", "")
    return float(start or 0), float(end or math.inf), float(channel or math.nan)
