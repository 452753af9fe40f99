"""Writes parameters.md from the settings classes. A test fails when the two differ."""

import json
import typing
from pathlib import Path

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from timbrel.project.params import schema, sections

PAGE = Path(__file__).with_name("parameters.md")
INTRODUCTION = """\
# Parameters

This page lists every setting of `params.yaml`. A setting that you leave out keeps its default. An unknown
setting, or a value that is out of range, stops the run before any work is done. DVC needs `project`, `seed`
and each task's `corpus`, `data`, `model` and `search` to be present, but a section may be empty (`{}`).

The search varies the `model` settings that `search.space` names, so the values that you write for them are
used only in the first trial. To train exactly what you wrote, set `search.trials` to 0. To try a value as an
experiment, run:

```sh
dvc exp run -S tasks.attributes.search.trials=0 -S tasks.attributes.model.depth=4
```

Put `+` before a key that `params.yaml` does not hold yet.
"""
BOUNDS = {"gt": "over", "ge": "from", "lt": "under", "le": "up to"}


def allowed(field: FieldInfo) -> str:
    if typing.get_origin(field.annotation) is typing.Literal:
        return ", ".join(f"`{choice}`" for choice in typing.get_args(field.annotation))
    bounds = [(word, getattr(rule, name, None)) for rule in field.metadata for name, word in BOUNDS.items()]
    return " ".join(f"{word} {value}" for word, value in bounds if value is not None)


def rows(section: type[BaseModel]) -> list[str]:
    nested = {prefix.partition(".")[0] for prefix, _ in sections(section)}
    return [
        f"| `{name}` | {default(field)} | {allowed(field)} | {' '.join(field.description.split())} |"
        for name, field in section.model_fields.items()
        if name not in nested and name not in ("front_end", "encoders")
    ]


def default(field: FieldInfo) -> str:
    return "" if field.is_required() else f"`{json.dumps(field.get_default(call_default_factory=True))}`"


def page() -> str:
    prefixes: dict[type[BaseModel], list[str]] = {}
    for prefix, section in sections(schema()):
        prefixes.setdefault(section, []).append(prefix.rstrip("."))
    parts = [INTRODUCTION]
    for section, names in prefixes.items():
        if lines := rows(section):
            title = " and ".join(f"`{name}`" for name in names if name) or "The project"
            parts.append(
                "\n".join(
                    [
                        f"## {title}\n",
                        "| Key | Default | Allowed | Meaning |",
                        "|---|---|---|---|",
                        *lines,
                        "",
                    ]
                )
            )
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
