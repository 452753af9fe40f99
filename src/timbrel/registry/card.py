"""The model card that travels with each version."""

import re

from timbrel.support.markdown import escape
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.results import TargetScores

CARD = "MODEL_CARD.md"
INHERITED = "## Where the scores come from"


def model_card(bundle: Bundle, scores: TargetScores | None) -> str:
    about = bundle.about
    corpora = " + ".join(about.corpora) or about.corpus
    data = [
        f"Corpus: {corpora}, {len(bundle.trained_on['clip'])} training clips, hash {about.data_hash}",
        f"Front ends: {', '.join(about.front_ends)}",
        f"Preparation: {', '.join(dict.fromkeys(view.preparation for view in bundle.model.views))}",
        *bundle.task.card_facts(bundle),
    ]
    synthetic = ["Trained on synthetic speech: it shows the pipeline, not accuracy."] * about.synthetic
    sections = {
        "Data": [*data, about.citation],
        "Test scores": [
            f"{version.capitalize()}: " + ", ".join(f"{name} {value:.3f}" for name, value in row.items())
            for version, row in (scores.versions if scores else {}).items()
        ],
        "Limits": [*synthetic, bundle.task.limits],
        "Licences": about.licences or ["None are recorded. The terms of the corpus apply."],
        "All test metrics": [
            f"{name}: {value:.3f}" for name, value in (scores.metrics if scores else {}).items()
        ],
    }
    lines = [f"# {about.target.capitalize()} model" + " (synthetic)" * about.synthetic]
    for title, items in sections.items():
        if items:
            lines += ["", f"## {title}", "", *(f"- {escape(item)}" for item in items if item)]
    return "\n".join(lines) + "\n"


def inherited_scores(card: str, version: int) -> str:
    """The sections of that version's card which give its scores, for a model that is made from it."""
    sections = re.findall(rf"^(?:{INHERITED}|## (?:All t|T)est).*?(?=^## |\Z)", card, re.M | re.S)
    if sections and not sections[0].startswith(INHERITED):
        sections.insert(
            0, f"{INHERITED}\n\nThey were measured on v{version}, before its speakers were changed."
        )
    return "".join(f"\n{section.strip()}\n" for section in sections)
