"""Hold out whole sessions of each speaker, since people enrol on one day and are identified on another."""

import pandas as pd

from timbrel.corpus.labels import map_distinct
from timbrel.corpus.manifest import Checked, Finding, some
from timbrel.corpus.names import comparable
from timbrel.corpus.splits.drawing import Drawing, is_held_out, label_groups

DEV_SPEAKER_SHARE = 0.25
"""If a smaller share of the tested speakers has a dev session, dev is topped up with training clips."""
SAME_SESSION = "the score may hold only for the same session, room and microphone"


def session_groups(clips: pd.DataFrame) -> pd.Series:
    """A group for each session of each speaker, such as `session:anna/monday`."""
    speakers, sessions = (map_distinct(clips[column], comparable) for column in ("speaker", "session"))
    return "session:" + speakers + "/" + sessions


def own_split_keeps_sessions(clips: pd.DataFrame) -> bool:
    """Whether the corpus has sessions, and its own split, if it has one, holds them out whole."""
    if clips["session"].ne("").mean() <= 0.5 or not _session_counts(clips).gt(1).any():
        return False
    given = clips[clips["given"] != ""]
    return _spread(given, is_held_out(given["given"])).empty


def can_hold_out_sessions(clips: pd.DataFrame, drawing: Drawing) -> bool:
    if not clips["session"].ne("").any():
        return False
    recorded = list(drawing.recorded)
    if clips["given"].eq("").all() and session_groups(clips).isin(recorded).any():
        return True
    # If sentences or clips were drawn before the corpus had sessions, drawing sessions would move them.
    drawn_otherwise = (
        not session_groups(clips).isin(recorded).any()
        and (label_groups(clips, "sentence").isin(recorded) | drawing.clip_groups(clips).isin(recorded)).any()
    )
    return not drawn_otherwise and own_split_keeps_sessions(clips)


def draw_sessions(clips: pd.DataFrame, drawing: Drawing) -> Checked:
    named, sessions, single_clips = clips["session"] != "", session_groups(clips), drawing.clip_groups(clips)
    splits = drawing.draw(sessions, clips["given"], strata=clips["speaker"], train_only=~named)
    findings = []
    if unnamed := (~named & splits.eq("train")).sum():
        message = f"{unnamed} clips name no session, so they are used only for training."
        findings.append(Finding("note", "no session", message))
    counts = _session_counts(clips)
    if single := sorted(counts.index[counts < 2]):
        message = (
            f"{len(single)} speakers have no second session, so they are used only for training: "
            f"{some(single)}. Add a recording of each from another session."
        )
        findings.append(Finding("note", "one session", message))
    if clips["given"].eq("dev").any():
        return clips.assign(split=splits), findings

    train = splits == "train"
    tested, in_dev = (set(clips.loc[splits == split, "speaker"]) for split in ("test", "dev"))
    if len(in_dev) < max(2, DEV_SPEAKER_SHARE * len(tested)):
        # A session that an earlier run used wholly for training stays whole, so that none of its clips moves.
        was_cut = single_clips.isin(list(drawing.recorded)).groupby(sessions).transform("any")
        may_be_cut = was_cut | ~sessions.isin(list(drawing.recorded))
        cut = train & may_be_cut & clips["speaker"].isin(tested - in_dev)
        speakers = clips.loc[cut, "speaker"]
        splits[cut] = drawing.draw(single_clips[cut], splits[cut], strata=speakers, fill=("dev",))
    # Clips that were cut for dev while the corpus had too few sessions stay there.
    splits[train & single_clips.map(drawing.recorded).eq("dev")] = "dev"
    if splits[train].eq("dev").any():
        message = "Too few sessions remain for dev, so its clips are taken from the training sessions."
        findings.append(Finding("note", "dev shares sessions", message))
    return clips.assign(split=splits), findings


def shared_session_notes(clips: pd.DataFrame) -> list[Finding]:
    """A note unless every test clip is known to come from a session that its speaker does not train on."""
    is_test = clips["split"] == "test"
    spread = _spread(clips, is_test)
    if not _session_counts(clips).gt(1).any():
        message = (
            f"No speaker has two labelled sessions, so {SAME_SESSION}. To rule that out, record each "
            "speaker on another day too, add a `session` column or folders such as anna/session2/, and "
            "delete this corpus's file under splits/."
        )
    elif not spread.empty:
        names = sorted(set(spread["session"] + " of " + spread["speaker"]))
        message = (
            f"{len(names)} sessions have clips both in test and in train or dev, so {SAME_SESSION}: "
            f"{some(names, 3)}. To hold out whole sessions, "
        ) + (
            "correct the split column, or set `data.split: new` and delete this corpus's file under splits/."
            if spread["given"].ne("").any()
            else "label most clips' sessions and delete this corpus's file under splits/."
        )
    elif unnamed := (is_test & clips["session"].eq("")).sum():
        message = f"{unnamed} test clips name no session, so {SAME_SESSION}. Label them to rule that out."
    else:
        return []
    return [Finding("note", "same session", message)]


def _session_counts(clips: pd.DataFrame) -> pd.Series:
    """How many labelled sessions each speaker has."""
    return clips["session"].where(clips["session"] != "").groupby(clips["speaker"]).nunique()


def _spread(clips: pd.DataFrame, held_out: pd.Series) -> pd.DataFrame:
    """The clips of each session that is partly held out."""
    sides = held_out.groupby([clips["speaker"], clips["session"]]).transform("nunique")
    return clips[clips["session"].ne("") & sides.gt(1)]
