"""A bundle as an MLflow model folder that takes audio, with a wheel for machines without Timbrel."""

import shutil
import tempfile
import warnings
from pathlib import Path

from timbrel.features.catalogue import pretrained
from timbrel.project.wheel import pinned_requirements, write_wheel
from timbrel.tasks.bundle import Bundle


def save_model(bundle: Bundle, card: str, folder: Path) -> None:
    import mlflow.pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    # MLflow asks for an input example, which would put a recording of someone into the model.
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        wheel = write_wheel(Path(scratch) / "wheels")
        extras = ["encoders"] if any(map(pretrained, bundle.about.front_ends)) else []
        bundle.save(Path(scratch) / "bundle")
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module="timbrel.serving.pyfunc",
            data_path=str(Path(scratch) / "bundle"),
            signature=ModelSignature(Schema([ColSpec("string", "audio")])),
            pip_requirements=[f"wheels/{wheel.name}", *pinned_requirements(*extras)],
        )
        shutil.copytree(wheel.parent, folder / "wheels")
    (folder / "MODEL_CARD.md").write_text(card, "utf-8")
