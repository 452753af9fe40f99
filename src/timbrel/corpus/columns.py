"""The columns of a corpus's table. Settings, header matching, the manifest and its hash all follow this."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Column:
    name: str
    kind: Literal["file", "time", "channel", "label", "rating", "split"]
    """A label is text and is empty where unknown. A time or a rating is a number, and NaN there."""
    aliases: str
    """Its other usual headers, in lower case without punctuation: `speakerid` stands for `Speaker_ID`."""
    fallbacks: str = ""
    """Headers that stand for it only in a table that has none of the usual ones."""


TABLE = (
    Column(
        "file", "file", "path filename filepath audio audiofile audiopath audiofilepath wav wavfile wavpath"
    ),
    Column(
        "start",
        "time",
        "starttime startsec startseconds starts begin onset",
        "begintime from tmin xmin tstart timestart segstart segmentstart startoffset",
    ),
    Column(
        "end",
        "time",
        "endtime endsec endseconds ends stop",
        "stoptime finish to until tmax xmax tend timeend segend segmentend endoffset",
    ),
    Column(
        "duration",
        "time",
        "",
        "dur durations durationsec durationsecs durationseconds length lengths lengthsec len segmentduration",
    ),
    Column("channel", "channel", "", "ch chan channelid channelindex channelnumber audiochannel side"),
    Column(
        "speaker", "label", "speakerid speakername spk spkid spkr spkrid actor actorid talker", "clientid"
    ),
    Column("emotion", "label", "emotionlabel emoclass emo"),
    Column("sentence", "label", "sentenceid textid prompt promptid statement"),
    Column(
        "session",
        "label",
        "",
        "sessionid sessionname sessionnumber sess sitting recordingsession recordingday recordingdate day "
        "chapter chapterid video videoid call callid conversation conversationid meeting meetingid "
        "dialog dialogid dialogue dialogueid",
    ),
    Column("arousal", "rating", "activation emoact"),
    Column("valence", "rating", "emoval"),
    Column("dominance", "rating", "emodom"),
    Column(
        "rater",
        "label",
        "",
        "raterid ratername annotator annotatorid listener listenerid worker workerid "
        "judge judgeid coder coderid evaluator evaluatorid labeler labeller",
    ),
    Column("split", "split", "splitset set subset partition"),
)

TABLE_COLUMNS = tuple(column.name for column in TABLE)
RATINGS = tuple(column.name for column in TABLE if column.kind == "rating")
LABELS = ("speaker", "emotion", "sentence", *RATINGS)
"""What copies of the same audio must agree on."""
CLIP_COLUMNS = tuple(name for name in TABLE_COLUMNS if name not in ("duration", "rater"))
"""A table's `duration` becomes an `end`, and its raters' rows become one."""
COLUMNS = ("id", *CLIP_COLUMNS, "content", "sound", "duration", "peak", "rms")
"""A manifest has these, as `manifest.py` describes them."""

OTHER = "other:"
"""In a manifest, before the header of a column that Timbrel only carries along, such as `other:language`."""
CORPUS = "corpus"
"""Where a task has several corpora, the name of each clip's."""

SPLITS = ("train", "dev", "test")
UNKNOWN_SPEAKER = "unknown"
