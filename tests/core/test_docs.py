"""The docs and the project template match the code."""

import json
import re
import runpy
import shlex
import sys

import pytest
import typer
from workspace import CHECKOUT, Workspace, free_port

from timbrel.cli.main import app
from timbrel.corpus.demo import generate
from timbrel.project.template import template_files

PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")])


def blocks(page, *languages):
    return [
        found for found in re.findall(r"```(\w*)\n(.*?)```", page.read_text(), re.S) if found[0] in languages
    ]


def test_the_parameter_reference_is_current():
    script = runpy.run_path(str(CHECKOUT / "docs/write_parameters.py"))
    assert script["PAGE"].read_text() == script["page"](), "run python docs/write_parameters.py"


def test_the_template_is_the_checkouts_own_pipeline():
    def text(content):
        return re.sub(rb"corpus: \S+", b"corpus: demo", content)  # a user's checkout may name their own

    for name, content in template_files().items():
        assert text(content) == text((CHECKOUT / name).read_bytes()), "run make template"


def test_every_timbrel_command_in_the_docs_exists_with_its_options():
    scripts = "\n".join(code for page in PAGES for _, code in blocks(page, "sh", "shell"))
    lines = re.findall(r"^timbrel (.*)", scripts.replace("\\\n", ""), re.M)
    assert len(lines) > 15
    for line in lines:
        command, words = typer.main.get_command(app), shlex.split(line, comments=True)
        while words and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {
            name for parameter in command.params for name in [*parameter.opts, *parameter.secondary_opts]
        }
        assert {word for word in words if word.startswith("--")} <= known, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def test_help_imports_nothing_heavy(tmp_path):
    script = "import sys, timbrel.cli.main; print(*sys.modules)"
    loaded = Workspace(tmp_path).run(sys.executable, "-c", script).out.split()
    assert not {"numpy", "pandas", "torch", "mlflow"} & set(loaded)


@pytest.mark.slow
def test_the_manuals_examples_run_on_the_demo(tmp_path):
    """Blocks marked `sh` and `python` run; `shell` marks those that need a server or a corpus."""
    workspace = Workspace.create(tmp_path, quick=False)
    workspace.repro()
    workspace.commit()
    for name in ("runs", "evaluation", "serving", "export", "registry", "enrolment", "parameters"):
        examples = blocks(CHECKOUT / f"docs/{name}.md", "sh", "python")
        assert examples
        for language, code in examples:
            workspace.run(*(["bash", "-e"] if language == "sh" else [sys.executable]), "-c", code)


@pytest.mark.slow
def test_the_tutorial_leads_from_recordings_to_a_served_model(tmp_path):
    generate(tmp_path / "recordings", speakers=8)
    script = "".join(code for _, code in blocks(CHECKOUT / "docs/tutorial.md", "sh"))
    script = script.replace("8321", str(free_port()))
    printed = Workspace(tmp_path, no_proxy="127.0.0.1").run("bash", "-e", "-c", script).out
    answer = json.loads(printed.splitlines()[-1])
    assert (answer["nearest_speaker"], answer["emotion"]) == ("s01", "sad")
