"""The model card that travels with each version."""

from collections.abc import Mapping

from timbrel.markdown import escape
from timbrel.tasks.bundle import Bundle

LIMITS = {
    "attributes": "It estimates how listeners rated this corpus, not what a person feels. Expect less on "
    "other languages, microphones and speaking styles. Do not use it for decisions about people.",
    "speaker": "It holds voiceprints, which are personal data. Identification is not authentication: it has "
    "no defence against recordings or cloned voices. Expect less on other microphones and rooms.",
}


def model_card(bundle: Bundle, metrics: Mapping[str, float]) -> str:
    about = bundle.about
    data = [
        f"Corpus: {about.corpus}, {len(bundle.trained_on['clip'])} training clips, hash {about.data_hash}",
        f"Front ends: {', '.join(about.front_ends)}",
    ]
    if (ratings := bundle.trained_on.get("rating")) is not None:
        low, high = about.scale or (ratings.min(), ratings.max())
        data.append(f"Ratings from {low:g} to {high:g}")
    else:
        data.append(f"Speakers: {len(bundle.roster)}")
    synthetic = ["Trained on synthetic speech: it shows the pipeline, not accuracy."] * about.synthetic
    sections = {
        "Data": [*data, about.citation],
        "Test scores": [f"{name}: {value:.3f}" for name, value in metrics.items()],
        "Limits": [*synthetic, LIMITS[about.task]],
        "Licences": about.licences or ["None are recorded. The terms of the corpus apply."],
    }
    lines = [f"# {about.target.capitalize()} model" + " (synthetic)" * about.synthetic]
    for title, items in sections.items():
        if items:
            lines += ["", f"## {title}", "", *(f"- {escape(item)}" for item in items if item)]
    return "\n".join(lines) + "\n"
