"""The study's run records as the paper's comparisons."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from timbrel.studies.attributes_grid import DENSE_ELU, Experiment
from timbrel.support.records import RunRecord

SIGNIFICANCE = 0.01
MATCHED_ON = ["attribute", "depth", "width", "clips", "seed"]
SCORES = ["ccc", "pearson", "rmse"]


def results(records: Sequence[RunRecord], system: str) -> pd.DataFrame:
    """A row for each `network`, or each `svr`, that the test clips have ratings for."""
    rows = [
        record.params | {name: record.metrics[f"test_{name}"] for name in SCORES}
        for record in records
        if record.tags["system"] == system and "test_ccc" in record.metrics
    ]
    described_by = [*MATCHED_ON, *DENSE_ELU] if system == "network" else ["attribute", "clips"]
    return pd.DataFrame(rows, columns=[*described_by, *SCORES])


def compare(networks: pd.DataFrame, experiment: Experiment) -> pd.DataFrame:
    """Each arm's mean CCC and a matched-pair t-test: over all pairs, and by attribute, depth and size."""
    arms = {
        label: _arm(networks, changes).set_index(MATCHED_ON)["ccc"]
        for label, changes in experiment.arms.items()
    }
    pairs = pd.concat(arms, axis=1, join="inner").reset_index()
    groups = [("all", "all", pairs)]
    groups += [
        (by, level, group)
        for by in ("attribute", "depth", "clips")
        for level, group in pairs.groupby(by, sort=False)
    ]
    rows = []
    for by, level, group in groups:
        first, second = (group[label] for label in arms)
        p = _p_value((first - second).to_numpy())
        means = {label: group[label].mean() for label in arms}
        rows.append({"by": by, "level": str(level), **means, "difference": (first - second).mean()})
        rows[-1] |= {"pairs": len(group), "p": p, "significant": p < SIGNIFICANCE}
    return pd.DataFrame(rows)


def by_training_size(networks: pd.DataFrame, svr: pd.DataFrame) -> pd.DataFrame:
    dense = _arm(networks, {}).sort_values("depth", kind="stable")
    systems = pd.concat(
        [dense.assign(system=dense["depth"].astype(str) + " layers"), svr.assign(system="SVR")]
    )
    table = systems.groupby(["attribute", "system", "clips"], sort=False)["ccc"].mean().reset_index()
    return table.sort_values("attribute", kind="stable", ignore_index=True)


def _arm(networks: pd.DataFrame, changes: dict[str, object]) -> pd.DataFrame:
    wanted = pd.Series(DENSE_ELU | changes)
    return networks[(networks[wanted.index] == wanted).all(axis=1)]


def _p_value(differences: np.ndarray) -> float:
    """Two-sided. It is NaN where the differences have no spread to judge their mean by."""
    return float(stats.ttest_1samp(differences, 0).pvalue) if np.ptp(differences) > 1e-12 else np.nan
