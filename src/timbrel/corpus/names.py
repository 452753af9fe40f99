"""Normalise users' text, so that different spellings of one label or name compare as equal."""

import re
import unicodedata

TYPEWRITER = str.maketrans("\u2018\u2019\u2013\u2014\u2212", "''---")


def tidy(text: str) -> str:
    """One spelling for text that looks the same: composed accents, single spaces, nothing invisible."""
    return " ".join(unicodedata.normalize("NFC", re.sub("[\u200b\u2060\ufeff]", "", text)).split())


def comparable(text: str) -> str:
    """A key for comparing text that ignores letter case, full-width forms, curly apostrophes and dashes."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold().translate(TYPEWRITER)


def person(name: str) -> str:
    """A key that is equal for two names of one person. A full stop after a name is taken for a typo."""
    return comparable(name).rstrip(".") or name
