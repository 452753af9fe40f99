"""The split policies, by what they hold out."""

from timbrel.corpus.requirements import HeldOut
from timbrel.corpus.splits.by_sentence import BySentence
from timbrel.corpus.splits.by_speaker import BySpeaker
from timbrel.corpus.splits.policy import SplitPolicy

POLICIES: dict[HeldOut, SplitPolicy] = {"speakers": BySpeaker(), "sentences": BySentence()}
