"""The model card that travels with each version."""

from collections.abc import Mapping

from timbrel.support.markdown import escape
from timbrel.tasks.bundle import Bundle


def model_card(bundle: Bundle, metrics: Mapping[str, float]) -> str:
    about = bundle.about
    data = [
        f"Corpus: {about.corpus}, {len(bundle.trained_on['clip'])} training clips, hash {about.data_hash}",
        f"Front ends: {', '.join(about.front_ends)}",
        *bundle.task.card_facts(bundle),
    ]
    synthetic = ["Trained on synthetic speech: it shows the pipeline, not accuracy."] * about.synthetic
    sections = {
        "Data": [*data, about.citation],
        "Test scores": [f"{name}: {value:.3f}" for name, value in metrics.items()],
        "Limits": [*synthetic, bundle.task.limits],
        "Licences": about.licences or ["None are recorded. The terms of the corpus apply."],
    }
    lines = [f"# {about.target.capitalize()} model" + " (synthetic)" * about.synthetic]
    for title, items in sections.items():
        if items:
            lines += ["", f"## {title}", "", *(f"- {escape(item)}" for item in items if item)]
    return "\n".join(lines) + "\n"
