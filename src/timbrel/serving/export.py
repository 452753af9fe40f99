"""Models as a folder to hand over. It holds what predicting needs, and no labels of the corpus."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.utils import parse_wheel_filename

from timbrel.features import carried, own_code
from timbrel.features.catalogue import ENCODER, OWN, SMILE, SPEAKER_ENCODER, entry, front_end, pretrained
from timbrel.project.wheel import write_wheel
from timbrel.registry.card import CARD
from timbrel.registry.packaging import save_pyfunc
from timbrel.serving.predictor import Predictor
from timbrel.support.errors import MissingExtraError
from timbrel.support.files import link_equal
from timbrel.support.markdown import escape
from timbrel.tasks.amendments import AMENDED_WITH
from timbrel.tasks.bundle import MLFLOW_DATA, Bundle

PREDICTING = (
    "av loky numpy onnx onnxruntime packaging pandas pydantic scipy silero-vad soxr threadpoolctl torch tqdm "
    "typer"
)
SERVING = "fastapi fastapi-offline prometheus-client python-multipart uvicorn"
HASHES = ("clip", "sound", AMENDED_WITH)
"""The parts of the training record that an export keeps. They are enough to recognise a training clip."""
READMES = Path(__file__).with_name("readmes")


def export_python(predictor: Predictor, card: str, folder: Path, with_encoders: bool = True) -> None:
    """An MLflow model, whose wheel installs only what these models import."""
    front_ends = predictor.front_ends
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch) / MLFLOW_DATA.name
        names = {name: _carry(name, data) for name in front_ends if with_encoders and pretrained(name)}
        for target, bundle in predictor.bundles.items():
            _for_export(bundle, names).save(data / target if len(predictor.bundles) > 1 else data)
        libraries = {library for name in front_ends for library in _libraries(names.get(name, name))}
        wheel = write_wheel(Path(scratch) / "wheels", libraries.union(PREDICTING.split(), SERVING.split()))
        save_pyfunc(folder, data, predictor.targets, card, wheel)
    link_equal((folder / MLFLOW_DATA).glob("*/arrays.npz"))  # the attributes of a joint network

    # The requirements that MLflow wrote install MLflow itself and work only from inside the folder, so they
    # move to a file that only MLflow reads.
    (folder / "requirements.txt").rename(folder / "mlflow-requirements.txt")
    environment = folder / "python_env.yaml"
    environment.write_text(environment.read_text().replace("requirements.txt", "mlflow-requirements.txt"))
    # pip reads --find-links relative to this file, and a wheel's path relative to the working folder.
    version = parse_wheel_filename(wheel.name)[1]
    (folder / "requirements.txt").write_text(f"--find-links wheels\ntimbrel=={version}\n")
    needs = [
        f"It also needs the encoder {escape(weights)}, which is not in this folder."
        for name in front_ends
        if name not in names and (weights := pretrained(name))
    ]
    needs += [
        f"It also needs the code of the front end `{name}`, and whatever it imports. Put its module in the "
        f"working folder or install it, and allow it with `{own_code.ALLOWED}={name}`."
        for name in front_ends
        if entry(name).module == OWN
    ]
    python = "{}.{}".format(*sys.version_info)
    _write_readme("python", folder, predictor, python=python, needs="".join(f"\n{line}" for line in needs))


def export_onnx(predictor: Predictor, card: str, folder: Path) -> None:
    try:
        from timbrel.serving.onnx.model import write_model
    except ModuleNotFoundError as error:
        if not (error.name or "").startswith("onnx"):
            raise
        raise MissingExtraError("--format onnx", "onnx") from error
    folder.mkdir()
    outputs = write_model(predictor, folder / "model.onnx")
    (folder / CARD).write_text(card, "utf-8")
    _write_readme("onnx", folder, predictor, outputs="\n".join(f"- {escape(name)}" for name in outputs))


def _carry(name: str, data: Path) -> str:
    (data / carried.FOLDER).mkdir(parents=True, exist_ok=True)
    encoder = front_end(name)
    return encoder.carry(data) if isinstance(encoder, carried.Carriable) else name


def _libraries(name: str) -> list[str]:
    """The libraries that a front end imports besides those of `PREDICTING`."""
    if name.startswith(SPEAKER_ENCODER):
        is_file = (pretrained(name) or "").lower().endswith(".onnx")
        return ["kaldi-native-fbank"] if is_file else ["kaldi-native-fbank", "huggingface-hub"]
    return {SMILE: ["opensmile"], ENCODER: ["transformers"]}.get(entry(name).module, [])


def _for_export(bundle: Bundle[Any], names: dict[str, str]) -> Bundle[Any]:
    """The bundle with only hashes in its training record, and its front ends renamed as in `names`."""

    def renamed(stored: Any) -> Any:
        if isinstance(stored, list):
            return list(map(renamed, stored))
        if not isinstance(stored, dict):
            return stored
        return {
            key: names.get(value, value) if key == "front_end" else renamed(value)
            for key, value in stored.items()
        }

    config, arrays = bundle.model.state()
    front_ends = {names.get(name, name): described for name, described in bundle.about.front_ends.items()}
    return replace(
        bundle,
        model=bundle.task.restore(renamed(config), arrays),
        about=replace(bundle.about, front_ends=front_ends),
        trained_on={key: bundle.trained_on[key] for key in HASHES if key in bundle.trained_on},
    )


def _write_readme(kind: str, folder: Path, predictor: Predictor, **fields: str) -> None:
    models = "\n".join(f"- {escape(label)}" for label in predictor.labels.values())
    licences = dict.fromkeys(text for bundle in predictor.bundles.values() for text in bundle.about.licences)
    terms = "".join(f"\n- {escape(text)}" for text in licences)
    fields |= {
        "models": models,
        "licences": terms and f" Their corpora and front ends set these terms:\n{terms}",
    }
    template = (READMES / f"{kind}.md").read_text("utf-8")
    (folder / "README.md").write_text(template.format(**fields), "utf-8")
