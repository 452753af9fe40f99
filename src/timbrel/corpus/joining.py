"""Join several prepared corpora into one manifest.

The first corpus keeps its names and its rating scale, so that adding a corpus changes nothing about it. In
every other corpus, the names of clips, speakers, sentences and sessions start with that of the corpus, as in
`ravdess/01`.
"""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from timbrel.corpus.columns import CORPUS, RATINGS
from timbrel.corpus.labels import rescaled
from timbrel.corpus.manifest import Checked, CorpusInfo, Finding, Prepared, has_errors, other_columns, some
from timbrel.corpus.requirements import Requirements
from timbrel.corpus.splits.drawing import RANK
from timbrel.corpus.splits.policies import POLICIES

NAMED_AFTER_THE_CORPUS = ("id", "speaker", "sentence", "session")


def join(corpora: Sequence[Prepared], needs: Requirements) -> Prepared:
    """Join the corpora, each of which must have its `info.name` set."""
    first, *others = corpora
    if not others:
        return first
    findings = [
        replace(finding, message=f"{corpus.info.name}: {finding.message}")
        for corpus in corpora
        for finding in corpus.findings
    ]
    if has_errors(findings):
        return replace(first, findings=findings)
    parts = [first.clips.assign(**{CORPUS: first.info.name})]
    for other in others:
        clips, found = _on_the_scale_of(first.info, other, needs)
        parts.append(named_after(clips, f"{other.info.name}/").assign(**{CORPUS: other.info.name}))
        findings += found
    clips = pd.concat(parts, ignore_index=True)
    clips, found = _without_shared_audio(clips.fillna(dict.fromkeys(other_columns(clips), "")), needs)
    infos = [corpus.info for corpus in corpora]
    info = replace(
        first.info,
        synthetic=any(each.synthetic for each in infos),
        licence=" ".join(f"{each.name}: {each.licence}" for each in infos if each.licence),
        citation=" ".join(dict.fromkeys(each.citation for each in infos if each.citation)),
        parts={each.name: each.citation for each in infos},
    )
    return Prepared(clips.sort_values("id", ignore_index=True), findings + found, info)


def named_after(clips: pd.DataFrame, prefix: str) -> pd.DataFrame:
    return clips.assign(
        **{name: (prefix + clips[name]).where(clips[name] != "", "") for name in NAMED_AFTER_THE_CORPUS}
    )


def _on_the_scale_of(first: CorpusInfo, other: Prepared, needs: Requirements) -> Checked:
    clips, info = other.clips, other.info
    if not clips[needs.ratings].notna().any(axis=None):
        return clips, []
    if not (first.scale and info.scale):
        message = (
            f"{first.name} and {info.name} both have ratings, which can only be joined on known scales. "
            f"Give the ends of each with its `data.scale`, such as [1, 7]."
        )
        return clips, [Finding("error", "rating scales", message)]
    if tuple(first.scale) == tuple(info.scale):
        return clips, []
    message = "{}: ratings from {:g} to {:g} are mapped to {:g} to {:g}.".format(
        info.name, *info.scale, *first.scale
    )
    mapped = {name: rescaled(clips[name], info.scale, first.scale) for name in RATINGS}
    return clips.assign(**mapped), [Finding("note", "rating scales", message)]


def _without_shared_audio(clips: pd.DataFrame, needs: Requirements) -> Checked:
    """Keep one copy of audio that two corpora share, that in the latest split.

    Where speakers are held out, all the clips of the earlier copy's speaker are dropped too, since that is a
    held-out speaker under another name.
    """
    ranks = clips["split"].map(RANK)
    unwanted = (
        clips.loc[ranks.sort_values(ascending=False, kind="stable").index, "sound"].duplicated().sort_index()
    )
    if not unwanted.any():
        return clips, []
    if not POLICIES[needs.holds_out].closed_set:
        leaking = clips.loc[ranks < ranks.groupby(clips["sound"]).transform("max"), "speaker"]
        unwanted |= clips["speaker"].isin(leaking[leaking != ""])
    message = (
        f"{unwanted.sum()} clips are left out, since another corpus has the same audio or holds out "
        f"the same speaker: {some(sorted(clips.loc[unwanted, 'id']), 3)}."
    )
    return clips[~unwanted], [Finding("note", "shared audio", message)]
