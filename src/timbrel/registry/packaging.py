"""A bundle as an MLflow model folder that takes audio, with a wheel for machines without Timbrel."""

import shutil
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

from timbrel.features.catalogue import pretrained
from timbrel.project.wheel import pinned_requirements, write_wheel
from timbrel.registry.card import CARD
from timbrel.tasks.bundle import Bundle
from timbrel.tasks.contract import Target


def save_model(bundle: Bundle, card: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        bundle.save(Path(scratch) / "bundle")
        extras = ["encoders"] if any(map(pretrained, bundle.about.front_ends)) else []
        wheel = write_wheel(Path(scratch) / "wheels")
        save_pyfunc(
            folder, Path(scratch) / "bundle", [bundle.target], card, wheel, pinned_requirements(*extras)
        )


def save_pyfunc(
    folder: Path,
    data: Path,
    targets: Sequence[Target],
    card: str,
    wheel: Path,
    requirements: Sequence[str] = (),
) -> None:
    """`data` holds the bundles, and `requirements` are those besides the wheel's own."""
    import mlflow.pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    kinds = {column.name: column.kind for target in targets for column in target.columns}
    # No column is required, since a recording without speech gets no prediction.
    outputs = [
        ColSpec("double" if kind is float else "string", name, required=False)
        for name, kind in (kinds | {"warning": str, "error": str}).items()
    ]
    # MLflow warns that there is no input example, but one would put someone's recording into the model.
    with warnings.catch_warnings(action="ignore"):
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module="timbrel.serving.pyfunc",
            data_path=str(data),
            signature=ModelSignature(Schema([ColSpec("string", "audio")]), Schema(outputs)),
            pip_requirements=[f"wheels/{wheel.name}", *requirements],
        )
    shutil.copytree(wheel.parent, folder / "wheels")
    (folder / CARD).write_text(card, "utf-8")
