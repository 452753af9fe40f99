"""Great Expectations suites: the contract that clips and features meet before anything trains on them."""

import warnings
from typing import Any

import great_expectations as gx
import great_expectations.expectations as gxe
import numpy as np
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig

from timbrel.audio.samples import MIN_SECONDS, SILENCE
from timbrel.corpus.columns import COLUMNS, SPLITS
from timbrel.corpus.labels import rating_limits
from timbrel.corpus.manifest import Prepared, has_errors, is_labelled
from timbrel.corpus.requirements import Requirements
from timbrel.corpus.selection import can_be_scored
from timbrel.corpus.settings import DataSettings
from timbrel.corpus.splits.policies import POLICIES
from timbrel.corpus.summary import list_findings
from timbrel.support.errors import CorpusError

BLOCK_VALUES = 2**22
MAX_FEATURE = 1e30  # beyond this, sums overflow float32

Result = dict[str, Any]


def validate_corpus(prepared: Prepared, needs: Requirements, settings: DataSettings) -> list[Result]:
    """The results of the manifest, audio and splits suites. Raises one error that lists every problem."""
    clips = prepared.clips
    if has_errors(prepared.findings):
        # The findings name rows and remedies; the suites would only repeat them.
        raise CorpusError(
            f"The corpus cannot be used for the {needs.task} task.\n{list_findings(prepared.findings)}"
        )
    if missing := sorted(set(COLUMNS) - set(clips)):
        raise CorpusError(f"The manifest lacks {', '.join(missing)}. Run `dvc repro` to prepare it again.")
    labelled = can_be_scored(clips, needs)
    if needs.also_teach:
        labelled |= is_labelled(clips, needs.also_teach) & (clips["split"] != "test")
    table = clips.assign(labels=labelled.astype(int))
    suites = {
        "manifest": (table, _manifest_suite(needs, prepared.info.scale)),
        "audio": (table, _audio_suite(settings)),
        "splits": _splits_suite(clips, needs),
    }
    return _validate(suites, "id", "Correct these clips, or run `dvc repro` to prepare the corpus again.")


def validate_features(view: str, values: np.ndarray) -> list[Result]:
    """Check `[frames, dimensions]` through a table with one row per dimension."""
    suite = [
        gxe.ExpectTableRowCountToBeBetween(min_value=1),
        gxe.ExpectColumnValuesToBeBetween(column="frames", min_value=1),
        gxe.ExpectColumnValuesToBeBetween(column="non_finite", max_value=0),
        gxe.ExpectColumnValuesToBeBetween(column="magnitude", max_value=MAX_FEATURE),
        # A few of openSMILE's functionals are constant on any corpus. If most are, there is no signal.
        gxe.ExpectColumnValuesToBeInSet(column="varies", value_set=[True], mostly=0.5),
    ]
    remedy = "Listen to the clips, and check the front end; then delete the feature cache and run again."
    return _validate({f"features.{view}": (_summarise(values), suite)}, "dimension", remedy)


def _manifest_suite(needs: Requirements, scale: tuple[float, float] | None) -> list[Any]:
    suite = [
        gxe.ExpectTableRowCountToBeBetween(min_value=len(SPLITS)),
        gxe.ExpectColumnValuesToBeUnique(column="id"),
        *(gxe.ExpectColumnValuesToNotBeNull(column=name) for name in ("id", "file", "speaker", "split")),
        gxe.ExpectColumnDistinctValuesToEqualSet(column="split", value_set=list(SPLITS)),
        gxe.ExpectColumnValuesToBeBetween(column="labels", min_value=1),
    ]
    if (policy := POLICIES[needs.holds_out]).closed_set:
        suite.append(
            gxe.ExpectColumnUniqueValueCountToBeBetween(column="speaker", min_value=policy.fewest_speakers)
        )
    low, high = rating_limits(scale) if scale else (-MAX_FEATURE, MAX_FEATURE)
    return suite + [
        gxe.ExpectColumnValuesToBeBetween(column=name, min_value=low, max_value=high)
        for name in needs.ratings
    ]


def _audio_suite(settings: DataSettings) -> list[Any]:
    return [
        # Range checks pass NaN, so missing values are checked first.
        *(
            gxe.ExpectColumnValuesToNotBeNull(column=name)
            for name in ("content", "sound", "duration", "peak", "rms")
        ),
        gxe.ExpectColumnValuesToBeUnique(column="sound"),
        gxe.ExpectColumnValuesToBeBetween(
            column="duration", min_value=MIN_SECONDS, max_value=settings.max_clip_seconds
        ),
        gxe.ExpectColumnValuesToBeBetween(column="peak", min_value=SILENCE / 2, max_value=1),
        gxe.ExpectColumnValuesToBeBetween(column="rms", min_value=0, strict_min=True, max_value=1),
    ]


def _splits_suite(clips: pd.DataFrame, needs: Requirements) -> tuple[pd.DataFrame, list[Any]]:
    """The splits suite and its table of speakers, counted independently of the code that drew the splits."""
    named = clips[clips["speaker"] != ""]
    table = named.assign(train_clips=named["split"] == "train").groupby("speaker", as_index=False)
    table = table.agg(splits=("split", "nunique"), train_clips=("train_clips", "sum"))
    if POLICIES[needs.holds_out].closed_set:
        suite = [gxe.ExpectColumnValuesToBeBetween(column="train_clips", min_value=1)]
    else:
        suite = [gxe.ExpectColumnValuesToBeBetween(column="splits", max_value=1)]
    return table.rename(columns={"speaker": "id"}), suite


def _summarise(values: np.ndarray) -> pd.DataFrame:
    """Statistics for each dimension. They are taken in blocks, since `values` may not fit in memory."""
    frames, dimensions = values.shape
    low, high = np.full(dimensions, np.inf), np.full(dimensions, -np.inf)
    non_finite = np.zeros(dimensions, int)
    step = max(1, BLOCK_VALUES // max(1, dimensions))
    for first in range(0, frames, step):
        block = values[first : first + step]
        non_finite += len(block) - np.isfinite(block).sum(0)
        low, high = np.fmin(low, np.fmin.reduce(block)), np.fmax(high, np.fmax.reduce(block))
    return pd.DataFrame(
        {
            "dimension": np.arange(dimensions),
            "frames": frames,
            "non_finite": non_finite,
            "magnitude": np.maximum(-low, high),
            "varies": (high > low) | (frames == 1),
        }
    )


def _validate(suites: dict[str, tuple[pd.DataFrame, list[Any]]], key: str, remedy: str) -> list[Result]:
    """Run each suite on its table, whose column `key` names the rows that fail."""
    results = []
    with warnings.catch_warnings(action="ignore"):
        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = ProgressBarsConfig(globally=False)
        source = context.data_sources.add_pandas("timbrel")
        for name, (table, expectations) in suites.items():
            definition = source.add_dataframe_asset(name).add_batch_definition_whole_dataframe(name)
            batch = definition.get_batch({"dataframe": table.reset_index(drop=True)})
            for outcome in batch.validate(gx.ExpectationSuite(name, expectations)).results:
                config = outcome.expectation_config
                results.append(
                    {
                        "suite": name,
                        "expectation": config.type,
                        "column": config.kwargs.get("column", ""),
                        "success": bool(outcome.success),
                        "detail": _detail(config.kwargs, outcome.result, table[key]),
                    }
                )
    if failed := [result for result in results if not result["success"]]:
        lines = ["  {suite}: {expectation}({column}): {detail}".format(**result) for result in failed]
        raise CorpusError("\n".join(["The data fails these expectations:", *lines, remedy]))
    return results


def _detail(arguments: dict[str, Any], result: dict[str, Any], names: pd.Series) -> str:
    wanted = ", ".join(
        f"{name} {value}" for name, value in arguments.items() if name not in ("column", "batch_id")
    )
    if "partial_missing_list" in result:  # a set of distinct values is compared
        extra, missing = result["partial_unexpected_list"], result["partial_missing_list"]
        found = f"unexpected values: {extra or 'none'}; missing values: {missing or 'none'}"
    elif "observed_value" in result:
        found = f"found {result['observed_value']}"
    elif "unexpected_count" in result:
        found = f"{result['unexpected_count']} of {result['element_count']} rows fail"
        examples = zip(
            result.get("partial_unexpected_index_list", [])[:5],
            result["partial_unexpected_list"],
            strict=False,
        )
        found += "".join(f"; {names.name} {names.iloc[index]} has {value!r}" for index, value in examples)
    else:
        found = "it could not be evaluated"
    return f"{found} ({wanted})" if wanted else found
