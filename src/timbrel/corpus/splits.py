"""Draw the splits that a corpus does not bring. Whole groups are drawn, and the ledger keeps them."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from timbrel.corpus.labels import fold, map_distinct
from timbrel.corpus.manifest import SPLITS, Finding, TaskName
from timbrel.corpus.settings import DataSettings
from timbrel.files import hash_bytes


@dataclass
class Splitter:
    settings: DataSettings
    seed: int
    ledger: Mapping[str, str]
    added: dict[str, str] = field(default_factory=dict)
    """The assignments that the ledger lacks."""
    findings: list[Finding] = field(default_factory=list)

    def split(self, clips: pd.DataFrame, task: TaskName, given: pd.Series) -> pd.Series:
        """Each clip's split. `given` is kept, except that a split it lacks is cut from its train."""
        return self._by_speaker(clips, given) if task == "attributes" else self._by_sentence(clips, given)

    def _by_speaker(self, clips: pd.DataFrame, given: pd.Series) -> pd.Series:
        named = clips["speaker"] != ""
        groups = _keys("speaker", clips["speaker"]).where(named, self._audio_keys("file", clips, "file"))
        if not named.all():
            self._note(
                "speaker-dependent",
                f"{(~named).sum()} of {len(clips)} clips name no speaker, so a voice may be in two splits "
                "and the result may be speaker-dependent. Label the speakers to rule that out.",
            )
        # Where named speakers can fill dev and test, a voice that could be anyone's only trains.
        enough = clips.loc[named, "speaker"].nunique() >= len(SPLITS)
        return self._draw(groups, given, train_only=~named & enough)

    def _by_sentence(self, clips: pd.DataFrame, given: pd.Series) -> pd.Series:
        named = clips["sentence"] != ""
        sentences, singles = _keys("sentence", clips["sentence"]), self._audio_keys("clip", clips, "id")
        recorded = singles.map(self.ledger)
        by_sentence = sentences.isin(list(self.ledger)).any() or (
            named.mean() > 0.5 and sentences[named].nunique() > 1
        )
        if not by_sentence or (recorded.eq("test").any() and not given.eq("test").any()):
            self._note(
                "text-dependent",
                "Clips, not sentences, are held out, so the result may be text-dependent. To rule that out, "
                "label two or more sentences and delete this corpus's file under splits/.",
            )
            return self._draw(singles, given, strata=clips["speaker"])
        if not named.all():
            message = f"{(~named).sum()} clips name no sentence, so the result may be text-dependent."
            self._note("text-dependent", message)
        # A sentence that only one speaker says is drawn among that speaker's, so that everyone trains.
        alone = clips["speaker"].groupby(sentences).transform("nunique") == 1
        groups = sentences.where(named, singles)
        splits = self._draw(groups, given, strata=clips["speaker"].where(alone, ""), train_only=~named)
        train = splits == "train"
        if not splits.eq("dev").any():
            self._note(
                "dev shares text", "Too few sentences remain for dev, so it is cut from train's clips."
            )
            splits[train] = self._draw(singles[train], splits[train], clips["speaker"][train], fill=("dev",))
        elif not given.eq("dev").any():
            splits[train & recorded.eq("dev")] = "dev"  # cut while the corpus had two sentences
        return splits

    def _draw(
        self,
        groups: pd.Series,
        given: pd.Series,
        strata: pd.Series | None = None,
        train_only: pd.Series | None = None,
        fill: tuple[str, ...] = ("test", "dev"),
    ) -> pd.Series:
        """Within each stratum, new groups top test and dev up to their shares, in a seeded order."""
        wanted = [split for split in fill if not given.eq(split).any()]
        table = pd.DataFrame({"group": groups, "rank": given.map({"": -1, "train": 0, "dev": 1, "test": 2})})
        table = table.assign(
            stratum="" if strata is None else strata, train_only=False if train_only is None else train_only
        )
        table = table.groupby("group").agg({"rank": "max", "stratum": "min", "train_only": "all"})
        assigned: dict[str, str] = {}
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        new = defaultdict(list)
        for group, rank, stratum, only_trains in table.itertuples():
            recorded = self.ledger.get(group)
            if rank > 0 or (rank == 0 and not wanted):
                assigned[group] = SPLITS[rank]
            elif recorded:
                assigned[group] = recorded if rank < 0 or recorded in wanted else "train"
            elif only_trains:
                assigned[group] = self.added[group] = "train"
            else:
                new[stratum].append(group)
                continue
            counts[stratum][assigned[group]] += not only_trains
        shares = {"test": self.settings.test_share, "dev": self.settings.dev_share}
        for stratum, pending in new.items():
            pending.sort(key=lambda group: hash_bytes(f"{self.seed}:{group}".encode()))
            count = counts[stratum]
            for split in wanted:
                pool = count.total() + len(pending) - (count["test"] if split == "dev" else 0)
                short = math.ceil(round(shares[split] * pool, 9)) - count[split]
                for _ in range(min(short, len(pending) - (not count["train"]))):
                    group = pending.pop()
                    assigned[group] = self.added[group] = split
                    count[split] += 1
            for group in pending:
                assigned[group] = self.added[group] = "train"
        drawn = groups.map(assigned).astype(str)
        # A group that the corpus itself spreads over two splits stays so, for the leak check to find.
        spread = given.eq("train") & groups.map(table["rank"]).gt(0)
        return given.where(given.isin(["dev", "test"]) | spread, drawn)

    def _audio_keys(self, unit: str, clips: pd.DataFrame, column: str) -> pd.Series:
        """A group per file or clip. Copies of one take the name that the ledger knows, or else the first."""
        keys = unit + ":" + clips[column]
        order = pd.DataFrame({"new": ~keys.isin(list(self.ledger)), "key": keys}).sort_values(["new", "key"])
        audio = clips["content" if unit == "file" else "sound"]
        return keys.where(~order["new"], order["key"].groupby(audio).transform("first"))

    def _note(self, kind: str, message: str) -> None:
        self.findings.append(Finding("note", kind, message))


def _keys(unit: str, names: pd.Series) -> pd.Series:
    return map_distinct(names, lambda name: f"{unit}:{fold(name)}")
