import pytest

from timbrel.project.params import read_params
from timbrel.project.retrain import retrain
from timbrel.support.errors import SettingsError

SMALLEST = (
    'project: "a"\nseed: 0\ntasks:\n  speaker:\n    corpus: demo\n    name: "b"\n    model: {depth: 2}\n'
)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tasks.attributes.model.dept": 3}, "model.dept is not a setting. Did you mean depth"),
        ({"tasks.speakers.corpus": "x"}, "tasks.speakers is not a setting. Did you mean speaker"),
        ({"tasks.attributes.model.dropout": 1.5}, "dropout is 1.5: it should be less than or equal to"),
        ({"tasks.attributes.model.activation": "tanh"}, "activation is 'tanh': it should be 'relu'"),
        (
            {"tasks.speaker.search.space.mixturs": [2]},
            "space.mixturs is not a setting. Did you mean mixtures",
        ),
        ({"tasks.speaker.search.space.mixtures": [0, 8]}, "space.mixtures includes 0"),
        ({"tasks.speaker.search.space.relevance": {"low": 9, "high": 1}}, r"low \(9\) is above high \(1\)"),
        ({"tasks.speaker.corpus": ...}, "tasks.speaker.corpus is missing"),
        ({"tasks.attributes.model.front_end": "egemaps"}, "set by `features`"),
        ({"tasks.attributes.features": ["mfcc"]}, "mfcc gives a row for each frame, but this task needs one"),
        ({"project": "my project"}, "project is 'my project': a name starts with a letter"),
        ({"tasks.speaker.data": None}, "tasks.speaker.data is empty: it should be a section"),
        ({"tasks": {}}, "at least one task"),
    ],
)
def test_a_bad_parameter_gets_one_message(untrained, change, message):
    untrained.set(change)
    with pytest.raises(SettingsError, match=message) as raised:
        untrained.project.task("speaker")
    assert "\n" not in str(raised.value)


def test_the_pipeline_stops_at_once_on_a_bad_parameter_or_corpus(untrained):
    untrained.set({"tasks.attributes.model.dept": 3})
    output = untrained.repro(ok=False)
    assert "Did you mean depth?" in output.errors
    assert not output.stages

    untrained.set({"tasks.attributes.model.dept": ..., "tasks.speaker.corpus": "data"})
    assert "'data', which is not a folder" in untrained.repro(ok=False).errors


def test_yaml_is_read_as_dvc_reads_it_and_as_windows_saves_it(untrained):
    path = untrained.root / "params.yaml"
    text = (
        "project: no\r\ntasks:\r\n  attributes:\r\n    corpus: demo\r\n    model: {learning_rate: 1e-3}\r\n"
    )
    path.write_bytes(text.encode("utf-8-sig"))
    assert untrained.project.params.project == "no"
    assert untrained.project.task("attributes").model.learning_rate == 0.001


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("    corpus", "\tcorpus", 5, "tab"),
        ("tasks:", "seed: 1\ntasks:", 3, "already set"),
        ('"a"', '"a', 1, "closing quote"),
        ('"b"', '"b', 6, "closing quote"),
        ("2}", "2", 7, "closing bracket"),
        ("seed: ", "seed:", 2, "a colon and a space"),
        ("corpus: ", "corpus:", 5, "a colon and a space"),
        ("    name", "   name", 6, "Indent it"),
        ("    name", "     name", 6, "Indent it"),
        ("    name", "\xa0\xa0\xa0\xa0name", 6, "non-breaking spaces"),
        ("seed: ", "seed:\xa0", 2, "non-breaking spaces"),
        ("project", "```yaml\nproject", 1, "code fence"),
        ("seed", "\ufeffseed", 2, "byte-order mark"),
        ("demo", r'"C:\Users\me"', 5, "backslash"),
        ("demo", "*.wav", 5, "in quotes"),
        ("demo", "de\x1amo", 5, "control character"),
        ("seed: 0\n", "<<<<<<< HEAD\nseed: 0\n=======\nseed: 1\n>>>>>>> main\n", 2, "merge conflict"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_malformed_yaml_names_its_line_and_cause(tmp_path, old, new, line, cause, newline):
    (path := tmp_path / "params.yaml").write_text(SMALLEST.replace(old, new), "utf-8", newline=newline)
    with pytest.raises(SettingsError, match=rf"^params.yaml line {line} is .*: .*{cause}"):
        read_params(path)


@pytest.mark.parametrize(("encoding", "line"), [("utf-16", 1), ("windows-1252", 5)])
def test_an_encoding_that_dvc_cannot_read_is_refused(tmp_path, encoding, line):
    (path := tmp_path / "params.yaml").write_text(SMALLEST.replace("demo", "démo"), encoding)
    with pytest.raises(SettingsError, match=f"params.yaml line {line} is not UTF-8"):
        read_params(path)


@pytest.mark.parametrize("name", ["params.yaml", "dvc.yaml"])
def test_retraining_names_a_malformed_file(untrained, name):
    (untrained.root / name).write_text("a:\n\tb: 1\n")
    with pytest.raises(SettingsError, match=f"{name} line 2 is .*tab"):
        retrain(untrained.project, commit=False)


def test_the_written_parameters_are_the_defaults(untrained):
    for name in untrained.project.tasks:
        task = untrained.project.task(name)
        for section in (task.model, task.data, task.gate):
            assert section == type(section)()


def test_views_cover_every_combination_in_the_space(untrained):
    untrained.set({"tasks.attributes.features": ["is13", "egemaps"]})
    untrained.set({"tasks.attributes.search.space.speed_perturbation": [False, True]})
    versions = ("", " at speed 0.9", " at speed 1.1", " (copy 0)", " (copy 1)", " (dev conditions)")
    expected = {name + version for name in ("egemaps", "is13") for version in versions}
    assert set(map(str, untrained.project.task("attributes").views("development"))) == expected | {"profile"}


def test_different_corpus_paths_never_share_a_name(untrained):
    def name(path):
        untrained.set({"tasks.speaker.corpus": path})
        return untrained.project.corpus_name("speaker")

    paths = [
        "demo",
        "data",
        "corpora/demo",
        "corpora/data",
        "corpora/a",
        "a",
        "b/a",
        "corpora/A",
        "/a",
        "a b",
        "a-b",
    ]
    assert len({name(path) for path in paths}) == len(paths)
    assert name("./corpora/emotale/") == name(str(untrained.root / "corpora/emotale")) == "emotale"
