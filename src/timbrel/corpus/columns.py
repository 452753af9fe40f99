"""The columns of a corpus's table. Settings, header matching, the manifest and its hash all follow this."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Column:
    name: str
    kind: Literal["file", "time", "channel", "label", "rating", "split"]
    """An unknown label is empty text. An unknown time or rating is NaN."""
    aliases: str
    """Its other usual headers, in lower case without punctuation: `speakerid` stands for `Speaker_ID`."""
    fallbacks: str = ""
    """Ambiguous headers, which count only in a table that has neither the name nor an alias."""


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
"""The labels on which copies of the same audio must agree."""
CLIP_COLUMNS = tuple(name for name in TABLE_COLUMNS if name not in ("duration", "rater"))
"""The table's columns that reach the manifest. `duration` becomes an `end`, and raters' rows are merged."""
COLUMNS = ("id", *CLIP_COLUMNS, "content", "sound", "duration", "peak", "rms")
"""The manifest's columns, which `manifest.py` describes."""

OTHER = "other:"
"""The manifest's prefix for a column that is not one of Timbrel's, as in `other:language`."""
CORPUS = "corpus"
"""The column that names each clip's corpus, where a task has several corpora."""

SPLITS = ("train", "dev", "test")
UNKNOWN_SPEAKER = "unknown"
