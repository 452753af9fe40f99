"""Draw dev and test at random from whole groups of clips, such as all the clips of one speaker.

A group is drawn once. Its split is then recorded, so adding recordings never moves it.
"""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from timbrel.corpus.columns import SPLITS
from timbrel.corpus.labels import map_distinct
from timbrel.corpus.names import comparable
from timbrel.corpus.settings import DataSettings
from timbrel.corpus.versions import clip_keys, recording_keys
from timbrel.support.files import hash_bytes

RANK = {split: rank for rank, split in enumerate(SPLITS)}
"""A split is later than another if its rank is higher: train, then dev, then test."""
SPLIT_OF_RANK = dict(enumerate(SPLITS))
NO_RANK = -1


@dataclass
class Drawing:
    settings: DataSettings
    seed: int
    recorded: Mapping[str, str]
    """The split of each group that an earlier run drew."""
    former: pd.Series
    """The split that an earlier run gave each clip's audio, in a group of any kind, or empty."""
    refill: tuple[str, ...] = ()
    """Splits that have lost all their clips, and may take groups from train."""
    added: dict[str, str] = field(default_factory=dict)
    """The split of each group that this run has drawn."""

    def draw(
        self,
        groups: pd.Series,
        given: pd.Series,
        strata: pd.Series | str = "",
        train_only: pd.Series | bool = False,
        fill: tuple[str, ...] = ("test", "dev"),
    ) -> pd.Series:
        """Each clip's split. Every series has a row for each clip.

        `given` is the split that the corpus gives a clip, or empty. It is kept, but if the corpus lacks one
        of the splits in `fill`, that split is drawn from the corpus's training set. Each of the `strata`
        gets its own share of dev and test. A group that is `train_only` is never drawn, and counts towards
        no share.
        """
        lacking = [split for split in fill if not given.eq(split).any()]
        clips = pd.DataFrame({"group": groups, "rank": given.map(RANK | {"": NO_RANK})})
        table = (
            clips.assign(stratum=strata, train_only=train_only)
            .groupby("group")
            .agg({"rank": "max", "stratum": "min", "train_only": "all"})
        )
        # When only dev is drawn, its clips come from the training set, so their former split is ignored.
        inherited = usual_splits(groups, self.former) if "test" in fill else {}
        table["split"] = [
            self._settled(group, rank, only_trains, lacking, inherited.get(group, ""))
            for group, rank, only_trains in table[["rank", "train_only"]].itertuples()
        ]
        splits = table["split"].to_dict()
        for _, stratum in table.groupby("stratum"):
            is_new = stratum["split"] == ""
            if refilled := [split for split in lacking if split in self.refill]:
                is_new |= stratum["split"].eq("train") & ~stratum["train_only"]
            settled = Counter(stratum.loc[~is_new & ~stratum["train_only"], "split"])
            splits |= self._top_up(list(stratum.index[is_new]), settled, refilled or lacking)

        # Where the corpus itself has one group in train and in a later split, both stay as they are, so
        # that the check for leaks can report them.
        straddles = given.eq("train") & groups.map(table["rank"]).gt(RANK["train"])
        return given.where(given.isin(["dev", "test"]) | straddles, groups.map(splits).astype(str))

    def recording_groups(self, clips: pd.DataFrame) -> pd.Series:
        """A group for each file, such as `file:wav/1.wav`."""
        # The segments of one file may differ in their labels, and must still share a group.
        keys = recording_keys(clips).groupby(clips["file"]).transform("first")
        return self._same_for_copies(self._same_for_versions("file:" + clips["file"], keys), clips["content"])

    def clip_groups(self, clips: pd.DataFrame) -> pd.Series:
        """A group for each clip, such as `clip:wav/1.wav@0.0-3.5`."""
        groups, recorded = "clip:" + clips["id"], list(self.recorded)
        # An earlier release ignored the `channel` and `duration` columns, so it may have recorded a clip
        # under a shorter id.
        for unread in (r"()#[0-9]+$", r"(@[0-9.]+-)[0-9.]+(#[0-9]+)?$") if recorded else ():
            earlier = groups.str.replace(unread, r"\1", regex=True)
            is_cut = clips["channel"].notna() | clips["end"].notna()
            groups = groups.mask(is_cut & ~groups.isin(recorded) & earlier.isin(recorded), earlier)
        return self._same_for_copies(self._same_for_versions(groups, clip_keys(clips)), clips["sound"])

    def _settled(
        self, group: str, given_rank: int, only_trains: bool, lacking: list[str], inherited: str
    ) -> str:
        """A group's split if the corpus or an earlier run fixes it, or empty if it is still to be drawn."""
        if given_rank > RANK["train"] or (given_rank == RANK["train"] and not lacking):
            return SPLITS[given_rank]
        if not (split := self.recorded.get(group, "")) and (split := "train" if only_trains else inherited):
            self.added[group] = split
        # A group in the corpus's own train leaves it only for a split that the corpus lacks.
        return split if given_rank == NO_RANK or split in ("", *lacking) else "train"

    def _top_up(self, new: list[str], settled: Counter[str], lacking: list[str]) -> dict[str, str]:
        """The splits of one stratum's `new` groups, given how many groups each split has already."""
        waiting = sorted(new, key=lambda group: hash_bytes(f"{self.seed}:{group}".encode()))
        counts, drawn = settled.copy(), {}
        total = settled.total() + len(new)
        kept_for_train = 0 if counts["train"] else 1
        for split in lacking:
            # Test is a share of all the groups, and dev a share of those that test leaves.
            if split == "test":
                wanted = self.settings.test_share * total
            else:
                wanted = self.settings.dev_share * (total - counts["test"])
            # Rounding first keeps 0.1 x 30, which is a hair over 3 in floats, from becoming 4.
            while counts[split] < math.ceil(round(wanted, 9)) and len(waiting) > kept_for_train:
                drawn[waiting.pop()] = split
                counts[split] += 1
        drawn |= dict.fromkeys(waiting, "train")
        self.added |= drawn
        return drawn

    def _same_for_versions(self, groups: pd.Series, keys: pd.Series) -> pd.Series:
        """The versions of a recording share a group, unless an earlier run put them in different splits."""
        if keys.is_unique:
            return groups
        groups = self._same_for_copies(groups, keys).sort_values()
        splits = groups.map(lambda group: self.recorded.get(group, ""))
        return groups.groupby([keys[groups.index], splits]).transform("first")[keys.index]

    def _same_for_copies(self, groups: pd.Series, audio: pd.Series) -> pd.Series:
        """A new copy of some audio joins the group recorded for it, or else the copy that sorts first."""
        is_new = ~groups.isin(list(self.recorded))
        recorded_first = pd.DataFrame({"new": is_new, "group": groups}).sort_values(["new", "group"])
        return groups.mask(is_new, recorded_first["group"].groupby(audio).transform("first"))


def is_held_out(splits: pd.Series) -> pd.Series:
    """Which clips are in the test set, or in dev if there is no test set."""
    return splits.eq("test" if splits.eq("test").any() else "dev")


def label_groups(clips: pd.DataFrame, column: str) -> pd.Series:
    """A group for each value of a label, such as `speaker:anna`."""
    return map_distinct(clips[column], lambda name: f"{column}:{comparable(name)}")


def usual_splits(groups: pd.Series, splits: pd.Series) -> dict[str, str]:
    """For each group, the split that most of its clips have. A tie goes to the later one."""
    votes = pd.DataFrame({"group": groups, "rank": splits[groups.index].map(RANK)}).dropna().value_counts()
    ordered = votes.reset_index().sort_values(["count", "rank"])
    return {group: SPLITS[int(rank)] for group, rank in zip(ordered["group"], ordered["rank"], strict=True)}
