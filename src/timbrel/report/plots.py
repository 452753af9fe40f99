"""The report's figures, as PNG images in data URLs that the page embeds."""

import base64
import io
import warnings
from pathlib import Path

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from timbrel.tasks import exhibits

INK, ACCENT, MUTED = "#1f2933", "#2a6f97", "#9aa5b1"
MAX_POINTS = 3000
MAX_NAMED_CLASSES = 30

STYLE = {
    "text.parse_math": False,  # users' labels may hold dollar signs
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "legend.frameon": False,
}
styled = matplotlib.style.context(STYLE)


def draw(figure: exhibits.Figure) -> tuple[str, str]:
    """A task's figure: the text that describes it, and its image."""
    match figure:
        case exhibits.Scatter(name, truth, predicted):
            return f"Predicted against rated {name}", against_ratings(name, truth, predicted)
        case exhibits.Confusions(name, truth, predicted):
            return "Confusion matrix", confusions(name, truth, predicted)
        case exhibits.Bars(title, values):
            return title, bars(title, values)


@styled
def search_history(trials: pd.DataFrame) -> str:
    axes = _axes("Search history", "trial", "dev score")
    for state, marker, colour in (("complete", "o", ACCENT), ("pruned", "x", MUTED)):
        if len(rows := trials[trials["state"] == state]):
            axes.scatter(rows["trial"], rows["dev_score"], marker=marker, color=colour, label=state)
    best = trials["dev_score"].where(trials["state"] == "complete").cummax().ffill()
    axes.step(trials["trial"], best, where="post", color=INK, linewidth=1, label="best so far")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()
    return _embedded(axes)


@styled
def bars(title: str, values: pd.Series) -> str:
    axes = _axes(title, "", "")
    drawn = axes.barh(range(len(values)), values, tick_label=values.index.astype(str).str[:24], color=ACCENT)
    axes.bar_label(drawn, fmt="%.3f", padding=3)
    axes.invert_yaxis()
    axes.margins(x=0.15)
    return _embedded(axes)


@styled
def learning_curves(title: str, curves: pd.DataFrame) -> str:
    """`curves` has a column for each line, and steps for its index."""
    axes = _axes(title, "step", "loss")
    # The attributes of a joint network share one curve, which is also their mean, in the last column.
    curves = curves.loc[:, ~curves.round(6).T.duplicated(keep="last")]
    for name, values in curves.items():
        axes.plot(values.dropna(), label=name, linewidth=1.2, marker="." if values.count() < 10 else None)
    axes.legend()
    return _embedded(axes)


@styled
def against_ratings(attribute: str, rated: pd.Series, predicted: pd.Series) -> str:
    axes = _axes(attribute.capitalize(), "rated", "predicted")
    every = max(1, len(rated) // MAX_POINTS)
    axes.scatter(rated[::every], predicted[::every], s=10, alpha=0.5, color=ACCENT, linewidths=0)
    ends = [rated.min(), rated.max()]
    axes.plot(ends, ends, color=MUTED, linewidth=1)
    return _embedded(axes)


@styled
def confusions(noun: str, truth: pd.Series, predicted: pd.Series) -> str:
    classes = sorted({*truth, *predicted})
    counts = pd.crosstab(truth, predicted).reindex(index=classes, columns=classes, fill_value=0).to_numpy()
    axes = _axes("Confusions", f"predicted {noun}", noun)
    image = axes.imshow(counts / np.maximum(counts.sum(1, keepdims=True), 1), cmap="Blues", vmin=0, vmax=1)
    axes.figure.colorbar(image, label=f"share of the {noun}'s clips")
    named = classes if len(classes) <= MAX_NAMED_CLASSES else []
    axes.set_xticks(range(len(named)), [name[:12] for name in named], rotation=90)
    axes.set_yticks(range(len(named)), [name[:12] for name in named])
    return _embedded(axes)


@styled
def save_matrix(title: str, matrix: pd.DataFrame, stem: Path) -> None:
    axes = _axes(title, str(matrix.columns.name), str(matrix.index.name))
    axes.imshow(matrix.to_numpy(), cmap="Blues", vmin=0, vmax=1, aspect="auto")
    axes.set_xticks(range(matrix.shape[1]), matrix.columns.astype(str).str[:12], rotation=30)
    axes.set_yticks(range(len(matrix)), matrix.index.astype(str).str[:16])
    for (row, column), value in np.ndenumerate(matrix.to_numpy()):
        if not np.isnan(value):
            axes.text(
                column, row, f"{value:.2f}", ha="center", va="center", color="white" if value > 0.6 else INK
            )
    save_figure(axes.figure.figure, stem)


def save_figure(figure: Figure, stem: Path) -> None:
    """Save a study's figure as PNG and PDF."""
    with warnings.catch_warnings(action="ignore"):  # the font may lack the characters of a user's label
        for suffix, metadata in ((".png", {}), (".pdf", {"CreationDate": None})):
            figure.savefig(stem.with_suffix(suffix), dpi=150, metadata=metadata)


def _axes(title: str, x: str, y: str) -> Axes:
    axes = Figure(figsize=(4.2, 3.2), layout="constrained").add_subplot()
    axes.set(title=title, xlabel=x, ylabel=y)
    return axes


def _embedded(axes: Axes) -> str:
    image = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # the font may lack the characters of a user's label
        axes.figure.figure.savefig(image, format="png", dpi=150)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
