"""The speaker study's figures, as PNG and PDF."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from timbrel.report.plots import ACCENT, INK, MUTED, save_figure, styled


@styled
def draw_accuracy(table: pd.DataFrame, title: str, stem: Path) -> None:
    """Percent correct as a shaded grid of systems by emotions."""
    values = table.set_index("system")
    figure, axes = _panel(title, values.index, width=3.5 + 0.8 * values.shape[1])
    axes.imshow(values, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    for (row, column), value in np.ndenumerate(values.to_numpy()):
        axes.text(column, row, f"{value:.1f}", ha="center", va="center", color="white" if value > 60 else INK)
    axes.set_xticks(range(values.shape[1]), values.columns.str[:24], rotation=30, ha="right")
    save_figure(figure, stem)


@styled
def draw_interference(table: pd.DataFrame, title: str, stem: Path) -> None:
    figure, axes = _panel(title, pd.Index(table["system"]), width=8)
    for condition, shift, colour in (("clean", -0.2, ACCENT), ("distorted", 0.2, MUTED)):
        bars = axes.barh(np.arange(len(table)) + shift, table[condition], 0.4, color=colour, label=condition)
        axes.bar_label(bars, fmt="%.1f", padding=3)
    axes.set(xlim=(0, 110), xlabel="Percent correct")
    axes.invert_yaxis()
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    save_figure(figure, stem)


def _panel(title: str, systems: pd.Index, width: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, 1.3 + 0.38 * len(systems)), layout="constrained")
    figure.suptitle(title, x=0.01, ha="left", fontweight="bold")
    axes = figure.subplots()
    axes.set_yticks(range(len(systems)), systems)
    return figure, axes
