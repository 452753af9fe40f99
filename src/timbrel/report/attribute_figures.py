"""The five figures of the dense-network paper, as PNG and PDF."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from timbrel.report.plots import ACCENT, INK, MUTED, save_figure, styled

PANELS = {"attribute": "Attribute", "depth": "Hidden layers", "clips": "Training clips"}


@styled
def draw_comparison(table: pd.DataFrame, arms: list[str], title: str, stem: Path) -> None:
    """Two variants' mean CCC by attribute, depth and training size. Stars mark significant differences."""
    figure, panels = _panels(title, len(PANELS))
    for axes, (by, label) in zip(panels, PANELS.items(), strict=True):
        rows = table[table["by"] == by]
        places = np.arange(len(rows))
        for arm, shift, colour in zip(arms, (-0.2, 0.2), (ACCENT, MUTED), strict=True):
            axes.bar(places + shift, rows[arm], 0.4, color=colour, label=arm)
        starred = rows["significant"].to_numpy(bool)
        heights = rows[arms].max(axis=1).clip(lower=0).to_numpy() + 0.04
        axes.scatter(places[starred], heights[starred], marker="*", color=INK, label="p < 0.01")
        axes.set(xticks=places, xticklabels=rows["level"], xlabel=label)
    _save(figure, stem)


@styled
def draw_training_sizes(table: pd.DataFrame, title: str, stem: Path) -> None:
    """CCC against training clips: a panel for each attribute, and a line for each system."""
    figure, panels = _panels(title, table["attribute"].nunique())
    for axes, (attribute, rows) in zip(panels, table.groupby("attribute", sort=False), strict=True):
        for system, line in rows.groupby("system", sort=False):
            style: dict[str, Any] = {"color": INK, "linestyle": "--"} if system == "SVR" else {}
            axes.plot("clips", "ccc", data=line.sort_values("clips"), marker="o", label=system, **style)
        axes.set(title=str(attribute).capitalize(), xlabel=PANELS["clips"])
    _save(figure, stem)


def _panels(title: str, count: int) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(3 * count + 1.2, 3), layout="constrained")
    figure.suptitle(title, x=0.01, ha="left", fontweight="bold")
    panels = list(figure.subplots(1, count, sharey=True, squeeze=False)[0])
    panels[0].set_ylabel("Mean test CCC")
    return figure, panels


def _save(figure: Figure, stem: Path) -> None:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center")
    save_figure(figure, stem)
