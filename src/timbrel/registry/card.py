"""The model card that travels with each version."""

import re

from timbrel.support.markdown import escape
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.results import TargetScores

CARD = "MODEL_CARD.md"
SCORES, ALL_METRICS, PROVENANCE = "Test scores", "All test metrics", "Where the scores come from"
"""Headings by which `inherited_scores` finds its sections in stored cards, so they must not change."""


def model_card(bundle: Bundle, scores: TargetScores | None) -> str:
    about = bundle.about
    corpora = " + ".join(about.corpora) or about.corpus
    data = [
        f"Corpus: {corpora}, {len(bundle.trained_on['clip'])} training clips, data hash {about.data_hash}",
        f"Front ends: {', '.join(about.front_ends)}",
        f"Preparation: {', '.join(dict.fromkeys(view.preparation for view in bundle.model.views))}",
        *bundle.task.card_facts(bundle),
    ]
    synthetic = [
        "It was trained on synthetic speech, so its scores say nothing about real speech."
    ] * about.synthetic
    sections = {
        "Data": [*data, about.citation],
        f"{SCORES}, as recorded and under each condition": [
            f"{version.capitalize()}: " + ", ".join(f"{name} {value:.3f}" for name, value in row.items())
            for version, row in (scores.versions if scores else {}).items()
        ],
        "Limits": [*synthetic, bundle.task.limits],
        "Licences": about.licences or ["None are recorded. The terms of the corpus apply."],
        f"{ALL_METRICS}, by their names in MLflow": [
            f"{name}: {value:.3f}" for name, value in (scores.metrics if scores else {}).items()
        ],
    }
    lines = [f"# {about.target.capitalize()} model" + " (synthetic)" * about.synthetic]
    for title, items in sections.items():
        if items:
            lines += ["", f"## {title}", "", *(f"- {escape(item)}" for item in items if item)]
    return "\n".join(lines) + "\n"


def inherited_scores(card: str, version: int) -> str:
    """The sections that give the scores in the `card` of `version`, for a model that is made from it."""
    sections = re.findall(rf"^## (?:{PROVENANCE}|{SCORES}|{ALL_METRICS}).*?(?=^## |\Z)", card, re.M | re.S)
    if sections and not sections[0].startswith(f"## {PROVENANCE}"):
        provenance = (
            f"The scores below were measured on v{version}. This version was made from it by enrolling or "
            "removing speakers, and has not been scored again."
        )
        sections.insert(0, f"## {PROVENANCE}\n\n{provenance}")
    return "".join(f"\n{section.strip()}\n" for section in sections)
