"""The columns of a corpus's table. Settings, header matching, the manifest and its hash all follow this."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Column:
    name: str
    kind: Literal["file", "time", "label", "rating", "split"]
    """A label is text and is empty where unknown. A time or a rating is a number, and NaN there."""
    aliases: str
    """Its other usual headers, in lower case without punctuation: `speakerid` stands for `Speaker_ID`."""
    fallbacks: str = ""
    """Headers that stand for it only in a table that has none of the usual ones."""


TABLE = (
    Column(
        "file", "file", "path filename filepath audio audiofile audiopath audiofilepath wav wavfile wavpath"
    ),
    Column("start", "time", "starttime startsec startseconds starts begin onset"),
    Column("end", "time", "endtime endsec endseconds ends stop"),
    Column("speaker", "label", "speakerid speakername spk spkid spkr spkrid actor actorid talker"),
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
    Column("split", "split", "splitset set subset partition"),
)

TABLE_COLUMNS = tuple(column.name for column in TABLE)
RATINGS = tuple(column.name for column in TABLE if column.kind == "rating")
LABELS = ("speaker", "emotion", "sentence", *RATINGS)
"""What copies of the same audio must agree on."""
COLUMNS = ("id", *TABLE_COLUMNS, "content", "sound", "duration", "peak", "rms")
"""A manifest has these, as `manifest.py` describes them."""

SPLITS = ("train", "dev", "test")
UNKNOWN_SPEAKER = "unknown"
