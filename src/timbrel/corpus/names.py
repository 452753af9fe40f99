"""When two pieces of a user's text are the same, and two names one person's."""

import re
import unicodedata

TYPEWRITER = str.maketrans("\u2018\u2019\u2013\u2014\u2212", "''---")


def tidy(text: str) -> str:
    """One spelling for text that looks the same: composed accents, single spaces, nothing invisible."""
    return " ".join(unicodedata.normalize("NFC", re.sub("[\u200b\u2060\ufeff]", "", text)).split())


def comparable(text: str) -> str:
    """For comparing: letter case, full-width forms and a word processor's punctuation do not count."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold().translate(TYPEWRITER)


def person(name: str) -> str:
    """Two names are one person's if this is equal. A full stop after a name is a slip."""
    return comparable(name).rstrip(".") or name
